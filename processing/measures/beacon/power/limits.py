"""The noise and the upper limit of a block that gives no reading."""

import numpy as np
from scipy import fft

from radiosurvey.processing.measures.beacon.power.conditioning import Conditioned
from radiosurvey.processing.measures.beacon.power.interference import LOUDEST
from radiosurvey.processing.measures.beacon.power.levelling import STRETCH, quiet_level
from radiosurvey.processing.measures.beacon.power.reference import Reference, energy_of, mean_power
from radiosurvey.processing.measures.beacon.power.repetition import Repetition

# The energy, in units of the noise, that is found even if echoes, fading and a jump divide it.
_LIMIT_ENERGY = 400.0
_FADING = 4.0  # A fading beacon repeats less than a steady one.


def noise_under_pilots(block: Conditioned, reference: Reference) -> float:
    """The noise that a steady beacon has to overcome, as a power in the whole sampled band."""
    size = reference.fft_size
    rows = block.levelled[: len(block.levelled) // size * size].reshape(-1, size)
    spectra, half = fft.fft(rows), len(reference.subcarriers) // 2
    energy = energy_of(spectra[:, -half:]).sum() + energy_of(spectra[:, 1 : half + 1]).sum()
    return float(energy) / (2 * half * rows.size) / block.levelled_gain**2


def upper_limit(block: Conditioned, noise: float, repeating: Repetition, at_carrier: bool) -> float:
    """The power above which the beacon would have shown.

    `at_carrier` says that its carrier is known, and that it was sought there. Otherwise it may be
    anywhere, and only the test for repetition has spoken. Whatever repeats may be the beacon.
    """
    share = max(_FADING * repeating.share, 0.0 if at_carrier else repeating.least_found)
    repeats = share * mean_power(block.levelled) / block.levelled_gain**2
    if share:
        kept = 1 - len(block.blanked) / len(block.samples)
        most = 2 * mean_power(block.samples) / kept
        repeats = most if share >= 1 else min(repeats, most)
    return max(_LIMIT_ENERGY * noise * _hidden_gain(block) / len(block.samples), repeats)


def _hidden_gain(block: Conditioned) -> float:
    """How far the beacon's mean power lies over that in the quiet parts, if it is loud with them.

    It is, when the receiver's gain has stepped.
    """
    levels = energy_of(
        block.samples[: len(block.samples) // STRETCH * STRETCH].reshape(-1, STRETCH)
    )
    levels = levels[levels > 0]
    return max(float(np.minimum(levels / quiet_level(levels), LOUDEST).mean()), 1.0)
