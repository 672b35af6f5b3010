"""The simulated receiver's record of what it was given."""

import json
import math

import numpy as np

from radiosurvey.acquisition.beacon.settings import BeaconMeasure
from radiosurvey.acquisition.receivers.radio.settings import radio_settings
from radiosurvey.sim.air.beacon import transmit_power_dbm
from radiosurvey.sim.bench import TRUTH, Bench, Slot
from radiosurvey.sim.radios.channel import Burst
from radiosurvey.sim.radios.tuner import Tuner
from radiosurvey.sim.world.link import link_in
from radiosurvey.sim.world.site import site_of

_SHARES = (np.arange(5) - 2) / 5  # Of a block's length, from its middle.
_SILENCE = 1e-30


class TruthLog:
    """Logs what was true of each block. The instrument never reads it."""

    def __init__(self, bench: Bench) -> None:
        setup, measure = bench.setup, bench.setup.survey.measure
        self._bench, self._field, self._link = bench, site_of(setup.survey).field, None
        if isinstance(measure, BeaconMeasure):
            self._link = link_in(setup.survey, setup.scene, setup.seed)
            self._at_no_gain_dbm = transmit_power_dbm(measure) - (measure.beacon.gain_db or 0.0)

    def add(self, tick: int, start_s: float, tuner: Tuner, burst: Burst) -> None:
        """Log the block that a burst holds after its lead-in. `tick` is the burst's stamp."""
        count = min(radio_settings(self._bench.setup.survey).block_samples, len(burst.samples))
        lead_in = len(burst.samples) - count
        middle_s = start_s + (lead_in + count / 2) / tuner.rate_hz
        poses = self._bench.poses(middle_s + _SHARES * count / tuner.rate_hz)
        middle = poses[len(poses) // 2]
        roll_deg, pitch_deg, yaw_deg = np.degrees(middle[3:]).tolist()
        powers = burst.signal_power[lead_in:]
        power = float(powers.sum() / max(np.count_nonzero(powers), 1))  # While it transmits.
        row: dict[str, float | None] = {
            "simulated_s": middle_s,
            "tick": tick + lead_in,
            **self._field.place(middle),
            "roll_deg": roll_deg,
            "pitch_deg": pitch_deg,
            "yaw_deg": yaw_deg % 360,
            "power_dbfs": 10 * math.log10(max(power, _SILENCE)),
            "noise_dbfs": 10 * math.log10(burst.noise_power),
        }
        if self._link:
            of_link = self._link.truth(poses)
            sent_dbm = self._at_no_gain_dbm + float(self._bench.state[Slot.TX_GAIN_DB])
            port_dbm = sent_dbm + of_link.pop("link_gain_db")
            row |= {"power_dbm": port_dbm if power else None, **of_link}
        with (self._bench.folder / TRUTH).open("a") as file:
            file.write(json.dumps(row) + "\n")
