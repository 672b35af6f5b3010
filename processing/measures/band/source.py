"""Turns a radio's recording into a set of the power in named channels."""

from typing import Any

import numpy as np
from pydantic import ValidationError

from radiosurvey.acquisition.band.settings import (
    MAX_CHANNELS,
    USABLE_SHARE,
    BandMeasure,
    BandPower,
    Channel,
    least_samples,
)
from radiosurvey.acquisition.band.tunings import Piece, pieces_of
from radiosurvey.acquisition.beacon.settings import BeaconMeasure
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.receivers.radio.settings import radio_settings
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.measures.band.origin import is_due, whole_columns
from radiosurvey.processing.measures.band.power import is_steady
from radiosurvey.processing.measures.band.table import Layout, channel_columns, estimate_chunk
from radiosurvey.processing.measures.base import Request
from radiosurvey.processing.measures.recording import Recording
from radiosurvey.processing.measures.sampled import Estimator, Readings, SampledSource
from radiosurvey.processing.measures.tuning_error import TuningError, tuning_error
from radiosurvey.processing.sets.columns import OF_EACH_CHANNEL
from radiosurvey.processing.sets.flags import BAD_POSITION, Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_IN_TABLE = {
    "subband_db": "power_dbfs",
    "subband_error_db": "std_error_db",
    "subband_noise_db": "noise_dbfs",
    "subband_occupancy": "occupancy",
    "subband_dc_db": "dc_dbfs",
    "subband_flags": "flags",
}
_STEADY_SHARE = 0.9  # Of its blocks. Only such a channel can show that the receiver is compressed.


class BandSource(SampledSource):
    """A recording of any signals: a flight folder of any measure, or plain SigMF."""

    origin, options, block_s = "band", ("channel",), 0.04

    def estimator(self, request: Request) -> Estimator:
        recording = self.recording
        if not (rate_hz := recording.sample_rate_hz or 0.0) > 0:
            raise InputError(f"{recording.path} lacks core:sample_rate, which `band` needs.")
        settings, flight = _settings(recording, request), recording.flight
        share = settings.usable_share if settings else USABLE_SHARE
        self._tunings_hz = tunings_hz = np.unique(recording.frequency_hz).tolist()
        named = request.channels or (settings.channels if settings else ())
        named = () if request.is_reference else named  # It may hold only some of the tunings.
        self._is_named, self.channels = bool(named), named or _recorded_bands(recording, tunings_hz)
        pieces: list[Piece] = []
        for number, channel in enumerate(self.channels):
            own = [Piece(number, channel.centre_hz, *channel.span)]
            if named and not (own := pieces_of(number, channel.span, tunings_hz, rate_hz, share)):
                raise InputError(_uncovered(recording, channel, tunings_hz, share * rate_hz))
            pieces += own
        recording.require_blocks_of(least_samples(self.channels, rate_hz))
        oscillator_hz = radio_settings(flight.header.survey).oscillator_offset_hz if flight else 0.0
        error = tuning_error(flight) if flight and named else TuningError()
        self._layout = Layout(tuple(pieces), rate_hz, oscillator_hz, error)
        return Estimator(estimate_chunk, (self._layout,), self.channels)

    def linearity_levels(self, table: Array, block: Array) -> Array:
        """Use the noise floor, and the signal of a channel that is steady through the recording.

        A burst in a test block, or the converter's own noise in it, would pass for compression.
        """
        levels = table[np.unique(block, return_index=True)[1]]
        levels["power_dbfs"], levels["noise_dbfs"] = np.nan, levels["floor_dbfs"]
        power, noise = (10 ** (table[name] / 10) for name in ("power_dbfs", "noise_dbfs"))
        steady = is_steady(power, noise, table["occupancy"], table["std_error_db"])
        measured = np.isfinite(power)
        rows_of = [measured & (table["piece"] == n) for n in range(len(self._layout.pieces))]
        rows_of = [rows for rows in rows_of if steady[rows].sum() > _STEADY_SHARE * rows.sum()]
        for rows in sorted(rows_of, key=lambda rows: float(np.median(power[rows]))):
            signal = np.where(steady[rows], power[rows] - noise[rows], np.nan)
            levels["power_dbfs"][block[rows]] = 10 * np.log10(signal)  # The strongest comes last.
            levels["std_error_db"][block[rows]] = table["std_error_db"][rows]
        return levels

    def readings(self, table: Array, block: Array) -> Readings:
        tunings, parts = len(self._tunings_hz), self.recording.parts
        columns = channel_columns(table, block, self._layout, tunings, parts)
        rows = {name: columns[_IN_TABLE[name]] for name in OF_EACH_CHANNEL}
        rows |= whole_columns(rows) | {"frequency_hz": self.recording.frequency_hz}
        idle = table["piece"] < 0
        rows["flags"][block[idle]] = table["flags"][idle]
        info: dict[str, Any] = {
            "channels": tuple(channel.name for channel in self.channels),
            "transmitter_channel": _own_channel(self.recording.survey, self.channels),
            "subband_hz": tuple(channel.centre_hz for channel in self.channels),
            "subband_width_hz": tuple(channel.width_hz for channel in self.channels),
        }
        if any(self._layout.tuning_error):
            info["tuning_error_ppm"] = tuple(self._layout.tuning_error)
        # A wide channel's successive readings share pieces, which would pass for repeatability.
        is_whole = np.bincount([piece.channel for piece in self._layout.pieces]) == 1
        return Readings(rows, info, rows["subband_db"][:, is_whole | ~is_whole.any()].astype(float))

    def block_table(self, flight: MeasurementSet) -> dict[str, Array]:
        rows = flight.rows
        block, channel = np.nonzero(is_due(rows["subband_flags"]))
        columns = {
            _IN_TABLE[n]: rows[n][block, channel].astype(float) for n in OF_EACH_CHANNEL[:-1]
        }
        if self.offset_db is not None:
            columns["power_dbm"] = columns["power_dbfs"].copy()
            for name in (name for name in columns if name.endswith("_dbfs")):
                columns[name] -= self.offset_db[block]
        flags = rows["subband_flags"][block, channel] | rows["flags"][block] & BAD_POSITION
        return {
            "block": block,
            "channel": np.array(flight.info.channels, object)[channel],
            **{name: column.round(4) for name, column in columns.items()},
            "flags": self.flag_column(flags),
        }

    def note(self, flight: MeasurementSet) -> str:
        notes, rows = [], flight.rows
        if not self._is_named:
            what = "the middle of the band" if self.recording.flight else "all that was recorded"
            notes.append(f"the level is that of {what}; --channel names channels.")
        if (error := self._layout.tuning_error).ppm:
            notes.append(
                f"By the computer's clock the radio was tuned {error.ppm:+.0f} ± "
                f"{error.within_ppm:.0f} ppm off, and the channels were moved to match."
            )
        if (removed := rows["subband_flags"] & Flag.DC_REMOVED.value > 0).any():
            level = f"{np.nanmedian(rows['subband_dc_db'][removed]):.1f} {flight.unit}"
            notes.append(
                f"A steady {level} at the centre frequency was left out as the radio's DC offset. "
                "To measure a carrier there, tune beside it."
            )
        return " ".join(notes)


