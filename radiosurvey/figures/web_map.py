"""Turns named rasters into one interactive map, for a page that works offline.

    change = Layer("Difference", raster, extent_m, "dB", limits=(-6, 6), colour_map="RdBu_r")
    view = View([change, ...], {"Height": "30 m"}, radio_map.overlays)
    page = render("mine.html", map=interactive_map([view, ...], info.frame))  # {{ map }}

Leaflet draws it, and templates/web_map.js holds the rest.
"""

import base64
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.colors import to_hex

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.estimation.maps.holes import HOLE_COLOUR
from radiosurvey.estimation.maps.overlays import Overlays
from radiosurvey.estimation.maps.scale import DEFAULT_COLOUR_MAP, value_range
from radiosurvey.figures.backdrop import Backdrop
from radiosurvey.figures.pages import data_url, render

_BLANK = -(2**31)
_MOST_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Layer:
    """A raster that the reader can choose, and that is read out under the pointer.

    Views may share a layer, which is then stored once.
    """

    name: str
    values: Array  # (y, x), from the least y. NaN is blank.
    extent_m: tuple[float, float, float, float]  # Least and greatest x, then y, of its edges.
    unit: str = ""
    limits: tuple[float, float] | None = None  # Of the colours. By default, the values' range.
    colour_map: str = DEFAULT_COLOUR_MAP
    decimals: int | None = None  # That are kept. By default, about three digits of the range.
    classes: Sequence[tuple[str, Any]] = ()  # Names and colours, if `values` index such a list.

    @classmethod
    def of_holes(
        cls, name: str, mask: Array, extent_m: tuple[float, float, float, float]
    ) -> "Layer":
        """Make the layer for `View.holes`, from a raster that is True in them."""
        return cls(name, np.where(mask, 0.0, np.nan), extent_m, classes=[(name, HOLE_COLOUR)])


@dataclass(frozen=True)
class View:
    """The layers of one height, cell or channel. The first is shown first."""

    layers: Sequence[Layer]
    choices: Mapping[str, str] = field(default_factory=dict)  # Such as {"Height": "30 m"}.
    overlays: Overlays | None = None
    holes: Layer | None = None
    clip_xy: Array | None = None  # (K, 2): a polygon along which the layers are cut.


def interactive_map(
    views: Sequence[View], frame: LocalFrame | None, backdrop: Backdrop | None = None
) -> Markup:
    """Return the HTML of a map with its library and data. A page may hold one.

    Each key of the views' `choices` that has several values gets a chooser, and a link that ends
    in #Height=30+m opens on that choice. With a frame, north is up.
    """
    layers = list(dict.fromkeys(r for view in views for r in (*view.layers, view.holes) if r))
    overlays = {id(view.overlays): view.overlays for view in views if view.overlays}
    number = {layer: index for index, layer in enumerate(layers)}
    data = {
        "frame": frame and asdict(frame),
        "backdrop": backdrop and asdict(backdrop),
        "palettes": {name: _palette(name) for name in sorted({r.colour_map for r in layers})},
        "layers": [_layer(layer) for layer in layers],
        "overlays": [_overlays(each) for each in overlays.values()],
        "views": [
            {
                "choices": dict(view.choices),
                "layers": [number[layer] for layer in view.layers],
                "holes": view.holes and number[view.holes],
                "overlays": view.overlays and list(overlays).index(id(view.overlays)),
                "clip": _listed(view.clip_xy),
            }
            for view in views
        ],
    }
    leaflet = files("xstatic.pkg.leaflet") / "data"
    script = data_url((leaflet / "leaflet.js").read_bytes(), "text/javascript")
    style = Markup((leaflet / "leaflet.css").read_text("utf-8"))
    return Markup(render("web_map.html", data=data, leaflet_script=script, leaflet_style=style))


def _layer(layer: Layer) -> dict[str, Any]:
    low, high = layer.limits or value_range([layer.values])
    decimals = 0 if layer.classes else layer.decimals
    if decimals is None:
        decimals = int(np.clip(2 - np.floor(np.log10(max(high - low, 1e-9))), 1, _MOST_DECIMALS))
    largest = np.abs(value_range([layer.values])).max()
    decimals = min(decimals, int(9 - np.log10(max(largest, 1))))  # To fit 32 bits.
    return {
        "name": layer.name,
        "unit": layer.unit,
        "extent": [float(edge_m) for edge_m in layer.extent_m],
        "shape": layer.values.shape,
        "limits": [float(low), float(high)],
        "palette": layer.colour_map,
        "classes": [(name, to_hex(colour)) for name, colour in layer.classes],
        "decimals": decimals,
        "packed": _packed(layer.values * 10.0**decimals),
    }


def _packed(values: Array) -> str:
    """Round to int32, and compress the steps between neighbours, one byte of each at a time."""
    whole = np.where(np.isfinite(values), np.rint(values), _BLANK).astype("<i4").ravel()
    steps = np.diff(whole, prepend=whole.dtype.type(0))
    folded = (steps << 1) ^ (steps >> 31)  # Small steps of either sign have zeros as high bytes.
    return base64.b64encode(zlib.compress(folded.view("u1").reshape(-1, 4).T.tobytes())).decode()


def _palette(name: str) -> list[str]:
    return [to_hex(colour) for colour in colormaps[name]((np.arange(256) + 0.5) / 256)]


def _overlays(overlays: Overlays) -> dict[str, Any]:
    return {
        "route": [_listed(stretch) for stretch in overlays.route],
        "spots": _listed(overlays.spots_xy),
        "outline": _listed(overlays.outline_xy),
        "transmitter": _listed(overlays.transmitter_xy),
    }


def _listed(xy: Array | None) -> Any:
    return None if xy is None else np.asarray(xy, float).round(2).tolist()
