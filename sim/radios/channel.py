"""From the samples on the air to the samples that leave the receiver's converter."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.radio.settings import radio_settings
from radiosurvey.sim.air.base import Listener
from radiosurvey.sim.air.kinds import air_of
from radiosurvey.sim.bench import Bench
from radiosurvey.sim.radios.tuner import State, Tuner

# Round figures for a B205mini. A real one is not calibrated.
RX_FULL_SCALE_DBM = 3.0  # At no gain.
_NOISE_DBM_PER_HZ = -174.0 + 12.0
_CONVERTER_NOISE_DBFS = -68.0
_IMPULSES_PER_S, _IMPULSE_SAMPLES, _IMPULSE_DB = 1500, 20, 30.0
_DC_OFFSET = 4e-4 - 3e-4j
_IMAGE, _LO_LEAKAGE = 0.03, 0.005
_SETTLING_SAMPLES = 150.0
_BLOCKER_DBM, _IN_BAND_SHARE = -34.0, 0.1


@dataclass(frozen=True)
class Burst:
    """Received samples, with the true signal and noise power in them."""

    samples: Array  # (N, 2) int16
    signal_power: Array  # (N,): without the noise, with full scale as 1
    noise_power: float


class Channel:
    """One receiver's view of the world."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._air = air_of(bench)
        self._rng = np.random.default_rng([bench.setup.seed, 3])
        self._rx_error = bench.setup.clock_error("receiver")
        self._block_samples = radio_settings(bench.setup.survey).block_samples

    def receive(self, start_s: float, count: int, tuner: Tuner, state: State) -> Burst:
        """Simulate `count` samples from a time on: signals, noise, impairments and 12-bit ADC."""
        rate_hz, gain_db = tuner.rate_hz, state.gain_db
        middle_s = start_s + (count - min(count, self._block_samples) / 2) / rate_hz
        response = partial(droop, rate_hz, tuner.decimation)
        listener = Listener(state.frequency_hz, rate_hz, self._rx_error, response, middle_s)
        samples = self._air.samples(start_s, count, listener)
        scale_db = gain_db - RX_FULL_SCALE_DBM + 50 * self._bench.faulty("overload", start_s)
        phase = np.exp(2j * np.pi * self._rng.uniform())  # Each burst starts at a new one.
        samples *= np.complex64(10 ** (scale_db / 20) * phase)
        signal_power = samples.real**2 + samples.imag**2
        if abs(tuner.lo_offset_hz) < rate_hz / 2:  # Its leakage and the IQ image are in the band.
            lo = np.exp(2j * np.pi * tuner.lo_offset_hz / rate_hz * np.arange(count))
            samples += _IMAGE * samples.conj() * lo**2 + _LO_LEAKAGE * lo

        noise_dbfs = _NOISE_DBM_PER_HZ + 10 * np.log10(rate_hz) + gain_db - RX_FULL_SCALE_DBM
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
        return Burst((levels.astype(np.int16) * 16).reshape(-1, 2), signal_power, noise_power)

    def _saturate(self, samples: Array, start_s: float, tuner: Tuner, gain_db: float) -> None:
        """A blocker clips the converter, and the filters remove it. Weak signals lose the share of
        time that it spends clipped, and part of a wide blocker's distortion falls into the band.
        """
        amplitude = 10 ** ((_BLOCKER_DBM + gain_db - RX_FULL_SCALE_DBM) / 20)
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


def droop(rate_hz: float, decimation: int, offsets_hz: Array) -> Array:
    """The loss of the CIC filter, which does what two half-band filters cannot."""
    cic = decimation // math.gcd(decimation, 4)
    fraction = offsets_hz / rate_hz / decimation
    gain: Array = (np.sinc(cic * fraction) / np.sinc(fraction)) ** 4
    return gain
