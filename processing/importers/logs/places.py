"""The columns that say where and when a row was taken, in a log or in a track."""

import re
from dataclasses import dataclass

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.importers.logs.names import METRES
from radiosurvey.processing.importers.logs.numbers import degrees, numbers
from radiosurvey.processing.importers.logs.table import Table, Texts
from radiosurvey.processing.importers.logs.times import DateOrder, Times, read_times

_NO_FIX = {"0", "0.0", "no", "none", "no fix", "nofix", "no_fix", "false", "invalid", "v"}
_MOVING_STEP_DEG, _MOVING_RATIO = 1e-4, 3
_FEET = re.compile(r"(ft|feet)\s?$", re.I)
_NO_HEIGHT_M = -999, 99_999  # Lower and higher ones stand for "unknown".


@dataclass(frozen=True)
class Named:
    """The columns that the user has named."""

    value: str | None = None
    latitude: str | None = None
    longitude: str | None = None
    x: str | None = None
    y: str | None = None
    height: str | None = None
    time: str | None = None
    cell: tuple[str, ...] = ()

    def names(self) -> list[str]:
        """Return all the headings given."""
        return [*(name for name in vars(self).values() if isinstance(name, str)), *self.cell]


class Places:
    """Finds and reads a table's positions and times. `found` holds each role's column."""

    def __init__(self, table: Table, named: Named, positions: bool = True) -> None:
        self._headings, self._named = table.headings, named
        roles = ["time", "date"]
        if positions:
            pairs = [("latitude", "longitude"), ("x", "y")][:: -1 if named.x or named.y else 1]
            roles += next((pair for pair in pairs if None not in map(self._find, pair)), ())
            roles += ["fix", "accuracy"]
        self.found = {role: n for role in roles if (n := self._find(role)) is not None}
        given = [role for role in ("latitude", "longitude", "x", "y") if getattr(named, role)]
        if unused := [f"--{role}" for role in given if role not in self.found]:
            raise InputError(
                f"{self._headings.source}: {' and '.join(unused)} cannot be used so; name either "
                "--latitude and --longitude, or --x and --y."
            )
        if positions and not self.found.keys() & {"latitude", "x"}:
            self._add_moving_pair(table)
        if positions or named.height:
            height = None if named.height else self._own_height()
            if height is not None or (height := self._find("height")) is not None:
                self.found["height"] = height
        if "date" in self.found:
            self.found.setdefault("time", self.found["date"])
            if self.found["time"] == self.found["date"]:
                del self.found["date"]

    def wgs84(self, texts: Texts) -> Array:
        """Read latitude and longitude in degrees (N, 2); NaN without a fix."""
        points = np.column_stack([degrees(texts[self.found[r]]) for r in ("latitude", "longitude")])
        outside = (np.abs(points) > (90, 180)).any(axis=1)
        given = np.isfinite(points).all(axis=1) & points.any(axis=1)
        if given.any() and outside[given].all():
            raise InputError(
                f"{self._headings.source}: {points[given][0].tolist()} is no latitude and "
                "longitude in degrees. Check --latitude and --longitude, or use --x and --y."
            )
        points[outside | ~given | self._unfixed(texts)] = np.nan
        return points

    def xy(self, texts: Texts) -> Array:
        """Read x and y in metres (N, 2); NaN without a fix."""
        xy = np.column_stack([self._metres(texts, role) for role in "xy"])
        xy[np.isnan(xy).any(axis=1) | self._unfixed(texts)] = np.nan
        known = xy[np.isfinite(xy[:, 0]) & xy.any(axis=1)]
        x, y = (self._headings[self.found[role]] for role in "xy")
        ends = np.percentile(known, [10, 90], axis=0) if len(known) else np.full((2, 2), np.nan)
        as_degrees = np.ptp(ends, axis=0).max() < 1 and abs(ends).max() <= 180
        if as_degrees and (known % 1).any() and not (x.unit or self._named.x):
            raise InputError(
                f"{self._headings.source}: x and y may be degrees. If so, pass --longitude "
                f"{x.text!r} --latitude {y.text!r}; if they are metres, --x {x.text!r} "
                f"--y {y.text!r}."
            )
        return xy

    def height_m(self, texts: Texts) -> Array:
        """Read the heights (N,); NaN where unknown."""
        if "height" not in self.found:
            return np.full(texts.length, np.nan)
        height_m = self._metres(texts, "height")
        height_m[(height_m <= _NO_HEIGHT_M[0]) | (height_m >= _NO_HEIGHT_M[1])] = np.nan
        return height_m

    def accuracy_m(self, texts: Texts) -> Array:
        """Read the horizontal accuracy that the log states (N,); NaN where it states none."""
        column = self.found["accuracy"]
        accuracy_m = numbers(texts[column]) * METRES.get(self._headings[column].unit, np.nan)
        return np.where(accuracy_m > 0, accuracy_m, np.nan)

    @property
    def height_datum(self) -> str:
        """What the heights are measured from, as far as the table says."""
        if "height" not in self.found:
            return "none"
        return f"as in the column {self._headings[self.found['height']].text}"

    def times(self, texts: Texts, order: DateOrder | None, dated: bool) -> Times | None:
        """Read the times, joined with any column of dates. None if there are none."""
        if "time" not in self.found:
            return None
        column, unit = texts[self.found["time"]], self._headings[self.found["time"]].unit
        times = read_times(column, unit, order, dated, self._label("time"))
        if times.since == "midnight" and "date" in self.found:
            days = (day.removesuffix(" 00:00:00") for day in texts[self.found["date"]])
            joined = [f"{day} {time}" for day, time in zip(days, column, strict=True)]
            times = read_times(joined, "", order, dated, self._label("date"))
        return times if np.isfinite(times.seconds).any() else None

    def _find(self, role: str) -> int | None:
        return self._headings.find(role, getattr(self._named, role, None))

    def _add_moving_pair(self, table: Table) -> None:
        """Take a position with a prefix. Of both ends of a link, take the one that moves."""
        headings = self._headings
        if len(pairs := headings.position_pairs()) > 1:
            texts, visited = table.columns(n for pair in pairs for n in pair), {}
            for pair in pairs:
                north, east = (np.rint(degrees(texts[n]) / _MOVING_STEP_DEG) for n in pair)
                visited[pair] = len(np.unique((north + 1j * east)[np.isfinite(north + east)]))
            pairs.sort(key=lambda pair: -visited[pair])
            if visited[pairs[0]] <= _MOVING_RATIO * visited[pairs[1]]:
                listed = " or ".join(headings.listed(pair) for pair in pairs[:3])
                raise InputError(
                    f"{headings.source}: the position could be {listed}; name the one that "
                    "moves with --latitude and --longitude."
                )
        if pairs:
            self.found["latitude"], self.found["longitude"] = pairs[0]

    def _own_height(self) -> int | None:
        """A height with the same prefix as the latitude, such as "rx elevation"."""
        headings = self._headings
        affix = headings[self.found["latitude"]].affix if "latitude" in self.found else ""
        heights = headings.with_cores("altitude alt elevation") if affix else []
        return next((n for n in heights if headings[n].affix == affix), None)

    def _label(self, role: str) -> str:
        return f"the column {self._headings[self.found[role]].text!r} of {self._headings.source}"

    def _metres(self, texts: Texts, role: str) -> Array:
        unit = self._headings[self.found[role]].unit
        if unit not in METRES:
            raise InputError(f"Expected a length in {self._label(role)}; see --latitude and --x.")
        column, label = texts[self.found[role]], self._label(role)
        metres: Array = numbers(column, label) * METRES[unit]
        in_feet = [n for n in np.flatnonzero(np.isnan(metres)).tolist() if _FEET.search(column[n])]
        metres[in_feet] = numbers([_FEET.sub("", column[n]) for n in in_feet], label) * METRES["ft"]
        return metres

    def _unfixed(self, texts: Texts) -> Array | bool:
        if "fix" not in self.found:
            return False
        # In MAVLink's fix_type, 1 is a receiver without a fix. In NMEA's quality it is a fix.
        none = _NO_FIX | (
            {"1", "1.0"} if "type" in self._headings[self.found["fix"]].key else set()
        )
        return np.array([text.strip().lower() in none for text in texts[self.found["fix"]]], bool)
