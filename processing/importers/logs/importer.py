"""From a log's table to a measurement set, with an account of every row."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.processing.importers.logs import levels, service
from radiosurvey.processing.importers.logs.numbers import numbers
from radiosurvey.processing.importers.logs.places import Named, Places
from radiosurvey.processing.importers.logs.table import Table
from radiosurvey.processing.importers.logs.times import DateOrder
from radiosurvey.processing.importers.logs.tracks import read_track
from radiosurvey.processing.importers.origins import CellularLog, Log
from radiosurvey.processing.sets.columns import rounding_error_db
from radiosurvey.processing.sets.flags import LEFT_OUT, Flag, flag_value
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_NO_CELL = {"", "-", "--", "n/a", "na", "nan", "null", "none", "#n/a", "-1", "2147483647"}
_SUMMARY = re.compile(r"\W*(grand |sub)?(total|sum|average|avg|mean|median|min|max)s?\W*", re.I)


@dataclass(frozen=True)
class Options:
    """The options of `import`. `radiosurvey.import_log` describes them."""

    named: Named = field(default_factory=Named)
    unit: str | None = None
    sheet: str | None = None
    technology: str | None = None
    missing: tuple[float, ...] = ()
    heights_m: tuple[float, float] | None = None
    track: Path | None = None
    clock_offset_s: float | None = None
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class Imported:
    """An imported set, with an account of the rows left out and notes for the user."""

    measurements: MeasurementSet
    left_out: dict[str, int]  # By each row's first reason.
    notes: list[str] = field(default_factory=list)  # Which columns were taken, and the like.


def import_table(table: Table, options: Options) -> Imported:
    """Make a set from the rows of a log."""
    return _Import(table, options).result()


class _Import:
    def __init__(self, table: Table, options: Options) -> None:
        self._table, self._options, self._headings = table, options, table.headings
        self._places = Places(table.headings, options.named, positions=options.track is None)
        self._roles = self._find_roles()
        self._texts = table.columns([0, *(n for found in self._roles.values() for n in found)])
        self._rows = {"value_db": numbers(self._column("reading"))}
        self._reasons: list[tuple[str, Flag, Array]] = []

    def result(self) -> Imported:
        rows, path, column = self._rows, self._table.path, self._headings[self._roles["reading"][0]]
        metric = self._judge_readings()
        frame, datum = self._locate()
        is_data = np.any([np.isfinite(values) for values in rows.values()], axis=0)
        is_data &= np.array([not _SUMMARY.fullmatch(text) for text in self._texts[0]], bool)
        flags, left_out = np.zeros(len(is_data), np.uint32), Counter[str]()
        for reason, flag, mask in self._reasons:
            left_out[reason] += int((mask & is_data & (flags == 0)).sum())
            flags[mask] |= flag.value
            rows["value_db"][mask & (flag < Flag.NO_POSE)] = np.nan
        left_out["with more fields than the header"] = self._table.overlong
        if not (is_data & (flags == 0)).any():
            why = "; ".join(f"{count:,} rows {reason}" for reason, count in (+left_out).items())
            example = next(filter(str.strip, self._column("reading")), "")[:30]
            why = f"{why}. Its first entry is {example!r}" if why and example else why
            raise InputError(f"{path} has no usable {column.text!r}: {why or 'it has no data'}.")

        kept_db, stated = rows["value_db"][is_data & (flags == 0)], set(self._column("unit"))
        unit = levels.unit_of(column, stated, metric, kept_db, str(path))
        if metric:
            step_db = 0.1 if (kept_db % 1).any() else 1.0
            rows["std_error_db"] = np.full(len(flags), rounding_error_db(step_db))
        if (unserved := flags & Flag.BELOW_LIMIT.value != 0).any():
            rows["limit_db"] = np.where(unserved, service.upper_limit_db(kept_db, metric), np.nan)
        if self._roles["cell"]:
            rows["cell"] = _cell_names([self._texts[n] for n in self._roles["cell"]])
            rows["cell"][unserved] = b""
        about = {"unit": self._options.unit or unit, "height_datum": datum, "metric": metric}
        about["origin"], origin = ("cellular_log", CellularLog()) if metric else ("log", Log())
        info = Info.model_validate({"source": path.name, "frame": frame, **about})
        measurements = MeasurementSet(rows | {"flags": flags}, info).select(is_data)
        measurements = origin.mark_beacon_off(measurements)
        left_out["without the beacon"] = int(measurements.beacon_off.sum())
        return Imported(measurements, dict(+left_out), self._notes(is_data))

    def _find_roles(self) -> dict[str, list[int]]:
        headings, options, found = self._headings, self._options, self._places.found
        if options.track and "time" not in found:
            raise InputError(
                f"{headings.source}: name its times with --time; it has {headings.listed()}."
            )
        if not (options.track or "latitude" in found or "x" in found):
            raise InputError(
                f"{headings.source} has no positions among {headings.listed()}. Name them with "
                "--latitude and --longitude or --x and --y, or join a flight with --track."
            )
        reading, technology = headings.reading(options.named.value), headings.find("technology")
        if options.technology and technology is None:
            raise InputError(f"{headings.source} has no column that names the technology.")
        cell = [headings.named(name) for name in options.named.cell]
        return {
            "reading": [reading],
            **{role: [n] for role, n in found.items()},
            "cell": cell or headings.cell(headings[reading]),
            "technology": [] if technology is None else [technology],
            "operator": headings.with_keys("operatorname operator")[:1],
            **{key: headings.with_keys(key)[:1] for key in ("unit", "flags")},
        }

    def _column(self, role: str) -> list[str]:
        return self._texts[self._roles[role][0]] if self._roles[role] else []

    def _leave_out(self, reason: str, flag: Flag, mask: Array) -> None:
        self._reasons.append((reason, flag, mask))

    def _judge_readings(self) -> str | None:
        """Leave out what is no reading, and return the cellular metric, if it is one."""
        value_db, options = self._rows["value_db"], self._options
        column, technologies = self._headings[self._roles["reading"][0]], set[str]()
        unserved = np.zeros(len(value_db), bool)
        for role in ("reading", "technology", "operator"):
            if texts := self._column(role):
                unserved |= service.matching(texts, service.NO_SERVICE)
        self._leave_out("without service, kept as upper limits", Flag.BELOW_LIMIT, unserved)
        if labels := self._column("technology"):
            technologies, other, names = levels.keep_technology(
                labels, column, options.technology, self._headings.source
            )
            reason = f"of another technology ({', '.join(names[:6])})"
            self._leave_out(reason, Flag.NO_SERVICE, other & ~unserved)
        metric = levels.metric_of(column, technologies, bool(self._headings.with_keys("mcc")))
        self._leave_out("without a reading", Flag.NO_VALUE, np.isnan(value_db) & ~unserved)
        false = levels.placeholders(value_db, metric, options.missing) & ~unserved
        examples = ", ".join(f"{level:g}" for level in np.unique(value_db[false])[:3])
        reason = f"with a placeholder or an impossible level ({examples})"
        self._leave_out(reason, Flag.NO_VALUE, false)
        if names := self._column("flags"):  # An export of ours that has been edited.
            marked = np.array([flag_value(text) & LEFT_OUT for text in names], bool)
            self._leave_out("flagged in the file", Flag.OFF_SURVEY, marked)
        return metric

    def _locate(self) -> tuple[LocalFrame | None, str]:
        places, options, rows, texts = self._places, self._options, self._rows, self._texts
        frame, datum, wgs84 = None, places.height_datum, None
        if times := places.times(texts, options.date_order, dated=options.track is not None):
            rows["time_s"] = times.seconds - np.nanmin(times.seconds)
        if options.track:
            if times is None:
                raise InputError(f"{self._table.path}: none of its times can be read; see --time.")
            track = read_track(options.track, options.date_order)
            points, datum = track.locate(times, options.clock_offset_s), track.height_datum
            wgs84, rows["z_m"] = points[:, :2], points[:, 2]
            self._leave_out("without a time", Flag.NO_POSE, np.isnan(times.seconds))
            self._leave_out("outside the track's time", Flag.NO_POSE, np.isnan(wgs84[:, 0]))
        else:
            rows["z_m"] = places.height_m(texts)
            wgs84 = places.wgs84(texts) if "latitude" in places.found else None
        if wgs84 is None:
            rows["x_m"], rows["y_m"] = places.xy(texts).T
        else:
            frame = _frame(wgs84)
            rows["latitude_deg"], rows["longitude_deg"] = wgs84.T
            rows["x_m"], rows["y_m"] = frame.to_xy(*wgs84.T).T
        self._leave_out("without a position, or at 0, 0", Flag.NO_POSE, np.isnan(rows["x_m"]))
        if options.heights_m:
            low_m, high_m = sorted(options.heights_m)
            inside = (rows["z_m"] >= low_m) & (rows["z_m"] <= high_m)
            self._leave_out(f"not between {low_m:g} and {high_m:g} m", Flag.OFF_SURVEY, ~inside)
        return frame, datum

    def _notes(self, is_data: Array) -> list[str]:
        headings = self._headings
        taken = (
            f"{role}: {' + '.join(repr(headings[n].text) for n in found)}"
            for role, found in self._roles.items()
            if found
        )
        notes = [f"Columns: {'; '.join(taken)}"]
        if count := self._texts.count_filled(np.flatnonzero(~is_data).tolist()):
            notes.append(f"Skipped {count:,} lines that hold no data, such as a trailer.")
        if headings[self._roles["reading"][0]].key == "averagesignal":
            notes.append("This is a list of cells: its positions are of masts, not of readings.")
        return notes


def _frame(wgs84: Array) -> LocalFrame:
    """North is up. The origin has the median latitude and longitude, whatever a stray fix says."""
    known = wgs84[np.isfinite(wgs84[:, 0])]
    middle = np.sort(known, axis=0)[len(known) // 2] if len(known) else np.zeros(2)
    return LocalFrame(*middle.tolist())


def _tidy_name(label: str) -> str:
    """A spreadsheet may write cell 11016972 as 11,016,972 or 11016972.0."""
    name = " ".join(unicodedata.normalize("NFKC", label[:60]).split())
    number = re.fullmatch(r"(-?\d+|\d{1,3}(?:[ ,.]\d{3})+)(?:[.,]00?)?", name)
    return re.sub(r"[ ,.]", "", number[1]) if number else name


def _cell_names(parts: list[list[str]]) -> Array:
    """Empty where the last part is unknown. None begins with a digit, as a date would."""
    index, names = np.zeros(len(parts[0]), np.int64), [""]
    for part in parts:
        codes, labels = pd.factorize(np.array(part, object))
        index, pairs = pd.factorize(index * len(labels) + codes)
        tidy = [_tidy_name(label) for label in labels]
        last = [tidy[pair % len(labels)] for pair in pairs]
        names = [f"{names[p // len(labels)]}-{n}" for p, n in zip(pairs, last, strict=True)]
    names = [
        "" if own.lower() in _NO_CELL else f"cell{name}" if name[1].isdigit() else name[1:]
        for name, own in zip(names, last, strict=True)
    ]
    encoded: Array = np.array([name.encode() for name in names], "S")[index]
    return encoded
