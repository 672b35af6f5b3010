"""The columns and quality checks of a modem's flight, and of the set for each of its cells."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.findings import Finding, finding, grade
from radiosurvey.acquisition.receivers.modem.replies import METRICS
from radiosurvey.acquisition.receivers.modem.settings import ModemSettings
from radiosurvey.processing.origin import Origin
from radiosurvey.processing.positions.placing import NOWHERE, flown
from radiosurvey.processing.quality.coverage import covered_share, line_coverage
from radiosurvey.processing.quality.flight import judge_flight
from radiosurvey.processing.quality.logs import of_extent
from radiosurvey.processing.quality.readings import causes, of_count, share_of
from radiosurvey.processing.quality.verdict import Verdict
from radiosurvey.processing.sets.columns import LEVELS, OF_EACH_CELL, rounding_error_db
from radiosurvey.processing.sets.flags import LEFT_OUT, NO_POWER, Flag
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.scans import NOISE_DB, concatenated, split_by_cell

NEIGHBOUR, SERVING = 1, 2  # In the column `role`; 0 is a cell that was not listed.
_NO_SERVICE_DBM = -110.0  # A modem may lose service at an RSRP as high as this.
_BESIDE = 4
_OF_FLIGHT = ("cell", "neighbour_delay_s", "neighbour_flags", *OF_EACH_CELL)


class ModemCell(Origin):
    """One metric of one cell: its readings, and upper limits where a reply did not list it."""

    columns: ClassVar[tuple[str, ...]] = ("block", "std_error_db", "serving")
    verified = True

    def judge(self, measurements: MeasurementSet) -> Verdict:
        return judge_cell(measurements)

    def receiver(self, info: Info) -> str:
        return f"{info.modem.model}, firmware {info.modem.revision}" if info.modem else ""

    def with_unlisted(self, cells: Sequence[MeasurementSet]) -> Sequence[MeasurementSet]:
        return _with_unlisted(cells)

    def reach_m(self, info: Info, spacing_m: float, usual_m: float) -> float:
        """Keep a map close to its readings, since the cell was weak where it was not listed."""
        if (route := info.route) is None or not route.lines:
            return usual_m
        return 0.75 * max(spacing_m, route.spacing_m, 1.5 * route.step_m)


class ModemFlight(ModemCell):
    """One row for each slot, with the serving cell's RSRP and a column for every cell."""

    columns = ("block", "std_error_db", *_OF_FLIGHT)
    writes_cells = True

    def judge(self, measurements: MeasurementSet) -> Verdict:
        return judge_flight(measurements, [of_count(measurements, True), *_of_modem(measurements)])

    def difference(self, one: Info, other: Info) -> str:
        scales = {i.survey and i.survey.part(ModemSettings).lte_sinr_scale for i in (one, other)}
        if len(scales) > 1:
            return "they differ in modem.lte_sinr_scale (--survey gives both the same)"
        return "" if one.modem == other.modem else "they differ in modem"

    def aligned(self, sorties: Sequence[MeasurementSet]) -> Sequence[MeasurementSet]:
        cells = sorted({cell for sortie in sorties for cell in sortie.info.cells or ()})
        limited = any("limit_db" in sortie.rows for sortie in sorties)
        return [_with_cells(sortie, cells, limited) for sortie in sorties]

    def up_to_date(self, measurements: MeasurementSet) -> MeasurementSet:
        """Make each reply without service an upper limit on the serving level.

        A modem also loses service to interference, so the limit is never below the readings
        beside the hole.
        """
        unserved = measurements.no_service
        if not (unserved & ~measurements.below_limit).any():
            return measurements
        limit_db, level_db = np.full(len(unserved), _NO_SERVICE_DBM), measurements.value_db
        if len(level_db):
            tree, ranks = KDTree(measurements.xyz), range(1, min(_BESIDE, len(level_db)) + 1)
            xyz = np.column_stack([measurements.all_xy, measurements.rows["z_m"]])[unserved]
            beside_db = level_db[tree.query(xyz, ranks)[1]].max(axis=1)
            limit_db[unserved] = np.maximum(beside_db + NOISE_DB, _NO_SERVICE_DBM)
        return measurements.with_limits(unserved, limit_db)

    def cell_sets(self, measurements: MeasurementSet) -> list[MeasurementSet]:
        parts, sets = list(_of_flight(measurements)), list[MeasurementSet]()
        for metric in LEVELS:
            own = [part for part in parts if part.info.metric == metric and part.kept.any()]
            sets += _with_unlisted(own, _unserved(measurements, own[0])) if own else []
        return sorted(sets, key=lambda part: str(part.info.cell))

    def hears_several_cells(self, measurements: MeasurementSet) -> bool:
        return True


def judge_cell(measurements: MeasurementSet) -> Verdict:
    """Check the set of one cell. Where it was not heard is a result, and no fault."""
    if not (coverage := line_coverage(measurements.select(measurements.kept))):
        return Verdict([of_count(measurements, True), *of_extent(measurements)])
    share = covered_share(coverage)
    detail = f"the cell was heard at {share:.1%} of the grid points"
    return Verdict([of_count(measurements, True), Finding("coverage", "pass", share, detail)])


