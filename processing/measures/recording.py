"""A radio's recording, opened for any measure: a flight folder, or plain SigMF."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from radiosurvey.acquisition.capture.folder import HEADER, JOURNAL, TELEMETRY, Header, has_telemetry
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.kinds import read_track
from radiosurvey.acquisition.link.settings import given_link
from radiosurvey.acquisition.receivers.radio.capture import (
    TESTS,
    Capture,
    RadioHeader,
    read_capture,
)
from radiosurvey.acquisition.receivers.radio.settings import MAX_BLOCK_SAMPLES, radio_settings
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.measures.base import Request
from radiosurvey.processing.measures.blocks import Blocks, flight_blocks
from radiosurvey.processing.measures.plain_sigmf import read_sigmf
from radiosurvey.processing.positions.given_track import OnTrack, placed_on_track
from radiosurvey.processing.positions.placing import flight_info, located
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet


@dataclass(frozen=True)
class Recording:
    """N blocks of samples, how the radio was tuned for them, and what tells where they were."""

    path: Path
    blocks: Blocks
    sample_rate_hz: float | None  # Plain SigMF need not state it.
    frequency_hz: Array  # (N,): the centre of each block; 0 where it is not stated.
    survey: Survey | None
    files: list[Path]  # All that the readings depend on.
    flight: Capture | None = None
    parts: int = 1  # Into how many each of a flight's blocks was cut.
    fields: dict[str, Any] = field(default_factory=dict)  # The global ones of plain SigMF.
    geolocations: Array | None = None  # (N, 3): longitude, latitude and height, in plain SigMF.
    on_track: OnTrack | None = None  # Of plain SigMF with a track, which replaces those.

    @property
    def has_poses(self) -> bool:
        """Whether its blocks can be placed."""
        is_tagged = self.on_track is not None or self.geolocations is not None
        return has_telemetry(self.path) if self.flight else is_tagged

    @property
    def radio(self) -> str:
        """Describe the radio and those of its settings, other than tuning, that set its gain."""
        if self.flight is None:
            return "another recorder"
        header = self.flight.header
        port = radio_settings(header.survey).antenna
        return f"radio {header.device}, gain {header.tuning.gain_db:g} dB, port {port}"

    def require_blocks_of(self, least: int) -> None:
        """Refuse blocks that are shorter than a measure needs, or too long to hold in memory."""
        most = self.blocks.counts.max(initial=0)
        if self.flight and self.parts > 1 and most < least:
            raise InputError(f"{self.path} needs --block-samples of {least:,} or more.")
        if not least <= most <= MAX_BLOCK_SAMPLES:
            raise InputError(
                f"{self.path} has blocks of {most:,} samples; they must have {least:,} to "
                f"{MAX_BLOCK_SAMPLES:,}. --block-samples cuts long segments into blocks."
            )

    def placed(self, unplaced: MeasurementSet) -> MeasurementSet:
        """Give a set with a row for each block its positions, or flag its rows NO_POSE."""
        flight, survey, rows = self.flight, self.survey, unplaced.rows
        if flight and survey and self.has_poses:
            track, time_s = read_track(self.path, flight.header, survey), flight.middle_radio_s
            poses = flight.poses(track, survey.receiver.antenna_offset_m)
            rows["lost_to"] = np.array(flight.lost_to, "S16")
            rows["lost_to"][~unplaced.flagged(Flag.LOST)] = b""
            unplaced = unplaced.with_info(**flight_info(flight.header, survey))
            return located(unplaced, poses, time_s - time_s[0])
        if self.on_track:
            unplaced = unplaced.with_info(recorder=self._recorder())
            return placed_on_track(unplaced, self.on_track, survey)
        if self.geolocations is not None:
            frame = _geolocate(rows, self.geolocations, survey)
            datum = "above the WGS84 ellipsoid"
            return unplaced.with_info(frame=frame, height_datum=datum, link=given_link(survey))
        rows |= {name: np.full(len(self.blocks), np.nan) for name in ("x_m", "y_m", "z_m")}
        rows["flags"] |= Flag.NO_POSE.value
        return unplaced

    def _recorder(self) -> str:
        """All that plain SigMF states of its radio. It has no field for the gain."""
        tuned = ", ".join(f"{hz / 1e6:.9g}" for hz in np.unique(self.frequency_hz))
        rate = f"{(self.sample_rate_hz or 0) / 1e6:.9g} MS/s"
        return (
            f"{self.fields.get('core:hw', 'A radio')}, {self.blocks.datatype}, {rate}, {tuned} MHz"
        )


def open_recording(
    path: Path,
    header: Header | None,
    request: Request,
    block_s: float | None = None,
    always: bool = False,
) -> Recording:
    """Open a flight folder, which has a header, or plain SigMF.

    SigMF segments that are too long for a block are cut to `block_s`, if no length is requested.
    With `always`, so are those that hold two such blocks.
    """
    if header:
        return _open_flight(path, header, request)
    plain = read_sigmf(path, request.block_samples)
    if not request.block_samples and block_s and plain.sample_rate_hz:
        samples = np.clip(round(block_s * plain.sample_rate_hz), 10_000, MAX_BLOCK_SAMPLES)
        longest = plain.blocks.counts.max()
        if longest > MAX_BLOCK_SAMPLES or (always and longest >= 2 * samples):
            plain = read_sigmf(path, int(samples))
    return Recording(
        path,
        plain.blocks,
        plain.sample_rate_hz,
        _frequencies_hz(plain.blocks),
        request.survey,
        [path, plain.blocks.path],
        fields=plain.fields,
        geolocations=plain.geolocations,
        on_track=request.track.at(path, *plain.middle_times_s(path)) if request.track else None,
    )


def _open_flight(path: Path, header: Header, request: Request) -> Recording:
    if not isinstance(header, RadioHeader):
        name = header.survey.receiver.name
        raise InputError(f"{path} was recorded with a {name}, and has no samples to measure.")
    flight, survey, parts = read_capture(path, header), request.survey or header.survey, 1
    if request.block_samples not in (0, flight.block_samples):
        parts = _parts_of_block(flight, survey, request.block_samples)
        flight = flight.cut(request.block_samples)
    blocks, tuning = flight_blocks(flight), header.tuning
    files = [*(path / name for name in (HEADER, TESTS, JOURNAL, TELEMETRY)), blocks.path]
    frequency_hz = _frequencies_hz(blocks)
    return Recording(
        path, blocks, tuning.sample_rate_hz, frequency_hz, survey, files, flight, parts
    )


def _frequencies_hz(blocks: Blocks) -> Array:
    """A radio stays on a tuning until it has a block, so a lost block takes that of the next."""
    is_stored = blocks.starts >= 0 if blocks.tests is None else blocks.tests["start"] >= 0
    known = np.flatnonzero((is_stored | (blocks.starts >= 0)) & np.isfinite(blocks.frequency_hz))
    if not len(known):
        return np.nan_to_num(blocks.frequency_hz)
    following = np.minimum(np.searchsorted(known, np.arange(len(blocks))), len(known) - 1)
    frequency_hz: Array = blocks.frequency_hz[known[following]]
    return frequency_hz


def _parts_of_block(flight: Capture, survey: Survey, block_samples: int) -> int:
    """Return how many blocks of that length each recorded one gives, or refuse the length."""
    if block_samples > flight.block_samples:
        raise InputError(
            f"{flight.folder} needs --block-samples of at most {flight.block_samples:,}, the "
            "length of its blocks, which have gaps between them."
        )
    if flight.header.route.lines and survey.flight.readings_per_point:
        raise InputError(
            f"{flight.folder} is a hover grid, which counts whole blocks at each point, so "
            "--block-samples cannot cut them."
        )
    return flight.block_samples // block_samples


def _geolocate(rows: dict[str, Array], geolocations: Array, survey: Survey | None) -> LocalFrame:
    """Add the positions that another recorder tagged its blocks with, and return their frame."""
    longitude_deg, latitude_deg, rows["z_m"] = geolocations.T
    known = np.isfinite(latitude_deg) & np.isfinite(longitude_deg)
    frame = LocalFrame(float(latitude_deg[known][0]), float(longitude_deg[known][0]))
    if survey:
        frame = survey.platform.frame or frame
    rows["x_m"], rows["y_m"] = frame.to_xy(latitude_deg, longitude_deg).T
    rows.update(latitude_deg=latitude_deg, longitude_deg=longitude_deg)
    rows["flags"][~known] |= Flag.NO_POSE.value
    return frame
