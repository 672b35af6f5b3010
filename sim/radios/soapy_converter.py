"""From the air to the samples of a simulated SoapySDR radio."""

from functools import partial
from itertools import pairwise

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.radio.settings import radio_settings
from radiosurvey.acquisition.receivers.soapy.models import Model
from radiosurvey.sim.air.base import Listener
from radiosurvey.sim.air.kinds import air_of
from radiosurvey.sim.bench import Bench
from radiosurvey.sim.radios.channel import Burst
from radiosurvey.sim.radios.tuner import State, Tuner

# Round figures. Real radios are not calibrated, and differ.
_FULL_SCALE_DBM = {8: -50.0, 12: -37.0}  # By the converter's bits, at the model's default gain.
_NOISE_DBM_PER_HZ = -174.0 + 6.0
_CONVERTER_NOISE = 0.6  # On I and on Q, in counts.
_DC_OFFSET = -0.6 - 0.6j  # In counts, as in recordings of RTL-SDRs.
_HACKRF_DC_OFFSET = -2.0 - 4.0j
# This roll-off fits a real RTL-SDR's: 0.5 dB down at the edge of the usable share.
_FILTER_ORDER, _CORNER_PER_SHARE = 3, 0.71
_UNSETTLED_DB = -20.0


def full_scale_dbm(model: Model, gain_db: float) -> float:
    """The power at a simulated radio's port that reads 0 dBFS."""
    return _FULL_SCALE_DBM[model.bits] + model.gain_db - gain_db


class Converter:
    """A simulated tuner, filter and converter. For half of `settle_s` after a retune it is deaf."""

    def __init__(self, bench: Bench, tuner: Tuner, model: Model) -> None:
        self._bench, self._tuner, self._model, self._air = bench, tuner, model, air_of(bench)
        self._rng = np.random.default_rng([bench.setup.seed, 3])
        self._part = np.dtype(np.int8 if model.full_scale == 128 else np.int16)
        self._block_samples = radio_settings(bench.setup.survey).block_samples
        self.sample_bytes = 2 * self._part.itemsize

    def receive(self, first: int, count: int, block_first: int) -> Burst:
        """Simulate samples from the radio's own count `first` on, in its module's format.

        They are a piece of the block from `block_first`, which an overload hits whole, if at all.
        """
        tuner, model, counts = self._tuner, self._model, 2 ** (self._model.bits - 1)
        sinces = [round(tuner.device_s(s.since_s) * tuner.rate_hz) for s in tuner.states]
        edges = np.clip([first, *sinces[1:], first + count], first, first + count)
        middle_s = tuner.true_s(block_first + self._block_samples / 2)
        parts = [
            self._heard(start, end - start, state, since, middle_s)
            for (start, end), state, since in zip(
                pairwise(edges), tuner.states, sinces, strict=True
            )
            if end > start
        ]
        samples, noise_power = np.concatenate([part for part, _ in parts]), parts[-1][1]
        if self._bench.faulty("overload", tuner.true_s(block_first)):
            samples *= np.float32(10 ** (50 / 20))
        signal_power = samples.real**2 + samples.imag**2
        noise = self._rng.standard_normal(2 * count, np.float32).view(np.complex64)
        samples += noise * np.float32(np.sqrt(noise_power / 2))
        samples *= counts
        samples += np.complex64(_HACKRF_DC_OFFSET if "HackRF" in model.title else _DC_OFFSET)
        levels = np.rint(samples.view(np.float32)).clip(-counts, counts - 1)
        levels *= model.full_scale // counts
        return Burst(levels.astype(self._part).reshape(-1, 2), signal_power, noise_power)

    def _heard(
        self, first: int, count: int, state: State, since: int, middle_s: float
    ) -> tuple[Array, float]:
        """The signals and the noise power under one setting, with full scale as 1."""
        tuner, model = self._tuner, self._model
        start_s, scale_db = tuner.true_s(first), -full_scale_dbm(model, state.gain_db)
        response = partial(roll_off, model, tuner.rate_hz)
        listener = Listener(state.frequency_hz, tuner.rate_hz, tuner.pace - 1, response, middle_s)
        samples = self._air.samples(start_s, count, listener)
        samples *= np.float32(10 ** (scale_db / 20))
        unsettled = max(0, since + round(model.settle_s / 2 * tuner.rate_hz) - first)
        samples[:unsettled] *= np.float32(10 ** (_UNSETTLED_DB / 20))
        thermal = 10 ** ((_NOISE_DBM_PER_HZ + scale_db) / 10) * tuner.rate_hz
        return samples, thermal + 2 * (_CONVERTER_NOISE / 2 ** (model.bits - 1)) ** 2


def roll_off(model: Model, rate_hz: float, offsets_hz: Array) -> Array:
    """The amplitude gain of a radio's filter, at offsets from the centre."""
    corner_hz = _CORNER_PER_SHARE * model.usable_share * rate_hz
    gain: Array = (1 + (offsets_hz / corner_hz) ** (2 * _FILTER_ORDER)) ** -0.5
    return gain