def _of_modem(measurements: MeasurementSet) -> Iterator[Finding]:
    rows, on_line = measurements.rows, measurements.rows["line"] > 0
    spoiled = measurements.flagged(Flag.LOST | Flag.NO_VALUE | Flag.SLOW_REPLY)
    yield finding(
        "reply_loss",
        grade(share_of(spoiled), 0.05, 0.3),
        share_of(spoiled),
        f"{spoiled.sum():,} of {len(spoiled):,} readings"
        + causes(measurements, Flag.NO_VALUE | Flag.SLOW_REPLY),
        "Secure the modem's cable and power, or lower modem.readings_per_s, and measure again. The "
        "cellular guide's troubleshooting table explains each cause.",
    )
    frozen = share_of(measurements.flagged(Flag.FROZEN)[on_line])
    yield finding(
        "frozen",
        grade(frozen, 0.02, 0.3),
        frozen,
        f"{frozen:.1%} of the survey's replies repeat one from elsewhere",
        "They are left out. An idle modem measures seldom: keep data flowing, or go slower.",
    )
    unserved, cells = share_of(measurements.flagged(Flag.NO_SERVICE)[on_line]), rows["cell"]
    changes = np.count_nonzero(cells[cells != b""][1:] != cells[cells != b""][:-1])
    yield finding(
        "service",
        grade(unserved, 0, 1),
        1 - unserved,
        f"{1 - unserved:.1%} of the survey's replies had a cell; "
        f"{rows['role'].shape[1]} cells heard, {changes:,} changes of the serving one",
        "Maps have a hole there. If it is no hole in the network, check the antennas.",
    )


def _with_cells(flight: MeasurementSet, cells: Sequence[str], limited: bool) -> MeasurementSet:
    """The same flight with a column for each of `cells`, and for limits, so that sorties join."""
    rows, places = dict(flight.rows), [cells.index(name) for name in flight.info.cells or ()]
    for name in OF_EACH_CELL:
        blank = 0 if name == "role" else np.nan
        rows[name] = np.full((len(flight.kept), len(cells)), blank, flight.rows[name].dtype)
        rows[name][:, places] = flight.rows[name]
    if limited:
        rows.setdefault("limit_db", np.full(len(flight.kept), np.nan))
    return MeasurementSet(rows, flight.info).with_info(cells=tuple(cells))


def _with_unlisted(
    cells: Sequence[MeasurementSet], unserved: MeasurementSet | None = None
) -> list[MeasurementSet]:
    """Add limits to the sets of one metric, at the replies that listed other cells or none."""
    parts = [*cells, unserved] if unserved else cells
    whole = concatenated(parts)
    names = [(part.info.cell or "").encode() for part in parts]
    sortie = whole.rows.get("sortie", np.int64(0)).astype(np.int64)
    reply = sortie * (whole.rows["block"].max() + 1) + whole.rows["block"]
    return split_by_cell(
        whole,
        np.repeat(names, [len(part.kept) for part in parts]),
        reply,
        by_level=whole.info.metric == "rsrp",  # RSSI is of the whole channel.
    )


def _unserved(flight: MeasurementSet, like: MeasurementSet) -> MeasurementSet:
    """The flight's replies without service, with the columns and the metric of a cell's set."""
    rows = flight.select(flight.no_service & flight.below_limit).rows
    rows["serving"] = np.zeros(len(rows["flags"]), bool)
    rows["std_error_db"][:] = like.rows["std_error_db"][0]
    if like.info.metric != "rsrp":
        rows["limit_db"] = np.full(len(rows["flags"]), np.nan)
    return MeasurementSet(rows, like.info).with_info(cell=None)


def _of_flight(flight: MeasurementSet) -> Iterator[MeasurementSet]:
    """A cell's rows are the slots that listed it. Neighbours are asked for a moment later."""
    shared = {name: column for name, column in flight.rows.items() if name not in _OF_FLIGHT}
    route, frame = flown(flight)[1], flight.info.frame or NOWHERE
    for place, cell in enumerate(flight.info.cells or ()):
        index = np.flatnonzero(flight.rows["role"][:, place])
        rows = {name: column[index] for name, column in shared.items()}
        rows["serving"] = serving = flight.rows["role"][index, place] == SERVING
        delay_s = np.where(serving, 0, flight.rows["neighbour_delay_s"][index])
        for name, rate in (("x_m", rows["vx_m_s"]), ("y_m", rows["vy_m_s"]), ("time_s", 1)):
            rows[name] += rate * delay_s
        xy = np.column_stack([rows["x_m"], rows["y_m"]])
        rows["latitude_deg"], rows["longitude_deg"] = frame.to_wgs84(xy)
        flags = rows["flags"] & ~np.uint32(NO_POWER & ~Flag.FROZEN.value)
        if "limit_db" in rows:
            rows["limit_db"][:] = np.nan
        flags[~serving] |= flight.rows["neighbour_flags"][index[~serving]]
        for metric, column in LEVELS.items():
            value_db = flight.rows[column][index, place].astype(float)
            step_db = 2.0 if metric == "sinr" and cell.startswith("lte") else 1.0
            own = {"value_db": value_db, "flags": flags.copy()}
            own["flags"][np.isnan(value_db)] |= Flag.NO_VALUE.value
            kept = own["flags"] & LEFT_OUT == 0
            error_db = max(rounding_error_db(step_db), route.scatter_db(xy[kept], value_db[kept]))
            own["std_error_db"] = np.full(len(index), error_db)
            yield MeasurementSet(rows | own, flight.info).with_info(
                origin="modem_cell", cell=cell, cells=None, metric=metric, unit=METRICS[metric].unit
            )
