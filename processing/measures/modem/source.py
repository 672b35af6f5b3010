"""From a modem's replies to a flight's set, and from a set of many cells to one for each."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.capture import folder as capture
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.platforms.track import Track
from radiosurvey.acquisition.receivers.modem.port import Poll
from radiosurvey.acquisition.receivers.modem.replies import METRICS, parse_neighbours, parse_serving
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.batch.chunks import flight_fingerprint
from radiosurvey.processing.measures.beacon.source import ABOVE_TAKEOFF, located
from radiosurvey.processing.positions.check_line import with_check_line
from radiosurvey.processing.sets.flags import LEFT_OUT, NO_POWER, Flag
from radiosurvey.processing.sets.measurement_set import LEVELS, OF_EACH_CELL, Info, MeasurementSet

_OF_FLIGHT = ("cell", "neighbour_delay_s", "neighbour_flags", *OF_EACH_CELL)
_NEIGHBOUR, _SERVING = 1, 2  # In the column `role`; 0 is a cell that was not listed.
_MAX_CELLS = 2000
_STALE_SPACINGS, _MIN_STALE_M = 0.75, 2.0


def is_modem_flight(path: Path) -> bool:
    return (path / capture.HEADER).is_file() and isinstance(
        capture.read_header(path), capture.ModemHeader
    )


def measure_modem(folder: Path, survey: Survey | None = None) -> MeasurementSet:
    """One row for each slot. The value is the serving cell's RSRP, and every cell has a column."""
    header = capture.read_header(folder)
    assert isinstance(header, capture.ModemHeader)
    survey = survey or header.survey
    if survey.modem is None:
        raise InputError(f"{folder} was recorded with a modem, but the survey has no [modem].")
    polls = capture.read_polls(folder)
    rows, cells = _levels(polls, header.modem.lte_sinr(survey.modem), folder)

    # (rows, reply, asked and answered). A lost slot gets the time at which it was due.
    due_s = np.arange(len(polls)) / header.survey.slots_per_s
    times_s = np.tile(due_s[:, None, None], (1, 2, 2))
    for row, poll in enumerate(polls):
        if not poll.lost_to:
            stamps_ns = np.array([(r.asked_ns, r.answered_ns) for r in poll.replies[-2:]])
            times_s[row] = (stamps_ns - header.started_host_ns) / 1e9
    middle_s = times_s.mean(axis=2)
    rows["neighbour_delay_s"] = middle_s[:, 1] - middle_s[:, 0]
    track = capture.read_track(folder) if capture.has_telemetry(folder) else Track(())
    poses = track.poses(header.started_host_ns / 1e9 + middle_s[:, 0], survey.antenna_offset_m)

    frame = LocalFrame.of(survey.area)
    xy = frame.to_xy(poses.latitude_deg, poses.longitude_deg)
    allowed_m = max(_STALE_SPACINGS * survey.area.line_spacing_m, _MIN_STALE_M)
    unsure_m = np.diff(times_s)[..., 0] / 2 * np.hypot(*poses.velocity_ned_m_s[:, :2].T)[:, None]
    slow = np.where(unsure_m > allowed_m / 2, Flag.SLOW_REPLY.value, 0).astype(np.uint32)
    rows["flags"] |= slow[:, 0]
    rows["neighbour_flags"] = slow[:, 1]
    for name, roles in (("flags", rows["role"]), ("neighbour_flags", rows["role"] == _NEIGHBOUR)):
        levels = np.hstack([np.where(roles, rows[column], 0) for column in LEVELS.values()])
        rows[name][_frozen(np.nan_to_num(levels), xy, allowed_m)] |= Flag.FROZEN.value
    info = Info(
        source=folder.resolve().name,
        unit="dBm",
        height_datum=ABOVE_TAKEOFF,
        grid_spacing_m=survey.area.line_spacing_m,
        frame=frame,
        survey=survey,
        modem=header.modem,
        metric="rsrp",
        cells=cells,
        fingerprint=flight_fingerprint(folder, survey),
    )
    is_neighbour = rows["role"] == _NEIGHBOUR
    return with_check_line(
        MeasurementSet(located(rows, poses, middle_s[:, 0], survey), info),
        np.where(is_neighbour & (rows["neighbour_flags"] > 0)[:, None], np.nan, rows["rsrp_db"]),
        is_neighbour * rows["neighbour_delay_s"][:, None],
    )


