"""Turns a radio's recording of the beacon into a measurement set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from radiosurvey.acquisition.beacon.settings import MIN_BLOCK_SYMBOLS, BeaconMeasure, Waveform
from radiosurvey.acquisition.beacon.waveform import pilot_subcarriers
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.survey.settings import MeasureSettings
from radiosurvey.processing.measures.base import Request
from radiosurvey.processing.measures.beacon.channel.response import (
    axes_of,
    compact_levels,
    compact_response,
)
from radiosurvey.processing.measures.beacon.channel.table import DELAY_COLUMNS, read_channels
from radiosurvey.processing.measures.beacon.origin import BeaconOrigin
from radiosurvey.processing.measures.beacon.power.block import subband_edges
from radiosurvey.processing.measures.beacon.power.tracking import COLUMNS
from radiosurvey.processing.measures.blocks import Blocks
from radiosurvey.processing.measures.calibration import MAX_SPREAD_DB, MIN_READINGS, Calibration
from radiosurvey.processing.measures.recording import Recording
from radiosurvey.processing.measures.sampled import Estimator, Readings, SampledSource
from radiosurvey.processing.measures.saturation import blank
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_LEVELS = {"power_dbfs": "value_db", "noise_dbfs": "noise_db", "limit_dbfs": "limit_db"}


class BeaconSource(SampledSource):
    """A recording of the beacon: a flight folder, or plain SigMF from another recorder."""

    origin, options = "beacon", ("subbands", "response")

    def estimator(self, request: Request) -> Estimator:
        self._subbands, self._response = request.subbands, request.response
        self.waveform = waveform = _waveform(self.recording, request.settings)
        if self._subbands > waveform.used_subcarriers:
            raise InputError(f"--subbands is limited to {waveform.used_subcarriers}.")
        self.recording = replace(  # Plain SigMF need not state them.
            self.recording,
            sample_rate_hz=waveform.sample_rate_hz,
            frequency_hz=np.full(len(self.blocks), waveform.frequency_hz),
        )
        if self._response:
            axes = axes_of(waveform)
            self.response_bytes = len(self.blocks) * (8 * axes.subcarriers + 4 * axes.delays)
        return Estimator(estimate_chunk, (waveform, self._subbands, self._response))

    def readings(self, table: Array, block: Array) -> Readings:
        rows = {name: table[column].copy() for column, name in _LEVELS.items()}
        rows |= {n: table[n].copy() for n in ("std_error_db", "snr_db", "offset_hz", "flags")}
        rows |= {name: table[name].copy() for name in DELAY_COLUMNS}
        info: dict[str, Any] = {}
        if self._response:
            offset_db = np.zeros(len(block)) if self.offset_db is None else self.offset_db[block]
            gain = 10 ** (offset_db[:, None].astype(np.float32) / 20)
            rows["response"] = compact_response(table["response"] * gain)
            rows["delay_profile_db"] = compact_levels(table["delay_profile_dbfs"])
            info["response_axes"] = axes_of(self.waveform)
        survey = self.recording.survey
        if self.recording.flight and survey and (mast_xyz := survey.mast_xyz) is not None:
            info["transmitter_xyz_m"] = tuple(mast_xyz)
        if subbands := self._subbands:
            rows["subband_db"] = table["subband_dbfs"].copy()
            info["subband_hz"] = _subband_hz(self.waveform, subbands)
            info["subband_width_hz"] = _subband_width_hz(self.waveform, subbands)
        return Readings(rows, info)

    def assemble(self, tables: Sequence[Array]) -> MeasurementSet:
        return BeaconOrigin().mark_beacon_off(super().assemble(tables))

    def block_table(self, flight: MeasurementSet) -> dict[str, Array]:
        rows, offset_db = flight.rows, 0 if self.offset_db is None else self.offset_db
        levels = {n: rows[_LEVELS[n]] - offset_db if n in _LEVELS else rows[n] for n in COLUMNS}
        for band in range(self._subbands):
            levels[f"subband_{band + 1}_dbfs"] = rows["subband_db"][:, band] - offset_db
        if self.offset_db is not None:
            levels["power_dbm"] = rows["value_db"]
        rounded = {name: level.astype(float).round(4) for name, level in levels.items()}
        delays = {name: rows[name].round(12) for name in DELAY_COLUMNS}
        return {
            "block": rows["block"],
            **rounded,
            **delays,
            "flags": self.flag_column(rows["flags"]),
        }

    def calibrate(self, level_dbm: float) -> Calibration:
        """Take the capture as a recording of the beacon itself, with that power."""
        table, path = self.screened([self.chunks()[0].work()])[0], self.recording.path
        power_dbfs = table["power_dbfs"][table["flags"] != Flag.GAIN_TEST]
        readings = power_dbfs[np.isfinite(power_dbfs)]
        if len(readings) < max(MIN_READINGS, 0.8 * len(power_dbfs)):
            raise InputError(
                f"The reference {path} gives {len(readings)} readings in {len(power_dbfs)} "
                f"blocks; it needs {MIN_READINGS} or more, with the beacon on and no clipping."
            )
        if readings.std() > MAX_SPREAD_DB:
            raise InputError(
                f"The reference {path} varies by {readings.std():.1f} dB; record it by cable."
            )
        offset_db = level_dbm - float(readings.mean())
        return Calibration(self.conditions, ((self.waveform.frequency_hz, offset_db),))

    def note(self, flight: MeasurementSet) -> str:
        if np.isfinite(flight.rows["value_db"]).any() or self.waveform == Waveform():
            return ""
        band = _band(self.waveform.sample_rate_hz, self.waveform.frequency_hz)
        return f"no beacon at {band}. Limits hold for such a beacon only."


def estimate_chunk(
    blocks: Blocks, waveform: Waveform, subbands: int, response: bool = False
) -> Array:
    """Estimate the beacon's power and channel in some blocks, as a table with a row for each."""
    table = read_channels(blocks.read, len(blocks), waveform, subbands, response)
    max_dbfs = blocks.max_dbfs + (0 if blocks.tests is None else blocks.tests["step_db"])
    too_strong = np.fmax(table["power_dbfs"], table["noise_dbfs"]) > max_dbfs
    blank(table, too_strong, Flag.CLIPPED)
    return table


