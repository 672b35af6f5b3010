"""Turns a radio's recording of the beacon into a measurement set."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from radiosurvey.acquisition.beacon.settings import MIN_BLOCK_SYMBOLS, BeaconMeasure, Waveform
from radiosurvey.acquisition.beacon.waveform import pilot_subcarriers
from radiosurvey.acquisition.capture.folder import HEADER, JOURNAL, TELEMETRY, Header, has_telemetry
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.kinds import read_track
from radiosurvey.acquisition.receivers.radio.capture import TESTS, Capture, read_capture
from radiosurvey.acquisition.receivers.radio.settings import MAX_BLOCK_SAMPLES, radio_settings
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.measures.base import Calibration, Chunk, Request, Source, fingerprint
from radiosurvey.processing.measures.beacon.cutting import parts_of_block, screened_in_parts
from radiosurvey.processing.measures.beacon.origin import BeaconOrigin
from radiosurvey.processing.measures.beacon.power.block import subband_edges
from radiosurvey.processing.measures.beacon.power.tracking import COLUMNS, empty_table, read_blocks
from radiosurvey.processing.measures.beacon.saturation import screened
from radiosurvey.processing.measures.blocks import Blocks, flight_blocks
from radiosurvey.processing.measures.plain_sigmf import PlainRecording, read_sigmf
from radiosurvey.processing.positions.check_line import with_check_line
from radiosurvey.processing.positions.placing import flight_info, located
from radiosurvey.processing.sets.flags import Flag, flag_names
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

CHUNK_BLOCKS = 300  # Each chunk starts cold, so no result depends on how chunks are shared out.
_LEVELS = {"power_dbfs": "value_db", "noise_dbfs": "noise_db", "limit_dbfs": "limit_db"}
_MIN_REFERENCE_READINGS, _MAX_REFERENCE_SPREAD_DB = 5, 0.5


class BeaconSource(Source):
    """A recording of the beacon: a flight folder, or plain SigMF from another recorder."""

    has_blocks = True

    def __init__(self, path: Path, header: Header | None, request: Request) -> None:
        self._path, self._subbands = path, request.subbands
        self._survey = survey = request.survey or (header.survey if header else None)
        self._flight: Capture | None = None
        self._geolocations: Array | None = None
        self._parts = 1  # Into how many each of a flight's blocks is cut.
        if header and survey:
            flight = read_capture(path, header)
            if request.block_samples not in (0, flight.block_samples):
                self._parts = parts_of_block(flight, survey, request.block_samples)
                flight = flight.cut(request.block_samples)
            self._flight = flight
            self.blocks, self.has_poses = flight_blocks(flight), has_telemetry(path)
            self.waveform, tuning = survey.part(BeaconMeasure).waveform, flight.header.tuning
            _require_match(path, self.waveform, tuning.sample_rate_hz, tuning.frequency_hz)
            files = [path / name for name in (HEADER, TESTS, JOURNAL, TELEMETRY)]
        else:
            plain, files = read_sigmf(path, request.block_samples), [path]
            self.blocks, self._geolocations = plain.blocks, plain.geolocations
            self.waveform = _plain_waveform(path, plain, survey)
            self.has_poses = plain.geolocations is not None
        if self._subbands > self.waveform.used_subcarriers:
            raise InputError(f"--subbands is limited to {self.waveform.used_subcarriers}.")
        calibration, blocks = request.calibration, self.blocks
        self._calibration_db = (
            calibration.offset_for(path, self._conditions) if calibration else None
        )
        layout = self.waveform, self._subbands, blocks.starts.tobytes(), blocks.counts.tobytes()
        self.chunks_key = fingerprint([*files, blocks.path], layout, blocks.path.resolve())
        self.fingerprint = fingerprint([*files, blocks.path], layout, survey, self._calibration_db)

    def chunks(self) -> list[Chunk]:
        parts = (
            self.blocks[n : n + CHUNK_BLOCKS] for n in range(0, len(self.blocks), CHUNK_BLOCKS)
        )
        return [
            Chunk(len(part), partial(estimate_chunk, part, self.waveform, self._subbands))
            for part in parts
        ]

    def assemble(self, tables: Sequence[Array]) -> MeasurementSet:
        table, of_tests = screened_in_parts(np.concatenate(tables), self.blocks, self._parts)
        offset_db, subbands = self._calibration_db or 0, self._subbands
        rows = {name: table[column] + offset_db for column, name in _LEVELS.items()}
        rows |= {n: table[n].copy() for n in ("std_error_db", "snr_db", "offset_hz", "flags")}
        rows |= {"block": np.arange(len(table)), **of_tests}
        if subbands:
            rows["subband_db"] = table["subband_dbfs"] + np.float32(offset_db)
        flight, survey = self._flight, self._survey
        mast_xyz = survey.mast_xyz if flight and survey else None
        info = Info(
            origin="beacon",
            source=self._path.resolve().name,
            unit="dBFS" if self._calibration_db is None else "dBm",
            height_datum="none",
            grid_spacing_m=survey.area.line_spacing_m if survey else None,
            tuning=flight.header.tuning if flight else None,
            calibration_db=self._calibration_db,
            transmitter_xyz_m=None if mast_xyz is None else tuple(mast_xyz),
            subband_hz=_subband_hz(self.waveform, subbands) if subbands else None,
            subband_width_hz=_subband_width_hz(self.waveform, subbands) if subbands else None,
            fingerprint=self.fingerprint,
        )
        return BeaconOrigin().mark_beacon_off(self._placed(MeasurementSet(rows, info)))

    def block_table(self, flight: MeasurementSet) -> dict[str, Array]:
        rows, offset_db = flight.rows, self._calibration_db or 0
        levels = {n: rows[_LEVELS[n]] - offset_db if n in _LEVELS else rows[n] for n in COLUMNS}
        for band in range(self._subbands):
            levels[f"subband_{band + 1}_dbfs"] = rows["subband_db"][:, band] - offset_db
        if self._calibration_db is not None:
            levels["power_dbm"] = rows["value_db"]
        # These two say nothing about one block's samples.
        hidden = Flag.BEACON_OFF if self.has_poses else Flag.BEACON_OFF | Flag.NO_POSE
        names = [flag_names(flags & ~hidden.value) for flags in rows["flags"].tolist()]
        rounded = {name: level.astype(float).round(4) for name, level in levels.items()}
        return {"block": rows["block"], **rounded, "flags": np.array(names, object)}

    def calibrate(self, level_dbm: float) -> Calibration:
        table = screened(self.chunks()[0].work(), self.blocks[:CHUNK_BLOCKS]).table
        power_dbfs = table["power_dbfs"][table["flags"] != Flag.GAIN_TEST]
        readings = power_dbfs[np.isfinite(power_dbfs)]
        if len(readings) < max(_MIN_REFERENCE_READINGS, 0.8 * len(power_dbfs)):
            raise InputError(
                f"The reference {self._path} gives {len(readings)} readings in {len(power_dbfs)} "
                f"blocks; it needs {_MIN_REFERENCE_READINGS} or more, with the beacon on and no "
                "clipping."
            )
        if readings.std() > _MAX_REFERENCE_SPREAD_DB:
            raise InputError(
                f"The reference {self._path} varies by {readings.std():.1f} dB; record it by cable."
            )
        return Calibration(level_dbm - float(readings.mean()), self._conditions)

    def note(self, flight: MeasurementSet) -> str:
        if np.isfinite(flight.rows["value_db"]).any() or self.waveform == Waveform():
            return ""
        band = _band(self.waveform.sample_rate_hz, self.waveform.frequency_hz)
        return f"no beacon at {band}. Limits hold for such a beacon only."

    @property
    def _conditions(self) -> str:
        text = _band(self.waveform.sample_rate_hz, self.waveform.frequency_hz)
        if self._flight is None:
            return f"{text}, another recorder"
        header = self._flight.header
        port = radio_settings(header.survey).antenna
        return f"{text}, radio {header.device}, gain {header.tuning.gain_db:g} dB, port {port}"

    def _placed(self, unplaced: MeasurementSet) -> MeasurementSet:
        flight, survey, rows = self._flight, self._survey, unplaced.rows
        if flight and survey and self.has_poses:
            track = read_track(self._path, flight.header)
            poses, time_s = (
                flight.poses(track, survey.receiver.antenna_offset_m),
                flight.middle_radio_s,
            )
            rows["lost_to"] = np.array(flight.lost_to, "S16")
            rows["lost_to"][~unplaced.flagged(Flag.LOST)] = b""
            unplaced = unplaced.with_info(**flight_info(flight.header, survey))
            return with_check_line(located(unplaced, poses, time_s - time_s[0]))
        if self._geolocations is not None:
            frame = _geolocate(rows, self._geolocations, survey)
            return unplaced.with_info(frame=frame, height_datum="above the WGS84 ellipsoid")
        rows |= {name: np.full(len(self.blocks), np.nan) for name in ("x_m", "y_m", "z_m")}
        rows["flags"] |= Flag.NO_POSE.value
        return unplaced


def estimate_chunk(blocks: Blocks, waveform: Waveform, subbands: int) -> Array:
    """Estimate the beacon's power in some blocks, as a table with a row for each."""
    # Freeing a large array makes glibc keep, rather than map anew, the ones made for each block.
    np.empty(16_000_000, np.uint8)
    with threadpool_limits(1), np.errstate(all="ignore"):
        table = read_blocks(blocks.read, len(blocks), waveform, subbands)
    max_dbfs = blocks.max_dbfs + (0 if blocks.tests is None else blocks.tests["step_db"])
    too_strong = np.fmax(table["power_dbfs"], table["noise_dbfs"]) > max_dbfs
    table[too_strong] = empty_table(1, subbands)
    table["flags"][too_strong] = Flag.CLIPPED
    return table