def rounding_columns(step_db: Array) -> dict[str, Array]:
    """A cellular level is rounded, and has no dropouts or limits. These tell the estimator so."""
    return {"std_error_db": step_db / math.sqrt(12), "limit_db": np.full(len(step_db), np.nan)}


def with_cells(flight: MeasurementSet, cells: Sequence[str]) -> MeasurementSet:
    """The same flight with a column for each of `cells`, so that sorties can be joined."""
    rows, places = dict(flight.rows), [cells.index(name) for name in flight.info.cells or ()]
    for name in OF_EACH_CELL:
        blank = 0 if name == "role" else np.nan
        rows[name] = np.full((len(flight.kept), len(cells)), blank, flight.rows[name].dtype)
        rows[name][:, places] = flight.rows[name]
    return MeasurementSet(rows, flight.info.model_copy(update={"cells": tuple(cells)}))


def cell_sets(measurements: MeasurementSet) -> Iterator[MeasurementSet]:
    """One set for each cell and metric that has a usable reading."""
    if "role" in measurements.rows:
        yield from (part for part in _of_flight(measurements) if part.kept.any())
        return
    names, index = np.unique(measurements.rows["cell"], return_inverse=True)
    groups = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index))[:-1])
    for name, group in zip(names, groups, strict=True):
        if measurements.kept[group].any():
            info = measurements.info.model_copy(update={"cell": name.decode() or "unknown"})
            yield MeasurementSet(measurements.select(group).rows, info)


def hears_several_cells(measurements: MeasurementSet) -> bool:
    """Whether this is more than a log of serving cells, so that one map would mix transmitters."""
    if "role" in measurements.rows or "cell" not in measurements.rows:
        return "role" in measurements.rows
    places = np.unique(measurements.xy @ [1, 1j], return_inverse=True)[1]
    cells = np.unique(measurements.rows["cell"][measurements.kept], return_inverse=True)[1]
    take_turns = np.count_nonzero(np.diff(cells)) > len(cells) / 3
    return bool(take_turns) or len(np.unique(places + 1j * cells)) > 1.8 * len(np.unique(places))


def _levels(
    polls: list[Poll], lte_sinr: tuple[float, float] | None, folder: Path
) -> tuple[dict[str, Array], tuple[str, ...]]:
    servings = [parse_serving(poll.texts[0], lte_sinr) for poll in polls]
    heard = [
        {cell.name: (_NEIGHBOUR, cell) for cell in parse_neighbours(poll.texts[1], lte_sinr)}
        | {cell.name: (_SERVING, cell) for cell in serving.cells}
        for poll, serving in zip(polls, servings, strict=True)
    ]
    names = {name for row in heard for name in row}
    if any(name.startswith("nr-") and "unknown" not in name for name in names):
        # This firmware gives the channel, so a line without one broke off.
        names = {name for name in names if "unknown" not in name}
    places = {name: n for n, name in enumerate(sorted(names))}
    if len(places) > _MAX_CELLS:
        raise InputError(f"{folder} lists {len(places):,} cells; the limit is {_MAX_CELLS:,}.")
    shape = len(polls), len(places)
    rows: dict[str, Array] = {name: np.full(shape, np.nan, np.float32) for name in LEVELS.values()}
    rows["role"] = np.zeros(shape, np.uint8)
    for row, listed in enumerate(heard):
        for role, cell in (listed[name] for name in listed.keys() & names):
            rows["role"][row, places[cell.name]] = role
            for metric, level in cell.levels.items():
                rows[LEVELS[metric]][row, places[cell.name]] = level

    first = [serving.cells[0] if serving.cells else None for serving in servings]
    rows["cell"] = np.array([cell.name if cell else "" for cell in first], "S24")
    rows["value_db"] = np.array([c.levels.get("rsrp", np.nan) if c else np.nan for c in first])
    rows["block"] = np.arange(len(polls))
    rows["lost_to"] = np.array([poll.lost_to for poll in polls], "S16")
    unserved = [s.state == "SEARCH" or s.technology in ("WCDMA", "GSM") for s in servings]
    causes = rows["lost_to"] != b"", np.array(unserved), np.isnan(rows["value_db"])
    flags = Flag.LOST.value, Flag.NO_SERVICE.value, Flag.NO_VALUE.value
    rows["flags"] = np.select(causes, flags).astype(np.uint32)
    return rows | rounding_columns(np.ones(len(polls))), tuple(places)