def _settings(recording: Recording, request: Request) -> BandPower | None:
    """The survey's channels, else those that our own SigMF file states."""
    if isinstance(request.settings, BandMeasure):
        return request.settings.band_power
    if (stated := recording.fields.get("radiosurvey:band_power")) is None:
        return None
    try:
        return BandPower.model_validate(stated)
    except ValidationError:
        raise InputError(f"{recording.path}: radiosurvey:band_power is damaged.") from None


def _own_channel(survey: Survey | None, channels: tuple[Channel, ...]) -> str | None:
    """The channel of the user's transmitter: as the survey says, or one that holds its beacon."""
    measure = survey.measure if survey else None
    if isinstance(measure, BandMeasure):
        return measure.own_channel
    if not isinstance(measure, BeaconMeasure):
        return None
    band = measure.band
    centre_hz, used_hz = band.frequencies_hz[0], band.used_hz
    holds = (c for c in channels if 2 * abs(c.centre_hz - centre_hz) + used_hz <= c.width_hz)
    return next((channel.name for channel in holds), None)


def _recorded_bands(recording: Recording, tunings_hz: list[float]) -> tuple[Channel, ...]:
    """A channel for each tuning: the usable band of our radios, and all of another recorder's."""
    if len(tunings_hz) > MAX_CHANNELS:
        raise InputError(
            f"{recording.path} has {len(tunings_hz):,} tunings; name up to {MAX_CHANNELS} channels "
            "with --channel."
        )
    width_hz = (recording.sample_rate_hz or 0) * (USABLE_SHARE if recording.flight else 1)
    return tuple(
        Channel(name=f"{hz / 1e6:.12g}MHz" if hz > 0 else "all", centre_hz=hz, width_hz=width_hz)
        for hz in tunings_hz
    )


def _uncovered(
    recording: Recording, channel: Channel, tunings_hz: list[float], usable_hz: float
) -> str:
    nearest_hz = min(tunings_hz, key=lambda hz: abs(hz - channel.centre_hz))
    spans_hz = channel.span, (nearest_hz - usable_hz / 2, nearest_hz + usable_hz / 2)
    wanted, held = (f"{low / 1e6:.9g} to {high / 1e6:.9g} MHz" for low, high in spans_hz)
    why = (
        "the filters' roll-off is left out (band_power.usable_share)"
        if nearest_hz
        else "it states no core:frequency"
    )
    return (
        f"{recording.path} does not hold the channel {channel.name}, {wanted}. Its nearest usable "
        f"band is {held}, since {why}."
    )
