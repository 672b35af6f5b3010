"""The beacon on the air: the samples that it sent, after the paths to the antenna."""

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.sim.air.base import Listener
from radiosurvey.sim.bench import Bench, Slot
from radiosurvey.sim.world.beacon import World

TX_FULL_SCALE_DBM = -72.0  # A round figure for a B205mini at no gain.

# The channel is held still for a chunk, and applied to it by FFT with a guard on each side.
_CHUNK, _GUARD = 1792, 128
_FFT = _CHUNK + 2 * _GUARD


class BeaconAir:
    """The `Air` that holds what `radiosurvey beacon` sends. It is exactly 0 while that pauses."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._world = bench, World(bench.setup.survey, bench.setup.seed)
        self._tx_error = bench.setup.clock_error("beacon")
        self._frequencies = fft.fftfreq(_FFT).astype(np.float32)

    def samples(self, start_s: float, count: int, listener: Listener) -> Array:
        rate_hz, state = listener.rate_hz, self._bench.state
        offset_hz = state[Slot.TX_FREQUENCY_HZ] * (1 + self._tx_error) - listener.true_frequency_hz
        if state[Slot.TX_RATE_HZ] != rate_hz or abs(offset_hz) > rate_hz / 5:
            return np.zeros(count, np.complex64)  # Only a beacon near our tuning is modelled.

        rx_rate_hz, tx_rate_hz = listener.true_rate_hz, rate_hz * (1 + self._tx_error)
        starts_s = start_s + np.arange(-(-count // _CHUNK)) * _CHUNK / rx_rate_hz
        gains, delays_s = self._world.paths(self._bench.track(starts_s + _CHUNK / 2 / rate_hz)[0])
        gains *= 10 ** ((TX_FULL_SCALE_DBM + state[Slot.TX_GAIN_DB]) / 20)
        gains *= np.exp(2j * np.pi * (offset_hz * starts_s % 1))[:, None]
        delays_s = delays_s[len(delays_s) // 2]

        # Where each chunk begins in the transmitter's stream: whole samples, and a fraction.
        position = (starts_s - delays_s[0]) * tx_rate_hz
        whole = np.floor(position).astype(np.int64)
        sent = self._bench.on_air(int(whole[0]) - _GUARD, int(whole[-1] - whole[0]) + _FFT)
        chunks = np.lib.stride_tricks.sliding_window_view(sent, _FFT)[whole - whole[0]]
        on = chunks[:, _GUARD:-_GUARD] != 0
        response = gains.astype(np.complex64) @ self._delay((delays_s - delays_s[0]) * rate_hz)
        response *= listener.response(self._frequencies * rate_hz + offset_hz)
        spectra = fft.fft(chunks) * response * self._delay(whole - position)
        chunks = fft.ifft(spectra, overwrite_x=True)[:, _GUARD:-_GUARD]
        turning = np.exp(2j * np.pi * offset_hz / rx_rate_hz * np.arange(_CHUNK))
        samples: Array = (chunks * turning.astype(np.complex64) * on).ravel()[:count]
        return samples

    def _delay(self, samples: Array) -> Array:
        """The frequency response of each delay, (len(samples), _FFT)."""
        angle = np.outer((-2 * np.pi * samples).astype(np.float32), self._frequencies)
        response = np.empty(angle.shape, np.complex64)
        response.real, response.imag = np.cos(angle), np.sin(angle)
        return response