def _frozen(levels: Array, xy: Array, allowed_m: float) -> Array:
    """The rows that repeat, level for level, what was first reported farther away than allowed."""
    rows = np.flatnonzero(levels.any(axis=1))
    fresh = np.diff(levels[rows], axis=0, prepend=np.nan).any(axis=1)
    first = rows[np.maximum.accumulate(np.where(fresh, np.arange(len(rows)), 0))]
    frozen = np.zeros(len(xy), bool)
    frozen[rows] = ~fresh & ~(np.linalg.norm(xy[rows] - xy[first], axis=1) <= allowed_m)
    return frozen


def _scatter_db(steps: Array, value_db: Array) -> float:
    """The standard deviation of readings at one hover point, pooled over all points."""
    _, point, count = np.unique(np.rint(steps) @ [1, 1j], return_inverse=True, return_counts=True)
    residual_db = value_db - (np.bincount(point, value_db) / count)[point]
    return math.sqrt(residual_db @ residual_db / max(len(value_db) - len(count), 1))


def _of_flight(flight: MeasurementSet) -> Iterator[MeasurementSet]:
    """A cell's rows are the slots that listed it. Neighbours are asked for a moment later."""
    shared = {name: column for name, column in flight.rows.items() if name not in _OF_FLIGHT}
    survey = flight.info.survey
    assert flight.info.frame and survey
    for place, cell in enumerate(flight.info.cells or ()):
        index = np.flatnonzero(flight.rows["role"][:, place])
        rows = {name: column[index] for name, column in shared.items()}
        rows["serving"] = serving = flight.rows["role"][index, place] == _SERVING
        delay_s = np.where(serving, 0, flight.rows["neighbour_delay_s"][index])
        for name, rate in (("x_m", rows["vx_m_s"]), ("y_m", rows["vy_m_s"]), ("time_s", 1)):
            rows[name] += rate * delay_s
        xy = np.column_stack([rows["x_m"], rows["y_m"]])
        rows["latitude_deg"], rows["longitude_deg"] = flight.info.frame.to_wgs84(xy)
        flags = rows["flags"] & ~np.uint32(NO_POWER & ~Flag.FROZEN.value)
        flags[~serving] |= flight.rows["neighbour_flags"][index[~serving]]
        for metric, column in LEVELS.items():
            value_db = flight.rows[column][index, place].astype(float)
            step_db = 2.0 if metric == "sinr" and cell.startswith("lte") else 1.0
            own = rounding_columns(np.full(len(index), step_db))
            own |= {"value_db": value_db, "flags": flags.copy()}
            own["flags"][np.isnan(value_db)] |= Flag.NO_VALUE.value
            if survey.hold_s:
                kept = own["flags"] & LEFT_OUT == 0
                scatter_db = _scatter_db(xy[kept] / survey.area.line_spacing_m, value_db[kept])
                own["std_error_db"] = np.maximum(own["std_error_db"], scatter_db)
            about = {"cell": cell, "cells": None, "metric": metric, "unit": METRICS[metric].unit}
            yield MeasurementSet(rows | own, flight.info.model_copy(update=about))