def _waveform(recording: Recording, settings: MeasureSettings | None) -> Waveform:
    """The frame that the recording states, else the survey's, else the default at its tuning."""
    path, fields = recording.path, recording.fields
    if np.ptp(recording.frequency_hz) > 1e3:
        raise InputError(f"{path} changes frequency, and a beacon has one; see --measure.")
    try:
        stated = Waveform(**fields.get("radiosurvey:waveform", {}))
        waveform = settings.waveform if isinstance(settings, BeaconMeasure) else stated
        if "radiosurvey:waveform" in fields and waveform != stated:
            raise InputError(f"{path} was recorded with another [waveform] than --survey has.")
        tuned = {
            "sample_rate_hz": recording.sample_rate_hz or waveform.sample_rate_hz,
            "frequency_hz": float(recording.frequency_hz[0]) or waveform.frequency_hz,
        }
        if settings:
            _require_match(path, waveform, **tuned)
        if not (settings and recording.flight):
            waveform = Waveform(**{**waveform.model_dump(), **tuned})
    except ValidationError as error:
        raise InputError(f"{path} {_unfit(error)}.") from None
    except TypeError:
        raise InputError(f"{path}: radiosurvey:waveform must hold the waveform's keys.") from None
    recording.require_blocks_of(MIN_BLOCK_SYMBOLS * waveform.symbol_samples)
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


def _subband_hz(waveform: Waveform, subbands: int) -> tuple[float, ...]:
    offsets_hz = pilot_subcarriers(waveform) * waveform.sample_rate_hz / waveform.subcarriers
    bands = np.split(offsets_hz, subband_edges(len(offsets_hz), subbands)[1:-1])
    return tuple(waveform.frequency_hz + float(band.mean()) for band in bands)


def _subband_width_hz(waveform: Waveform, subbands: int) -> tuple[float, ...]:
    counts = np.diff(subband_edges(waveform.used_subcarriers, subbands))
    return tuple(counts * waveform.sample_rate_hz / waveform.subcarriers)
