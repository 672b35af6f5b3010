"""The result of comparing two surveys."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.comparison.intervals import CONFIDENCE, Estimate
from radiosurvey.estimation.comparison.matching import name_of
from radiosurvey.estimation.maps.radio_map import RadioMap


class Region(NamedTuple):
    """A connected part of the area that has changed."""

    x_m: float  # This and the next are its centre.
    y_m: float
    area_m2: float
    change_db: float  # The mean of B - A over the readings in it, less the offset.


@dataclass(frozen=True, kw_only=True, repr=False)
class Difference(RadioMap):
    """A map of B - A at one height, of one cell or channel, in the frame of A.

    `value_db` is B's map less A's. `std_db` is the joint standard deviation of `change_db`.

    Attributes
    ----------
    a, b : RadioMap
        The two maps, on the same pixels.
    offset, spread : (value, low, high)
        In dB, with their 90 % intervals: the mean difference away from any local change, and the
        standard deviation of `value_db`.
    change_db : raster
        The difference less the offset, averaged over about `resolution_m`.
    changed, changed_with_offset : raster
        1 where B is stronger beyond the uncertainty, -1 where it is weaker, and else 0. The first
        is without the offset, and the second with it.
    heard_by_one : raster
        1 where only B heard the signal, and -1 where only A did. Elsewhere NaN.
    regions : list of (x_m, y_m, area_m2, change_db)
        The regions of `changed`, largest first. `change_db` is the mean of B - A over the readings
        in one, less the offset.
    resolution_m : float
        The width of the average, at half its height.
    detectable_db : float
        The least change that is marked at a typical place.
    """

    a: RadioMap
    b: RadioMap
    offset: Estimate
    spread: Estimate
    change_db: Array
    changed: Array
    changed_with_offset: Array
    heard_by_one: Array
    regions: list[Region]
    resolution_m: float
    detectable_db: float

    @property
    def label(self) -> str:
        """The quantity and its unit."""
        return f"B \N{MINUS SIGN} A ({self.spread_unit})"

    @property
    def name(self) -> str:
        """Its cell or channel, and its height, such as "lte-6300-188 at 20.0 m"."""
        height = self.height_label if self.height_label == self.b.height_label else ""
        own = f"at {self.height_m:.1f} m" if abs(self.height_m - self.b.height_m) < 1.5 else ""
        return f"{name_of(self.a.measurements)} {height or own}".strip()

    @property
    def exceedance(self) -> None:
        """A difference has no threshold; see `changed`."""
        return None

    @property
    def area_m2(self) -> float:
        """The area that is compared, with any part that only one survey heard."""
        return (
            float((np.isfinite(self.value_db) | np.isfinite(self.heard_by_one)).sum())
            * self.pixel_m**2
        )

    def share(self, marks: Array) -> float:
        """Return the share of `area_m2`, from 0 to 1, where a raster like `changed` is 1 or -1."""
        return float(np.sum(np.abs(marks) == 1)) * self.pixel_m**2 / self.area_m2

    def to_dict(self) -> dict[str, Any]:
        """Return its numbers, as an entry of `layers` in compare.json."""
        regions = [region._asdict() for region in self.regions]
        if frame := self.measurements.info.frame:
            for region in regions:
                place = map(float, frame.to_wgs84([region["x_m"], region["y_m"]]))
                region.update(zip(("latitude_deg", "longitude_deg"), place, strict=True))
        heights = {"height_a_m": self.a.height_m, "height_b_m": self.b.height_m}
        return {
            "cell_or_channel": name_of(self.a.measurements) or None,
            **{key: value if np.isfinite(value) else None for key, value in heights.items()},
            **_numbers(self.offset, self.spread, [self]),
            "mean_db": float(np.nanmean(self.value_db)),
            "area_m2": self.area_m2,
            "resolution_m": self.resolution_m,
            "detectable_db": self.detectable_db,
            "regions": regions,
        }

    def bands(self) -> dict[tuple[str, str], Array | None]:
        """Return the rasters of the table by name and unit, as the GeoTIFF holds them."""
        rasters = self._rasters().items()
        return {(name, "" if unit == "1" else unit): raster for name, (raster, unit, _) in rasters}

    def _rasters(self) -> dict[str, tuple[Array | None, str, str]]:
        unit, own_unit = self.spread_unit, self.a.measurements.unit
        marks = "1 where B is stronger beyond the uncertainty, -1 where it is weaker"
        return {
            "difference_db": (self.value_db, unit, "B - A"),
            "change_db": (self.change_db, unit, "local average of B - A, less the offset"),
            "std_db": (self.std_db, unit, "joint standard deviation of that average"),
            "changed": (self.changed, "1", f"{marks}, without the offset"),
            "changed_with_offset": (self.changed_with_offset, "1", f"{marks}, with the offset"),
            "a_db": (self.a.value_db, own_unit, "A"),
            "b_db": (self.b.value_db, own_unit, "B"),
            "heard_by_one": (self.heard_by_one, "1", "1 where only B heard it, -1 where only A"),
        }

    def _listed(self) -> Array:
        listed: Array = np.isfinite(self.value_db) | np.isfinite(self.heard_by_one)
        return listed


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns. All differences are B - A.

    Attributes
    ----------
    layers : list of Difference
        One for each height, cell and channel that both surveys have.
    offset, spread : (value, low, high)
        In dB, with their 90 % intervals, over all layers.
    finding : list of str
        The result in plain words. The first sentence is the headline.
    notes : list of str
        What else differs between the surveys, and what was left out.
    """

    layers: list[Difference]
    offset: Estimate
    spread: Estimate
    finding: list[str]
    notes: list[str]

    def __repr__(self) -> str:
        return f"<Comparison: {self.finding[0]}>"

    @property
    def changed_share(self) -> float:
        """The share of the area, from 0 to 1, that has changed apart from the offset."""
        return float(self.to_dict()["changed_share"])

    def to_dict(self) -> dict[str, Any]:
        """Return the content of compare.json."""
        return {
            "format": "radiosurvey-comparison",
            "a": self.layers[0].a.measurements.info.source,
            "b": self.layers[0].b.measurements.info.source,
            "difference": "B - A",
            "confidence": CONFIDENCE,
            **_numbers(self.offset, self.spread, self.layers),
            "finding": self.finding,
            "notes": self.notes,
            "layers": [layer.to_dict() for layer in self.layers],
        }


def share_of(layers: list[Difference], raster: str) -> float:
    """Return the share of several layers' area where their raster of this name is 1 or -1."""
    shares = [layer.share(getattr(layer, raster)) for layer in layers]
    return float(np.average(shares, weights=[layer.area_m2 for layer in layers]))


def _numbers(offset: Estimate, spread: Estimate, layers: list[Difference]) -> dict[str, Any]:
    return {
        "offset_db": offset.value,
        "offset_interval_db": [offset.low, offset.high],
        "spread_db": spread.value,
        "spread_interval_db": [spread.low, spread.high],
        "changed_share": share_of(layers, "changed"),
        "changed_share_with_offset": share_of(layers, "changed_with_offset"),
        "heard_by_one_share": share_of(layers, "heard_by_one"),
    }
