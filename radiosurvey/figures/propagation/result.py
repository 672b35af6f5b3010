"""What `propagation` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.propagation.analysis import Analysis
from radiosurvey.estimation.propagation.fits import ChannelFit
from radiosurvey.figures.propagation import plots, tables
from radiosurvey.figures.propagation.findings import findings_of

if TYPE_CHECKING:
    import pandas as pd

TABLES = ("fits", "elevation", "spacing")


@dataclass(frozen=True, repr=False)
class PropagationResult(ChannelFit):
    """A propagation study: the whole set's numbers as attributes, with tables and figures."""

    _analysis: Analysis

    @classmethod
    def _of(cls, analysis: Analysis) -> Self:
        return cls(**vars(analysis.whole), _analysis=analysis)

    @property
    def heights(self) -> list[ChannelFit]:
        """The numbers of each height, lowest first."""
        return self._analysis.fits

    @property
    def findings(self) -> list[str]:
        """What was found in plain words, and then what was left out or assumed."""
        return [*map(str, findings_of(self._analysis)), *self._analysis.notes]

    def to_dataframe(self, table: str = "fits") -> "pd.DataFrame":
        """Convert the numbers to a table. `NAME_low` and `NAME_high` hold each one's interval.

        Parameters
        ----------
        table : {"fits", "elevation", "spacing"}
            "fits" has a row for each height, and the row "all" if there are several. The others
            have a row for each height and band of elevation, or spacing of the lines.

        Returns
        -------
        pandas.DataFrame
            NaN where the data cannot give a number. "fits" is indexed by `height`.
        """
        import pandas as pd

        if table not in TABLES:
            raise InputError(f"table must be one of {', '.join(TABLES)}; not {table!r}.")
        frame = pd.DataFrame(tables.table_rows(self._analysis, table))
        frame = frame.set_index("height") if table == "fits" else frame
        return frame.apply(pd.to_numeric)

    def to_dict(self) -> dict[str, Any]:
        """Return the content of propagation.json."""
        return tables.as_json(self._analysis, list(map(str, findings_of(self._analysis))))

    def figure(self, name: str = "path-loss") -> Figure:
        """Draw one of the report's figures.

        Parameters
        ----------
        name : {"path-loss", "shadowing", "fading", "elevation", "height", "spacing"}
            Which one. One that the data cannot give is refused.

        Returns
        -------
        matplotlib.figure.Figure
            Its `savefig` writes it.
        """
        if name not in plots.FIGURES:
            raise InputError(f"name must be one of {', '.join(plots.FIGURES)}; not {name!r}.")
        if (figure := plots.FIGURES[name](self._analysis)) is None:
            why = self.path_loss_exponent.note if name == "path-loss" else "`findings` says why."
            raise InputError(f"The set gives no {name} figure. {why}")
        return figure

    def plot(self, ax: Axes | None = None, height_m: float | None = None) -> Axes:
        """Draw one height's readings against distance, with the models.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new pyplot figure.
        height_m : float, optional
            The nearest height to this is drawn. By default, the lowest.

        Returns
        -------
        matplotlib.axes.Axes
        """
        heights = self._analysis.heights
        if not heights[0].lines:
            raise InputError(f"The set gives no path-loss figure. {self.path_loss_exponent.note}")
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        away_m = [0 if height_m is None else abs(h.height_m - height_m) for h in heights]
        plots.draw_path_loss(self._analysis, away_m.index(min(away_m)), ax)
        ax.legend(markerscale=3)
        return ax
