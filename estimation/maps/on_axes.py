"""Draws a map on matplotlib axes."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.holes import HOLE_COLOUR, hole_label
from radiosurvey.estimation.maps.rasters import Rasters
from radiosurvey.estimation.maps.scale import beyond

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage
    from matplotlib.patches import Patch


class OnAxes(Rasters):
    """The methods of a `RadioMap` that draw it."""

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        colour_range: tuple[float, float] | None = None,
        colour_map: str | None = None,
        title: str | None = None,
    ) -> "Axes":
        """Draw the estimate as `map` does, with its route, outline, transmitter, north and scale.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new pyplot figure.
        colour_range : (low, high), optional
            The ends of the colour scale, in the set's unit. By default, those of `scale`.
        colour_map : str, optional
            One of matplotlib's. By default, that of `scale`.
        title : str, optional
            By default, the source and the height.

        Returns
        -------
        matplotlib.axes.Axes
        """
        scale = self.scale.changed(colour_range, colour_map)
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        image = self.draw(ax, self.value_db, **scale.colours)
        ends = beyond([self.value_db], scale.low, scale.high)
        ax.figure.colorbar(image, ax=ax, label=self.label, extend=ends)
        below: dict[str, Any] = {"bbox_to_anchor": (0.5, 0), "borderaxespad": 4.5}
        ax.legend(loc="upper center", ncols=2, fontsize=8, frameon=False, **below)
        own = ", ".join(filter(None, [self.measurements.info.title, self.height_label]))
        ax.set_title(textwrap.fill(own, 45) if title is None else title, parse_math=False)
        return ax

    def draw(
        self,
        ax: "Axes",
        raster: Array,
        limits: tuple[float, float, float, float] | None = None,
        **colours: Any,
    ) -> "AxesImage":
        """Draw any raster of the map with its holes and overlays, and no colour bar or legend.

        Parameters
        ----------
        ax : matplotlib.axes.Axes
        raster : array, (len(y_m), len(x_m))
            Such as `std_db`.
        limits : (left, right, near, far), optional
            Of the axes, in metres. By default they show the map, its outline and its transmitter.
        **colours
            For `imshow`, such as `cmap`, `vmin` and `vmax`.

        Returns
        -------
        matplotlib.image.AxesImage
        """
        from radiosurvey.estimation.maps import drawing

        image = self._show(ax, raster, **colours)
        if self.too_weak.any():
            ax.add_artist(self.draw_holes(ax))
        limits = limits or drawing.view(self.extent_m, self.overlays)
        drawing.draw_overlays(ax, self.overlays, self.extent_m, limits)
        ax.set(**drawing.axis_labels(self.measurements.info.frame))
        return image

    def draw_holes(self, ax: "Axes") -> "Patch":
        """Paint the holes grey on some axes, and return their entry for a legend."""
        from matplotlib.colors import ListedColormap
        from matplotlib.patches import Rectangle

        self._show(ax, np.where(self.too_weak, 1.0, np.nan), cmap=ListedColormap([HOLE_COLOUR]))
        label = hole_label(self.measurements)
        return Rectangle(self.points[0], 0, 0, color=HOLE_COLOUR, linewidth=0, label=label)

    def _show(self, ax: "Axes", raster: Array, **colours: Any) -> "AxesImage":
        from matplotlib.patches import Polygon

        # Without interpolation, a PDF or SVG holds the pixels as they are, and stays small.
        place: dict[str, Any] = {"origin": "lower", "extent": self.extent_m}
        image = ax.imshow(self.to_the_edge(raster), interpolation="none", **place, **colours)
        if self.clip_xy is not None:
            image.set_clip_path(Polygon(self.clip_xy, transform=ax.transData))
        return image
