"""The simulated LTE network on the air. It has no fading, echoes or Doppler shift."""

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.sim.air.base import Listener
from radiosurvey.sim.air.lte_downlink import PERIOD_S, RATE_HZ, downlink
from radiosurvey.sim.bench import Bench
from radiosurvey.sim.world.lte import LteNetwork

# Each cell repeats after 40 ms, and is stored at eight times its rate. A radio of any rate takes
# the nearest stored sample, which leaves an error 29 dB under the cell.
_STORED = 8 * round(PERIOD_S * RATE_HZ)
_KEPT_TUNINGS = 16


class LteAir:
    """The `Air` of an `lte` survey."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._network = bench, LteNetwork(bench.setup.survey, bench.setup.seed)
        rng = np.random.default_rng([bench.setup.seed, 8])
        self._bins = np.rint(fft.fftfreq(_STORED // 8, 8 / _STORED)).astype(int)
        self._spectra = [
            fft.fft(downlink(sector.pci, sector.is_tdd, rng), norm="forward")
            * np.exp(-2j * np.pi * self._bins * sector.frame_start_s / PERIOD_S)
            for sector in self._network.sectors
        ]
        self._periods: dict[tuple[float, float], dict[float, dict[int, Array]]] = {}

    def samples(self, start_s: float, count: int, listener: Listener) -> Array:
        if (tuning := (listener.frequency_hz, listener.rate_hz)) not in self._periods:
            if len(self._periods) == _KEPT_TUNINGS:
                self._periods.clear()
            self._periods[tuning] = self._filtered(listener)
        times_s = start_s + np.arange(count) / listener.true_rate_hz
        index = np.rint(times_s * (_STORED / PERIOD_S)).astype(int) % _STORED
        ends = self._bench.track(times_s[[0, -1]])[0]
        amplitudes = (10 ** (self._network.rsrp_dbm(ends) / 20)).astype(np.float32)
        samples, ramp = np.zeros(count, np.complex64), np.linspace(0, 1, count, dtype=np.float32)
        for carrier_hz, periods in self._periods[tuning].items():
            carrier = np.zeros(count, np.complex64)
            for n, period in periods.items():
                first, last = amplitudes[:, n]
                carrier += period.take(index) * (first + (last - first) * ramp)
            turns = (carrier_hz - listener.true_frequency_hz) * times_s
            angle = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
            samples += carrier * (np.cos(angle) + np.complex64(1j) * np.sin(angle))
        return samples

    def _filtered(self, listener: Listener) -> dict[float, dict[int, Array]]:
        """What passes a listener's filters of each cell, by carrier and by the cell's number."""
        periods: dict[float, dict[int, Array]] = {}
        for n, sector in enumerate(self._network.sectors):
            offsets_hz = self._bins / PERIOD_S + sector.frequency_hz - listener.true_frequency_hz
            if (inside := np.abs(offsets_hz) < listener.true_rate_hz / 2).any():
                spectrum = np.zeros(_STORED, np.complex64)
                passed = self._spectra[n][inside] * listener.response(offsets_hz[inside])
                spectrum[self._bins[inside]] = passed
                periods.setdefault(sector.frequency_hz, {})[n] = fft.ifft(spectrum, norm="forward")
        return periods
