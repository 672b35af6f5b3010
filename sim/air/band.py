"""The signals of a band survey on the air: noise-like, a carrier, or bursts, in each channel."""

import numpy as np
from scipy import fft
from scipy.signal import windows

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.sim.air.base import Listener
from radiosurvey.sim.bench import Bench
from radiosurvey.sim.world.emitters import Emitters

_PERIOD = 16_384  # Samples. Each signal repeats, so it is made once for each tuning.
_BURST_PERIOD, _DUTY = 4096, 0.25
_FILLED = 0.8  # The share of its channel that a signal occupies.


class BandAir:
    """The `Air` of a `band` survey."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._emitters = bench, Emitters(bench.setup.survey, bench.setup.seed)
        self._periods: dict[tuple[float, float], dict[int, Array]] = {}

    def samples(self, start_s: float, count: int, listener: Listener) -> Array:
        if (tuning := (listener.frequency_hz, listener.rate_hz)) not in self._periods:
            made = ((n, self._period(n, listener)) for n in range(len(self._emitters.channels)))
            self._periods[tuning] = {n: period for n, period in made if period.any()}
        ends_s = start_s + np.array([0, count]) / listener.true_rate_hz
        positions, attitude_rad = self._bench.track(ends_s)[0], self._bench.poses(ends_s)[:, 3:]
        amplitudes = 10 ** (self._emitters.power_dbm(positions, attitude_rad) / 20)
        index = (round(start_s * listener.true_rate_hz) + np.arange(count)) % _PERIOD
        samples = np.zeros(count, np.complex64)
        for n, period in self._periods[tuning].items():
            first, last = amplitudes[:, n]
            samples += period[index] * np.linspace(first, last, count, dtype=np.float32)
        return samples

    def _period(self, number: int, listener: Listener) -> Array:
        """What a listener receives of one transmitter whose whole power is 1: (_PERIOD,)."""
        channel, kind = self._emitters.channels[number], self._emitters.kinds[number]
        bin_hz = listener.true_rate_hz / _PERIOD
        offsets_hz = fft.fftfreq(_PERIOD, 1 / listener.true_rate_hz)
        off_hz = offsets_hz + listener.true_frequency_hz - channel.centre_hz
        width_hz = max(_FILLED * channel.width_hz, bin_hz)
        if kind == "carrier":
            off_hz, width_hz = off_hz - 0.1 * channel.width_hz, bin_hz
        if not (inside := (-width_hz / 2 <= off_hz) & (off_hz < width_hz / 2)).any():
            return np.zeros(_PERIOD, np.complex64)
        rng = np.random.default_rng([self._bench.setup.seed, 6, number])
        spectrum = inside * np.exp(2j * np.pi * rng.uniform(size=_PERIOD))
        if kind == "bursts":
            burst = windows.tukey(round(_DUTY * _BURST_PERIOD), 0.3)
            gate = np.resize(np.pad(burst, (0, _BURST_PERIOD - len(burst))), _PERIOD)
            in_channel = np.abs(off_hz) <= max(channel.width_hz, bin_hz) / 2
            spectrum = in_channel * fft.fft(fft.ifft(spectrum) * gate)
        spectrum *= np.sqrt(inside.sum() * bin_hz / width_hz) / np.linalg.norm(spectrum)
        period: Array = fft.ifft(spectrum * listener.response(offsets_hz), norm="forward")
        return period.astype(np.complex64)
