"""The simulated receiver's record of what it was given."""

import json

import numpy as np

from radiosurvey.acquisition.receivers.radio.settings import radio_settings
from radiosurvey.sim.bench import TRUTH, Bench
from radiosurvey.sim.radios.channel import Burst
from radiosurvey.sim.radios.tuner import Tuner
from radiosurvey.sim.world.site import site_of


class TruthLog:
    """Logs each block's true position and power. The instrument never reads it."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._field = bench, site_of(bench.setup.survey).field

    def add(self, tick: int, start_s: float, tuner: Tuner, burst: Burst) -> None:
        """Log the block that a burst holds after its lead-in. `tick` is the burst's stamp."""
        count = min(radio_settings(self._bench.setup.survey).block_samples, len(burst.samples))
        lead_in = len(burst.samples) - count
        middle_s = start_s + (lead_in + count / 2) / tuner.rate_hz
        east, north, up = self._bench.track(np.array([middle_s]))[0][0]
        powers = burst.signal_power[lead_in:]
        power = float(powers.sum() / max(np.count_nonzero(powers), 1))  # While it transmits.
        row = [tick + lead_in, *self._field.wgs84(east, north), up, power, burst.noise_power]
        with (self._bench.folder / TRUTH).open("a") as file:
            file.write(json.dumps(row) + "\n")
