"""Turns a modem's replies into a measurement set."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.capture.folder import HEADER, JOURNAL, TELEMETRY, Header
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.kinds import read_track
from radiosurvey.acquisition.receivers.modem.capture import ModemHeader, read_polls
from radiosurvey.acquisition.receivers.modem.port import Poll
from radiosurvey.acquisition.receivers.modem.replies import parse_neighbours, parse_serving
from radiosurvey.acquisition.receivers.modem.settings import ModemSettings
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.measures.base import Request, Source, fingerprint
from radiosurvey.processing.measures.modem.origin import NEIGHBOUR, SERVING, ModemFlight
from radiosurvey.processing.positions.check_line import with_check_line
from radiosurvey.processing.positions.placing import NOWHERE, flight_info, frame_of, located
from radiosurvey.processing.sets.columns import LEVELS, rounding_error_db
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_MAX_CELLS = 2000
_ASSUMED_AGE_S = 0.5  # Of a modem's levels. Only a check line measures it.
_STALE_SPACINGS, _MIN_STALE_M = 0.75, 2.0


class ModemSource(Source):
    """A modem's flight folder. Its replies are parsed in one go, without chunks."""

    has_poses = True

    def __init__(self, path: Path, header: Header | None, request: Request) -> None:
        if not isinstance(header, ModemHeader):
            raise InputError(f"{path} was recorded with a radio, but the survey has a [modem].")
        if request.subbands or request.block_samples or request.calibration:
            raise InputError(
                f"{path} is a modem's flight: it has no blocks, sub-bands or calibration."
            )
        self._path, self._header, self._survey = path, header, request.survey or header.survey
        files = (path / name for name in (HEADER, JOURNAL, TELEMETRY))
        self.fingerprint = self.chunks_key = fingerprint(files, self._survey)

    def assemble(self, tables: Sequence[Array]) -> MeasurementSet:
        flight = ModemFlight().up_to_date(_measure(self._path, self._header, self._survey))
        return flight.with_info(fingerprint=self.fingerprint)


def _measure(folder: Path, header: ModemHeader, survey: Survey) -> MeasurementSet:
    """One row for each slot. The value is the serving cell's RSRP, and every cell has a column."""
    polls = read_polls(folder)
    rows, cells = _levels(polls, header.modem.lte_sinr(survey.part(ModemSettings)), folder)

    # (rows, reply, asked and answered). A lost slot gets the time at which it was due.
    due_s = np.arange(len(polls)) / header.survey.receiver.slots_per_s
    times_s = np.tile(due_s[:, None, None], (1, 2, 2))
    for row, poll in enumerate(polls):
        if not poll.lost_to:
            stamps_ns = np.array([(r.asked_ns, r.answered_ns) for r in poll.replies[-2:]])
            times_s[row] = (stamps_ns - header.started_host_ns) / 1e9
    middle_s = times_s.mean(axis=2)
    rows["neighbour_delay_s"] = middle_s[:, 1] - middle_s[:, 0]
    host_s = header.started_host_ns / 1e9 + middle_s[:, 0]
    poses = read_track(folder, header, survey).poses(host_s, survey.receiver.antenna_offset_m)

    wgs84 = poses.latitude_deg, poses.longitude_deg
    xy = (frame_of(survey, *wgs84) or NOWHERE).to_xy(*wgs84)
    allowed_m = max(_STALE_SPACINGS * survey.platform.spacing_m, _MIN_STALE_M)
    unsure_m = np.diff(times_s)[..., 0] / 2 * np.hypot(*poses.velocity_ned_m_s[:, :2].T)[:, None]
    slow = np.where(unsure_m > allowed_m / 2, Flag.SLOW_REPLY.value, 0).astype(np.uint32)
    rows["flags"] |= slow[:, 0]
    rows["neighbour_flags"] = slow[:, 1]
    for name, roles in (("flags", rows["role"]), ("neighbour_flags", rows["role"] == NEIGHBOUR)):
        levels = np.hstack([np.where(roles, rows[column], 0) for column in LEVELS.values()])
        rows[name][_frozen(np.nan_to_num(levels), xy, allowed_m)] |= Flag.FROZEN.value
    info = Info(
        origin="modem",
        source=folder.resolve().name,
        unit="dBm",
        modem=header.modem,
        metric="rsrp",
        cells=cells,
        **flight_info(header, survey),
    )
    unsure_s = np.hypot(np.diff(times_s)[:, 0, 0] / 2, _ASSUMED_AGE_S)
    is_neighbour = rows["role"] == NEIGHBOUR
    return with_check_line(
        located(MeasurementSet(rows, info), poses, middle_s[:, 0], unsure_s),
        np.where(is_neighbour & (rows["neighbour_flags"] > 0)[:, None], np.nan, rows["rsrp_db"]),
        is_neighbour * rows["neighbour_delay_s"][:, None],
    )


def _levels(
    polls: list[Poll], lte_sinr: tuple[float, float] | None, folder: Path
) -> tuple[dict[str, Array], tuple[str, ...]]:
    servings = [parse_serving(poll.texts[0], lte_sinr) for poll in polls]
    heard = [
        {cell.name: (NEIGHBOUR, cell) for cell in parse_neighbours(poll.texts[1], lte_sinr)}
        | {cell.name: (SERVING, cell) for cell in serving.cells}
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
    rows["std_error_db"] = np.full(len(polls), rounding_error_db(1.0))
    return rows, tuple(places)


def _frozen(levels: Array, xy: Array, allowed_m: float) -> Array:
    """The rows that repeat, level for level, what was first reported farther away than allowed."""
    rows = np.flatnonzero(levels.any(axis=1))
    fresh = np.diff(levels[rows], axis=0, prepend=np.nan).any(axis=1)
    first = rows[np.maximum.accumulate(np.where(fresh, np.arange(len(rows)), 0))]
    frozen = np.zeros(len(xy), bool)
    frozen[rows] = ~fresh & ~(np.linalg.norm(xy[rows] - xy[first], axis=1) <= allowed_m)
    return frozen