def _plain_waveform(path: Path, plain: PlainRecording, survey: Survey | None) -> Waveform:
    """The frame that the recording states, else the survey's, else the default at its tuning."""
    if len({hz for hz in plain.blocks.frequency_hz.tolist() if hz > 0}) > 1:
        raise InputError(f"{path} changes frequency; process one frequency at a time.")
    try:
        stated = Waveform(**plain.fields.get("radiosurvey:waveform", {}))
        waveform = survey.part(BeaconMeasure).waveform if survey else stated
        if "radiosurvey:waveform" in plain.fields and waveform != stated:
            raise InputError(f"{path} was recorded with another [waveform] than --survey has.")
        tuned = {
            "sample_rate_hz": plain.sample_rate_hz or waveform.sample_rate_hz,
            "frequency_hz": plain.frequency_hz or waveform.frequency_hz,
        }
        if survey:
            _require_match(path, waveform, **tuned)
        waveform = Waveform(**{**waveform.model_dump(), **tuned})
    except ValidationError as error:
        raise InputError(f"{path} {_unfit(error)}.") from None
    except TypeError:
        raise InputError(f"{path}: radiosurvey:waveform must hold the waveform's keys.") from None
    least, most = MIN_BLOCK_SYMBOLS * waveform.symbol_samples, plain.blocks.counts.max(initial=0)
    if not least <= most <= MAX_BLOCK_SAMPLES:
        raise InputError(
            f"{path} has blocks of {most:,} samples; they must have {least:,} to "
            f"{MAX_BLOCK_SAMPLES:,}. --block-samples cuts long segments into blocks."
        )
    return waveform


