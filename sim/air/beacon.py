"""The beacon on the air: the samples that it sent, after the paths to the antenna."""

import math

import numpy as np
from scipy import fft

from radiosurvey.acquisition.beacon.settings import BeaconMeasure
from radiosurvey.acquisition.beacon.waveform import frame
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.sim.air.base import Listener
from radiosurvey.sim.bench import Bench, Slot
from radiosurvey.sim.world.link import link_in

TX_FULL_SCALE_DBM = -72.0  # A round figure for a B205mini at no gain.

# The channel is held still for a chunk, and applied to it by FFT with a guard on each side.
_CHUNK, _GUARD = 1792, 128
_TAIL = 64  # Of the guard, what a delay by a fraction of a sample needs.


def transmit_power_dbm(measure: BeaconMeasure) -> float:
    """The mean power at the simulated beacon's port, while it transmits."""
    sent = np.mean(np.abs(frame(measure.waveform, measure.beacon.peak_amplitude)) ** 2)
    return TX_FULL_SCALE_DBM + (measure.beacon.gain_db or 0.0) + 10 * math.log10(sent)


class BeaconAir:
    """The `Air` that holds what `radiosurvey beacon` sends. It is exactly 0 while that pauses."""

    def __init__(self, bench: Bench) -> None:
        setup = bench.setup
        self._bench, self._link = bench, link_in(setup.survey, setup.scene, setup.seed)
        self._tx_error = setup.clock_error("beacon")
        rate_hz = setup.survey.part(BeaconMeasure).waveform.sample_rate_hz
        needed = (self._link.longest_delay_s * rate_hz + _TAIL) / _GUARD
        scale = 2 ** max(math.ceil(math.log2(needed)), 0)
        self._chunk, self._guard = scale * _CHUNK, scale * _GUARD
        self._frequencies = fft.fftfreq(self._chunk + 2 * self._guard).astype(np.float32)

    def samples(self, start_s: float, count: int, listener: Listener) -> Array:
        rate_hz, state = listener.rate_hz, self._bench.state
        offset_hz = state[Slot.TX_FREQUENCY_HZ] * (1 + self._tx_error) - listener.true_frequency_hz
        if state[Slot.TX_RATE_HZ] != rate_hz or abs(offset_hz) > rate_hz / 5:
            return np.zeros(count, np.complex64)  # Only a beacon near our tuning is modelled.

        chunk, guard, size = self._chunk, self._guard, len(self._frequencies)
        rx_rate_hz, tx_rate_hz = listener.true_rate_hz, rate_hz * (1 + self._tx_error)
        starts_s = start_s + np.arange(-(-count // chunk)) * chunk / rx_rate_hz
        poses = self._bench.poses(np.append(starts_s + chunk / 2 / rate_hz, listener.middle_s))
        gains, delays_s = self._link.paths(poses[:-1], poses[-1])
        gains *= 10 ** ((TX_FULL_SCALE_DBM + state[Slot.TX_GAIN_DB]) / 20)
        gains *= np.exp(2j * np.pi * (offset_hz * starts_s % 1))[:, None]
        delays_s = delays_s[len(delays_s) // 2]

        # Where each chunk begins in the transmitter's stream: whole samples, and a fraction.
        position = (starts_s - delays_s[0]) * tx_rate_hz
        whole = np.floor(position).astype(np.int64)
        sent = self._bench.on_air(int(whole[0]) - guard, int(whole[-1] - whole[0]) + size)
        chunks = np.lib.stride_tricks.sliding_window_view(sent, size)[whole - whole[0]]
        on = chunks[:, guard:-guard] != 0
        response = gains.astype(np.complex64) @ self._delay((delays_s - delays_s[0]) * rate_hz)
        response *= listener.response(self._frequencies * rate_hz + offset_hz)
        spectra = fft.fft(chunks) * response * self._delay(whole - position)
        chunks = fft.ifft(spectra, overwrite_x=True)[:, guard:-guard]
        turning = np.exp(2j * np.pi * offset_hz / rx_rate_hz * np.arange(chunk))
        samples: Array = (chunks * turning.astype(np.complex64) * on).ravel()[:count]
        return samples

    def _delay(self, samples: Array) -> Array:
        """The frequency response of each delay, (len(samples), frequencies)."""
        angle = np.outer((-2 * np.pi * samples).astype(np.float32), self._frequencies)
        response = np.empty(angle.shape, np.complex64)
        response.real, response.imag = np.cos(angle), np.sin(angle)
        return response
