"""From the samples on the air to the samples that leave the receiver's converter."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.sim.bench import Bench, Slot
from radiosurvey.sim.radios.tuner import Tuner
from radiosurvey.sim.world.beacon import World

# Round figures for a B205mini. A real one is not calibrated.
_TX_FULL_SCALE_DBM = -72.0  # At no gain.
_RX_FULL_SCALE_DBM = 3.0  # At no gain.
_NOISE_DBM_PER_HZ = -174.0 + 12.0
_CONVERTER_NOISE_DBFS = -68.0
_IMPULSES_PER_S, _IMPULSE_SAMPLES, _IMPULSE_DB = 1500, 20, 30.0
_DC_OFFSET = 4e-4 - 3e-4j
_IMAGE, _LO_LEAKAGE = 0.03, 0.005
_SETTLING_SAMPLES = 150.0
_BLOCKER_DBM, _IN_BAND_SHARE = -34.0, 0.1

# The channel is held still for a chunk, and applied to it by FFT with a guard on each side.
_CHUNK, _GUARD = 1792, 128
_FFT = _CHUNK + 2 * _GUARD


def link_gain_db(tx_gain_db: float, rx_gain_db: float) -> float:
    """From dBFS sent to dBFS received, without the path."""
    return _TX_FULL_SCALE_DBM + tx_gain_db + rx_gain_db - _RX_FULL_SCALE_DBM


@dataclass(frozen=True)
class Burst:
    """Received samples, with the true signal and noise power in them."""

    samples: Array  # (N, 2) int16
    beacon_power: Array  # (N,): of the beacon alone, with full scale as 1; 0 while it is silent
    noise_power: float


class Channel:
    """One receiver's view of the world."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._world = World(bench.setup.survey, bench.setup.seed)
        self._rng = np.random.default_rng([bench.setup.seed, 3])
        self._tx_error = bench.setup.clock_error("beacon")
        self._rx_error = bench.setup.clock_error("receiver")
        self._frequencies = fft.fftfreq(_FFT).astype(np.float32)

    def receive(self, start_s: float, count: int, tuner: Tuner, gain_db: float) -> Burst:
        """Simulate `count` samples from a time on: beacon, noise, impairments and 12-bit ADC."""
        rate_hz = tuner.rate_hz
        samples, on = self._beacon(start_s, count, tuner, gain_db)
        beacon_power = (samples.real**2 + samples.imag**2) * on
        if abs(tuner.lo_offset_hz) < rate_hz / 2:  # Its leakage and the IQ image are in the band.
            lo = np.exp(2j * np.pi * tuner.lo_offset_hz / rate_hz * np.arange(count))
            samples += _IMAGE * samples.conj() * lo**2 + _LO_LEAKAGE * lo

        noise_dbfs = _NOISE_DBM_PER_HZ + 10 * np.log10(rate_hz) + gain_db - _RX_FULL_SCALE_DBM
        noise_power = float(10 ** (noise_dbfs / 10) + 10 ** (_CONVERTER_NOISE_DBFS / 10))
        noise = self._rng.standard_normal(2 * count, np.float32).view(np.complex64)
        noise *= np.float32(np.sqrt(noise_power / 2))
        if self._bench.track(np.array([start_s]))[1]:
            starts = self._rng.integers(count, size=round(_IMPULSES_PER_S * count / rate_hz))
            hit = (starts[:, None] + np.arange(_IMPULSE_SAMPLES)).ravel() % count
            noise[hit] *= 10 ** (_IMPULSE_DB / 20)
        samples += noise
        self._saturate(samples, start_s, tuner, gain_db)
        samples += np.complex64(_DC_OFFSET)
        settling = np.arange(min(count, 10 * int(_SETTLING_SAMPLES)))
        samples[: len(settling)] *= 1 - np.exp(-settling / _SETTLING_SAMPLES)

        levels = np.rint(samples.view(np.float32) * 2048).clip(-2048, 2047)  # 12 bits
        return Burst((levels.astype(np.int16) * 16).reshape(-1, 2), beacon_power, noise_power)

    def _saturate(self, samples: Array, start_s: float, tuner: Tuner, gain_db: float) -> None:
        """A blocker clips the converter, and the filters remove it. Weak signals lose the share of
        time that it spends clipped, and part of a wide blocker's distortion falls into the band.
        """
        amplitude = 10 ** ((_BLOCKER_DBM + gain_db - _RX_FULL_SCALE_DBM) / 20)
        if self._bench.faulty("blocker", start_s):
            samples *= 2 / math.pi * math.asin(min(1 / amplitude, 1))
        if self._bench.faulty("wide_blocker", start_s):
            passed = math.erf(1 / amplitude)
            tails = amplitude / math.sqrt(math.pi) * math.exp(-1 / amplitude**2)
            distortion = (amplitude**2 / 2 * passed + 1) * (1 - passed) - tails  # On I, and on Q.
            deviation = math.sqrt(max(distortion, 0) * _IN_BAND_SHARE / tuner.decimation)
            samples *= passed
            noise = self._rng.standard_normal(2 * len(samples), np.float32).view(np.complex64)
            samples += np.float32(deviation) * noise

    def _beacon(
        self, start_s: float, count: int, tuner: Tuner, gain_db: float
    ) -> tuple[Array, Array]:
        """The beacon's samples, and in which of them it was transmitting."""
        rate_hz, frequency_hz = tuner.rate_hz, tuner.frequency_hz
        gain_db += 50 * self._bench.faulty("overload", start_s)
        state = self._bench.state
        offset_hz = state[Slot.TX_FREQUENCY_HZ] * (1 + self._tx_error)
        offset_hz -= frequency_hz * (1 + self._rx_error)
        if state[Slot.TX_RATE_HZ] != rate_hz or abs(offset_hz) > rate_hz / 5:
            # Only a beacon near our tuning is modelled.
            return np.zeros(count, np.complex64), np.zeros(count, bool)

        rx_rate_hz, tx_rate_hz = rate_hz * (1 + self._rx_error), rate_hz * (1 + self._tx_error)
        starts_s = start_s + np.arange(-(-count // _CHUNK)) * _CHUNK / rx_rate_hz
        gains, delays_s = self._world.paths(self._bench.track(starts_s + _CHUNK / 2 / rate_hz)[0])
        gains *= 10 ** (link_gain_db(state[Slot.TX_GAIN_DB], gain_db) / 20)
        # Each burst starts at a new phase.
        gains *= np.exp(2j * np.pi * (offset_hz * starts_s % 1 + self._rng.uniform()))[:, None]
        delays_s = delays_s[len(delays_s) // 2]

        # Where each chunk begins in the transmitter's stream: whole samples, and a fraction.
        position = (starts_s - delays_s[0]) * tx_rate_hz
        whole = np.floor(position).astype(np.int64)
        sent = self._bench.on_air(int(whole[0]) - _GUARD, int(whole[-1] - whole[0]) + _FFT)
        chunks = np.lib.stride_tricks.sliding_window_view(sent, _FFT)[whole - whole[0]]
        response = gains.astype(np.complex64) @ self._delay((delays_s - delays_s[0]) * rate_hz)
        response *= self._droop(tuner.decimation)
        spectra = fft.fft(chunks) * response * self._delay(whole - position)
        chunks = fft.ifft(spectra, overwrite_x=True)[:, _GUARD:-_GUARD]
        turning = np.exp(2j * np.pi * offset_hz / rx_rate_hz * np.arange(_CHUNK))
        on = sent[_GUARD : _GUARD + count].real != 0
        return (chunks * turning.astype(np.complex64)).ravel()[:count], np.resize(on, count)

    def _droop(self, decimation: int) -> Array:
        """The loss of the CIC filter, which does what two half-band filters cannot."""
        cic = decimation // math.gcd(decimation, 4)
        fraction = self._frequencies / decimation
        droop: Array = (np.sinc(cic * fraction) / np.sinc(fraction)) ** 4
        return droop

    def _delay(self, samples: Array) -> Array:
        """The frequency response of each delay, (len(samples), _FFT)."""
        angle = np.outer((-2 * np.pi * samples).astype(np.float32), self._frequencies)
        response = np.empty(angle.shape, np.complex64)
        response.real, response.imag = np.cos(angle), np.sin(angle)
        return response