def _unfit(error: ValidationError) -> str:
    """Say which of a recording's settings the beacon cannot have, and what it can."""
    problem = error.errors()[0]
    name = str(problem["loc"][0]) if problem["loc"] else ""
    unit = {"sample_rate_hz": "MS/s", "frequency_hz": "MHz"}.get(name)
    if not (unit and isinstance(problem["input"], int | float)):
        return f"states a waveform that cannot be: {name} {problem['msg']}"
    bounds = Waveform.model_json_schema()["properties"][name]
    return (
        f"was recorded at {problem['input'] / 1e6:g} {unit}, outside the range of the beacon, "
        f"{bounds['minimum'] / 1e6:g} to {bounds['maximum'] / 1e6:g} {unit}"
    )


def _require_match(
    path: Path, waveform: Waveform, sample_rate_hz: float, frequency_hz: float
) -> None:
    wanted = waveform.sample_rate_hz, waveform.frequency_hz
    if abs(sample_rate_hz - wanted[0]) > 1 or abs(frequency_hz - wanted[1]) > 1e3:
        raise InputError(
            f"{path} was recorded at {_band(sample_rate_hz, frequency_hz)}, "
            f"but the survey's waveform has {_band(*wanted)}."
        )


def _band(sample_rate_hz: float, frequency_hz: float) -> str:
    return f"{sample_rate_hz / 1e6:g} MS/s and {frequency_hz / 1e6:g} MHz"


def _geolocate(rows: dict[str, Array], geolocations: Array, survey: Survey | None) -> LocalFrame:
    """Add the positions that another recorder tagged its blocks with, and return their frame."""
    longitude_deg, latitude_deg, rows["z_m"] = geolocations.T
    known = np.isfinite(latitude_deg) & np.isfinite(longitude_deg)
    frame = LocalFrame(float(latitude_deg[known][0]), float(longitude_deg[known][0]))
    if survey:
        frame = survey.area.frame
    rows["x_m"], rows["y_m"] = frame.to_xy(latitude_deg, longitude_deg).T
    rows.update(latitude_deg=latitude_deg, longitude_deg=longitude_deg)
    rows["flags"][~known] |= Flag.NO_POSE.value
    return frame


def _subband_hz(waveform: Waveform, subbands: int) -> tuple[float, ...]:
    offsets_hz = pilot_subcarriers(waveform) * waveform.sample_rate_hz / waveform.subcarriers
    bands = np.split(offsets_hz, subband_edges(len(offsets_hz), subbands)[1:-1])
    return tuple(waveform.frequency_hz + float(band.mean()) for band in bands)


def _subband_width_hz(waveform: Waveform, subbands: int) -> tuple[float, ...]:
    counts = np.diff(subband_edges(waveform.used_subcarriers, subbands))
    return tuple(counts * waveform.sample_rate_hz / waveform.subcarriers)
