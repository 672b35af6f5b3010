"""From a log's table to a measurement set, with an account of every row."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.processing.importers.logs import cells, levels, service
from radiosurvey.processing.importers.logs.attitudes import attitude_columns, read_attitude_deg
from radiosurvey.processing.importers.logs.names import PEERS, UNIQUE_CELLS
from radiosurvey.processing.importers.logs.numbers import numbers
from radiosurvey.processing.importers.logs.places import Named, Places
from radiosurvey.processing.importers.logs.table import Table
from radiosurvey.processing.importers.logs.technologies import keep_technology, technology_column
from radiosurvey.processing.importers.logs.times import DateOrder, Times
from radiosurvey.processing.importers.logs.tracks.kinds import read_track
from radiosurvey.processing.positions.strays import on_globe, unreachable
from radiosurvey.processing.quality.logs import length_text
from radiosurvey.processing.sets.columns import ATTITUDE, rounding_error_db
from radiosurvey.processing.sets.flags import LEFT_OUT, NO_POWER, Flag, flag_value
from radiosurvey.processing.sets.info import PATH_GAIN, Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_NAMED_STRAYS = 5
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
    start_s: float | None = None  # When `time_s` is 0, in seconds since 1970, if the log has dates.


def import_table(table: Table, options: Options) -> Imported:
    """Make a set from the rows of a log."""
    return _Import(table, options).result()


class _Import:
    def __init__(self, table: Table, options: Options) -> None:
        self._table, self._options, self._headings = table, options, table.headings
        own, self._of_track = _split_names(table, options)
        self._places = Places(table, own, positions=options.track is None)
        self._roles = self._find_roles()
        self._reading = self._headings[self._roles["reading"][0]]
        self._texts = table.columns([0, *(n for found in self._roles.values() for n in found)])
        self._is_summary = service.matching(self._texts[0], _SUMMARY)
        self._rows = {"value_db": numbers(self._column("reading"))}
        self._technologies: Array | None = None  # Of the rows that are kept.
        self._reasons: list[tuple[str, Flag, Array]] = []
        self._remarks: list[str] = []
        self._start_s: float | None = None

    def result(self) -> Imported:
        rows, path = self._rows, self._table.path
        metric = self._judge_readings()
        frame, datum = self._locate()
        is_data = np.any([np.isfinite(values) for values in rows.values()], axis=0)
        is_data &= ~self._is_summary
        self._add_attitude()
        flags, left_out = np.zeros(len(is_data), np.uint32), Counter[str]()
        for reason, flag, mask in self._reasons:
            left_out[reason] += int((mask & is_data & (flags == 0)).sum())
            flags[mask] |= flag.value
        rows["value_db"][flags & NO_POWER != 0] = np.nan
        left_out["with more fields than the header"] = self._table.overlong
        if not len(kept_db := rows["value_db"][is_data & (flags == 0)]):
            raise self._nothing_usable(+left_out, metric)

        unit = levels.unit_of(self._reading, set(self._column("unit")), metric, kept_db, str(path))
        step_db = 0.1 if (kept_db % 1).any() else 1.0
        rows["std_error_db"] = np.full(len(flags), rounding_error_db(step_db))
        if (unserved := flags & Flag.BELOW_LIMIT.value != 0).any():
            rows["limit_db"] = np.where(unserved, service.upper_limit_db(kept_db, metric), np.nan)
        about = {"unit": self._options.unit or unit, "height_datum": datum, "metric": metric}
        separate = self._name_cells(flags)
        about["origin"] = "cellular_log" if metric else "log"
        info = Info.model_validate(
            {"source": path.name, "frame": frame, "separate_cells": separate or None, **about}
        )
        measurements = MeasurementSet(rows | {"flags": flags}, info).select(is_data)
        return Imported(measurements, dict(+left_out), self._notes(is_data), self._start_s)

    def _find_roles(self) -> dict[str, list[int]]:
        headings, options, found = self._headings, self._options, self._places.found
        if options.track and "time" not in found:
            raise InputError(
                f"{headings.source}: name its times with --time; it has {headings.listed()}."
            )
        if options.date_order and "time" not in found:
            raise InputError(f"{headings.source} has no times for --date-order; see --time.")
        if not (options.track or "latitude" in found or "x" in found):
            raise InputError(
                f"{headings.source} has no positions among {headings.listed()}. Name them with "
                "--latitude and --longitude or --x and --y, or join a flight with --track."
            )
        reading, technology = headings.reading(options.named.value), technology_column(self._table)
        if options.technology and technology is None:
            raise InputError(f"{headings.source} has no column that names the technology.")
        cell = [headings.named(name) for name in options.named.cell]
        others = {"technology": technology} | {r: headings.find(r) for r in ("operator", "device")}
        return {
            "reading": [reading],
            **{role: [n] for role, n in found.items()},
            **{role: [n] for role, n in attitude_columns(headings).items()},
            "cell": cell or headings.cell(headings[reading]),
            **{role: [] if n is None else [n] for role, n in others.items()},
            **{key: headings.with_keys(key)[:1] for key in ("unit", "flags")},
        }

    def _column(self, role: str) -> list[str]:
        return self._texts[self._roles[role][0]] if self._roles[role] else []

    def _leave_out(self, reason: str, flag: Flag, mask: Array) -> None:
        self._reasons.append((reason, flag, mask))

    def _judge_readings(self) -> str | None:
        """Leave out what is no reading, and return the metric, if the column has one."""
        value_db, options, column = self._rows["value_db"], self._options, self._reading
        labels, technologies = self._column("technology"), set[str]()
        other = np.zeros(len(value_db), bool)
        if labels:
            found = keep_technology(labels, column, options.technology, self._headings.source)
            technologies, other = found.kept, found.other
            self._technologies = None if column.technology else found.of_rows
        is_cellular = bool(self._headings.with_keys("mcc"))
        metric = levels.metric_of(column, technologies, is_cellular, options.unit)
        written_db, false = value_db.copy(), np.isin(value_db, options.missing)
        if levels.is_loss(column, np.where(false, np.nan, value_db)):
            value_db *= -1
            self._remarks.append(
                "The path loss is stored negated, as a path gain, so that higher is stronger."
            )
        elif metric == PATH_GAIN:
            self._remarks.append("The readings are taken as path gains: higher is stronger.")
        false |= levels.placeholders(np.where(other | false, np.nan, value_db), metric)
        unread = false | np.isnan(value_db)

        said = [self._column(role) for role in ("reading", "technology", "operator")]
        unserved = service.without_service(said, labels, levels.impossible(value_db, metric))
        self._leave_out("without service, kept as upper limits", Flag.BELOW_LIMIT, unserved)
        other &= ~unserved
        if labels and other.any():
            named = {labels[n].strip()[:12] or "none" for n in np.flatnonzero(other).tolist()}
            reason = f"of another technology ({', '.join(sorted(named)[:6])})"
            self._leave_out(reason, Flag.NO_SERVICE, other)
        self._leave_out("without a reading", Flag.NO_VALUE, np.isnan(value_db) & ~unserved)
        false &= ~unserved
        reason = f"with a placeholder or an impossible level ({_examples(written_db[false])})"
        self._leave_out(reason, Flag.NO_VALUE, false)
        floor = levels.at_floor(np.where(other | unserved | unread, np.nan, value_db))
        reason = f"at the logger's floor ({_examples(written_db[floor])}), kept as upper limits"
        self._leave_out(reason, Flag.BELOW_LIMIT, floor)
        if names := self._column("flags"):  # An export of ours that has been edited.
            marked = np.array([flag_value(text) & LEFT_OUT for text in names], bool)
            self._leave_out("flagged in the file", Flag.OFF_SURVEY, marked)
        return metric

    def _name_cells(self, flags: Array) -> bool:
        """Add the column `cell`, and return whether its cells need a map each, whatever the log."""
        rows, keys = self._rows, {self._headings[n].core for n in self._roles["cell"]}
        if keys:
            rows["cell"] = cells.cell_names([self._texts[n] for n in self._roles["cell"]])
        separate = not keys.isdisjoint(PEERS.split())
        if self._technologies is not None:
            names = rows.get("cell", np.zeros(len(flags), "S1"))
            heard = flags & NO_POWER == 0
            is_lte, is_nr = (heard & (self._technologies == kind) for kind in ("lte", "nr"))
            if is_nr.any() and not keys.isdisjoint(UNIQUE_CELLS.split()):
                anchors = is_nr & cells.lte_anchors(names, self._column("technology"))
                is_lte, is_nr = is_lte | anchors, is_nr & ~anchors
            if is_lte.any() and is_nr.any():
                rows["cell"], separate = cells.by_technology(names, is_lte, is_nr), True
        if "cell" in rows and keys.isdisjoint(PEERS.split()):  # A phone names its last cell.
            rows["cell"][flags & Flag.BELOW_LIMIT.value != 0] = b""
        return separate

    def _locate(self) -> tuple[LocalFrame | None, str]:
        places, options, rows, texts = self._places, self._options, self._rows, self._texts
        frame, datum, rows["z_m"] = None, places.height_datum, places.height_m(texts)
        if times := places.times(texts, options.date_order, dated=options.track is not None):
            rows["time_s"] = times.seconds - np.nanmin(times.seconds)
            self._start_s = float(np.nanmin(times.seconds)) if times.since == "1970" else None
        if options.track:
            given, datum = self._on_track(options.track, times)
        else:
            given = places.xy(texts) if "x" in places.found else places.wgs84(texts)
        stray = np.zeros(len(given), bool) if options.track else self._strays(given)
        placed = np.where(stray[:, None], np.nan, given)
        if "x" not in places.found:
            frame = middle_frame(placed)
            rows["latitude_deg"], rows["longitude_deg"] = given.T
            placed = frame.to_xy(*placed.T)
        rows["x_m"], rows["y_m"] = placed.T
        if "accuracy" in places.found:
            rows["accuracy_m"] = places.accuracy_m(texts)
        reason = "at a position that the track cannot have reached"
        self._leave_out(reason, Flag.NO_POSE | Flag.UNREACHABLE, stray)
        self._leave_out("without a position, or at 0, 0", Flag.NO_POSE, np.isnan(rows["x_m"]))
        if options.heights_m:
            low_m, high_m = sorted(options.heights_m)
            inside = (rows["z_m"] >= low_m) & (rows["z_m"] <= high_m)
            self._leave_out(f"not between {low_m:g} and {high_m:g} m", Flag.OFF_SURVEY, ~inside)
        return frame, datum

    def _add_attitude(self) -> None:
        """The log's own attitude replaces that of a track."""
        if not (found := attitude_columns(self._headings)):
            return
        if (attitude_deg := read_attitude_deg(self._headings, found, self._texts)) is None:
            self._remarks.append(
                'The attitude is not used: it may be in radians. Add "(deg)" or "(rad)" to its '
                "headings."
            )
        else:
            self._rows |= dict(zip(ATTITUDE, attitude_deg.T, strict=True))

    def _on_track(self, path: Path, times: Times | None) -> tuple[Array, str]:
        """Give each row the track's latitude and longitude (N, 2), and its height and datum."""
        if times is None:
            raise InputError(f"{self._table.path}: none of its times can be read; see --time.")
        track = read_track(path, self._options.date_order, self._of_track)
        points = track.locate(times, self._options.clock_offset_s)
        if (accuracy_m := track.accuracy_at(times, self._options.clock_offset_s)) is not None:
            self._rows["accuracy_m"] = accuracy_m
        if (attitude_deg := track.attitude_at(times, self._options.clock_offset_s)) is not None:
            self._rows |= dict(zip(ATTITUDE, attitude_deg.T, strict=True))
        self._leave_out("without a time", Flag.NO_POSE, np.isnan(times.seconds))
        self._leave_out("outside the track's time", Flag.NO_POSE, np.isnan(points[:, 0]))
        if track.strays:
            self._remarks.append(
                f"Dropped from {path.name}: {track.strays:,} of its positions, which it cannot "
                "have reached."
            )
        if "height" in self._places.found:
            return points[:, :2], self._places.height_datum
        self._rows["z_m"] = points[:, 2]
        return points[:, :2], track.height_datum

    def _strays(self, given: Array) -> Array:
        """Mark and name the positions (N, 2), as written, that the track cannot have reached."""
        points_m = given.copy() if "x" in self._places.found else on_globe(given)
        points_m[self._is_summary] = np.nan
        time_s = self._rows.get("time_s")
        devices = self._column("device")
        stray = unreachable(points_m, time_s, np.array(devices, object) if devices else None)
        if stray.any():
            named = np.flatnonzero(stray)[:_NAMED_STRAYS]
            track = KDTree(np.unique(points_m[~stray & np.isfinite(points_m[:, 0])], axis=0))
            self._remarks += [
                f"Line {self._table.first_line + n:,}: {given[n, 0]:.9g}, {given[n, 1]:.9g} cannot "
                f"have been reached; it is {length_text(off_m)} from the rest of the track."
                for n, off_m in zip(named, track.query(points_m[named])[0], strict=True)
            ]
        return stray

    def _nothing_usable(self, left_out: Counter[str], metric: str | None) -> InputError:
        why = "; ".join(f"{count:,} rows {reason}" for reason, count in left_out.items())
        example = next(filter(str.strip, self._column("reading")), "")[:30]
        why = f"{why}. Its first entry is {example!r}" if why and example else why
        if (
            metric == "rssi"
            and (numbers(self._column("reading")) > 0).sum() > self._texts.length / 2
        ):
            why += ". For an RSSI that is not in dBm, pass --unit dB"
        column = self._reading.text
        return InputError(
            f"{self._table.path} has no usable {column!r}: {why or 'it has no data'}."
        )

    def _notes(self, is_data: Array) -> list[str]:
        headings = self._headings
        taken = (
            f"{role}: {' + '.join(repr(headings[n].text) for n in found)}"
            for role, found in self._roles.items()
            if found
        )
        notes = [f"Columns: {'; '.join(taken)}", *self._remarks]
        if count := self._texts.count_filled(np.flatnonzero(~is_data).tolist()):
            notes.append(f"Skipped {count:,} lines that hold no data, such as a trailer.")
        if self._reading.key == "averagesignal":
            notes.append("This is a list of cells: its positions are of masts, not of readings.")
        return notes


def _split_names(table: Table, options: Options) -> tuple[Named, Named]:
    """The names of the log's columns, and of the track's: its position, and a height not logged."""
    named = options.named
    if not options.track:
        return named, Named()
    if named.x or named.y:
        raise InputError("--x and --y cannot be used with --track, which gives the positions.")
    logged = named.height if named.height and table.headings.has(named.height) else None
    of_track = Named(latitude=named.latitude, longitude=named.longitude)
    return (
        replace(named, latitude=None, longitude=None, height=logged),
        replace(of_track, height=None if logged else named.height),
    )


def _examples(value_db: Array) -> str:
    return ", ".join(f"{level:g}" for level in np.unique(value_db)[:3])


def middle_frame(wgs84: Array) -> LocalFrame:
    """Return a frame with north up, at the median of some latitudes and longitudes (N, 2)."""
    known = wgs84[np.isfinite(wgs84[:, 0])]
    middle = np.sort(known, axis=0)[len(known) // 2] if len(known) else np.zeros(2)
    return LocalFrame(*middle.tolist())
