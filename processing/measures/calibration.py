"""Turns dBFS into dBm, by recordings of a known level at the receiver's port."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError

MIN_READINGS, MAX_SPREAD_DB = 5, 0.5  # Of a reference, at one tuning.
_SAME_HZ = 1e3
_BINS, _MIN_SNR, _MAX_OUTSIDE, _RAIL = 1024, 100.0, 0.01, 0.985


@dataclass(frozen=True)
class Calibration:
    """The dB to add to dBFS at each tuning. It holds for one radio at one gain, port and rate."""

    conditions: str
    offsets_db: tuple[tuple[float, float], ...]  # Each with its frequency in Hz before it.

    def offsets_for(self, path: Path, conditions: str, frequency_hz: Array) -> Array:
        """Return the offsets of blocks tuned to (N,) frequencies, or refuse their capture."""
        if conditions != self.conditions:
            raise InputError(
                f"{path} ({conditions}) was not recorded like the reference ({self.conditions})."
            )
        known_hz, offsets_db = np.transpose(self.offsets_db)
        tuned_hz, tuning_of = np.unique(frequency_hz, return_inverse=True)
        matches = np.abs(tuned_hz[:, None] - known_hz) <= _SAME_HZ
        if len(lacking_hz := tuned_hz[~matches.any(axis=1)]):
            raise InputError(
                f"{path} was not recorded like the reference: it is tuned to {_mhz(lacking_hz)}, "
                f"and the reference has a signal only when tuned to {_mhz(known_hz)}."
            )
        each_db: Array = offsets_db[matches.argmax(axis=1)][tuning_of]
        return each_db


def combined(calibrations: Iterable[tuple[Path, Calibration]]) -> Calibration:
    """Make one calibration of those from several references, which may differ in tuning."""
    (first, whole), *others = calibrations
    found: dict[float, list[float]] = {}
    for path, calibration in ((first, whole), *others):
        if calibration.conditions != whole.conditions:
            raise InputError(
                f"The references {first} ({whole.conditions}) and {path} "
                f"({calibration.conditions}) were not recorded alike."
            )
        for frequency_hz, offset_db in calibration.offsets_db:
            same_hz = next((hz for hz in found if abs(hz - frequency_hz) <= _SAME_HZ), frequency_hz)
            found.setdefault(same_hz, []).append(offset_db)
    for frequency_hz, offsets_db in found.items():
        if (spread_db := np.ptp(offsets_db)) > MAX_SPREAD_DB:
            raise InputError(
                f"The references differ by {spread_db:.1f} dB at {_mhz([frequency_hz])}; "
                "all must have the level of --reference-dbm."
            )
    return Calibration(
        whole.conditions, tuple((hz, float(np.mean(db))) for hz, db in found.items())
    )


def generator_dbfs(samples: Array, usable_share: float) -> float:
    """Return the power of a generator's signal in a block, without the radio's noise and DC.

    It is NaN unless the signal lies in the middle `usable_share` of the band, leaves a tenth of
    that free, is 20 dB above the noise of the whole band, and is neither clipped nor at DC.
    """
    if len(samples) < 8 * _BINS or not np.abs(samples.view(np.float32)).max() < _RAIL:
        return np.nan
    window = np.hanning(_BINS + 1)[:-1] ** 2
    pieces = np.lib.stride_tricks.sliding_window_view(samples - samples.mean(), _BINS)
    spectrum = (np.abs(fft.fft(pieces[:: _BINS // 4] * window)) ** 2).mean(axis=0)
    spectrum /= _BINS * (window**2).sum()
    usable = np.abs(fft.fftfreq(_BINS)) <= usable_share / 2
    floor = np.quantile(spectrum[usable], 0.05)
    inside, outside = ((spectrum[part] - floor).sum() for part in (usable, ~usable))
    is_heard = inside > _MIN_SNR * floor * _BINS and outside < _MAX_OUTSIDE * inside
    is_off_centre = spectrum[np.arange(-3, 4)].sum() < inside / 2
    return float(10 * np.log10(inside)) if is_heard and is_off_centre else np.nan


def _mhz(frequencies_hz: Iterable[float]) -> str:
    names = [f"{hz / 1e6:.9g}" for hz in frequencies_hz]
    return ", ".join(names[:6]) + (" MHz and more" if len(names) > 6 else " MHz")
