"""Tests whether a receiver is linear: a block at a lower gain must read lower by that step.

A strong signal outside the recorded band can saturate the converter, and the filters behind it
hide that. Less gain eases the saturation, so the test block then reads too high, or is too quiet.
"""

from collections.abc import Iterable

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.receivers.radio.probe import Probe, as_complex
from radiosurvey.acquisition.receivers.radio.schedule import Block

STEP_ERROR_DB = 2.0  # How far the radio's own gain step may be off, where it switches its LNA.
_LOUD_DBFS = -40.0  # Noise this strong is not the converter's own, and must follow the gain.
# What the check and the verdict say where no test is made.
UNTESTED = Finding(
    "linearity",
    "untested",
    None,
    "not tested: a strong signal outside the band could compress readings unseen",
)


def nonlinearity_db(power_dbfs: Array, noise_dbfs: Array) -> tuple[Array, Array]:
    """The compression and the distortion that tests show.

    Both arguments are (3, ...): the block before, the test block raised by its step, and the block
    after. A power is NaN where no beacon was heard.

    Compression is how much too low the normal gain reads: 0 in a linear receiver, and NaN if
    neither a beacon nor loud noise tells. Distortion is how much more than the step the noise
    falls: 0 or less in a linear receiver.
    """
    quieter, louder = np.minimum(*noise_dbfs[::2]), np.maximum(*noise_dbfs[::2])
    of_beacon = power_dbfs[1] - (power_dbfs[0] + power_dbfs[2]) / 2
    of_noise = np.where(quieter > _LOUD_DBFS, noise_dbfs[1] - louder, np.nan)
    return np.where(np.isnan(of_beacon), of_noise, of_beacon), quieter - noise_dbfs[1]


class Triples:
    """Picks each test block, with the normal blocks around it, out of a running stream."""

    def __init__(self) -> None:
        self._before: Block | None = None
        self._test: Block | None = None

    def add(self, block: Block) -> tuple[Block, Block, Block] | None:
        """Take the next block, and return (before, test, after) if it completes a test."""
        if block.samples is None:
            return None
        before, test = self._before, self._test
        self._before, self._test = (before, block) if block.is_test else (block, None)
        if not (before and test) or block.is_test:
            return None
        is_one_tuning = before.frequency_hz == test.frequency_hz == block.frequency_hz
        return (before, test, block) if is_one_tuning else None


def worst_error_db(triple: Iterable[Block], probe: Probe) -> float:
    """Probe a test's three blocks, and return the worse of its compression and distortion."""
    levels = [
        probe(as_complex(block.samples, block.step_db), block.frequency_hz)
        for block in triple
        if block.samples is not None
    ]
    power_dbfs, noise_dbfs, is_steady = np.transpose([level[:3] for level in levels])
    return float(np.fmax(*nonlinearity_db(np.where(is_steady, power_dbfs, np.nan), noise_dbfs)))
