"""Measures the noise in time and frequency, and sets aside what is jammed.

A *tile* is one symbol's band of about 50 subcarriers. Its noise is the part of it that no path
inside the delay window can explain. So a loud tile is never taken for jammed if it is the beacon.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import (
    Reference,
    energy_of,
    power_of,
    quantile,
)
from radiosurvey.processing.measures.beacon.power.symbols import Symbols

_JAMMED = 3.5  # Times the noise of a quiet tile ...
_HARMFUL = 4.0  # ... and times the beacon.
_JAMMED_AT_AN_END = 15.0  # Up to this, it may be a step in the receiver's gain.
LOUDEST = 10.0  # Where it is not seen, the beacon may be this many times as strong as elsewhere.
_MILD = 0.25  # Of the beacon.
_LEAST_CLEAN = 0.25  # Of a band's tiles. With fewer, the band is judged as a whole.


@dataclass(frozen=True)
class Tiles:
    """Which tiles are used, and their noise. Noise is the variance of one response."""

    clean: Array  # (symbols, bands) bool
    noise_of_each: Array  # (symbols, bands)
    noise: float  # The mean of the clean ones
    unevenness: float  # Their mean square over their squared mean
    floor: float  # The mean of the quiet ones
    repeating: float  # The part of the noise that repeats with the frame; 0 if not significant
    seen: Array  # (symbols,): the share of the beacon's power that is in clean tiles
    band_spread: float = 0.0  # The deviation of the beacon's power between bands, over its mean
    is_even: bool = True  # Whether the noise is the same in all tiles
    is_mild: bool = True  # Whether it is even, or all tiles are clean and far under the beacon

    def noise_by_symbol(self) -> Array:
        """(symbols,): the mean noise of each one's clean tiles, in units of `noise`."""
        if self.is_even:
            return np.ones(len(self.clean))
        sums = (self.noise_of_each * self.clean).sum(axis=1) / np.maximum(self.clean.sum(axis=1), 1)
        relative: Array = np.maximum(sums, self.floor) / self.noise
        return relative


class Bridged(NamedTuple):
    """Responses in which each jammed tile holds the mean of its band's clean ones."""

    responses: Array
    share: float  # Of the tiles that were bridged, in the bands that have any clean ones
    span: float  # The root of the sum of the squared lengths of the gaps, as a share of the time
    misfit: float  # The change of the whole power that the jammed tiles themselves show
    at_ends: float = 0.0  # The most by which gaps that reach an end may change it, as a share


def judge_tiles(symbols: Symbols, reference: Reference) -> Tiles:
    """Measure each tile's noise, and choose the tiles to measure the beacon in."""
    tiles = _tiles(symbols.responses, reference)
    beside = (tiles.reshape(-1, tiles.shape[2]) @ reference.beside_paths).reshape(len(tiles), -1)
    dimensions = reference.beside_paths.shape[1]
    noise = energy_of(beside.reshape(*tiles.shape[:2], dimensions)).astype(float) / dimensions
    level = quantile(noise[symbols.intact], 0.25)
    if noise.max() <= _JAMMED * level and symbols.intact.all():
        floor, everything = max(float(noise.sum()) / noise.size, 1e-30), np.ones(noise.shape, bool)
        repeating = _repeating(beside, floor, reference)
        return Tiles(everything, noise, floor, 1.0, floor, repeating, np.ones(len(noise)))

    intact = np.broadcast_to(symbols.intact[:, None], noise.shape)
    quiet = intact & (noise <= _JAMMED * level)
    floor = max(float(noise[quiet].mean()), 1e-30)
    excess = (energy_of(tiles) / tiles.shape[2] - noise) * quiet
    signal = max(float(excess.sum() / quiet.sum()), 0.0)
    # A burst's tiles are judged together. Keeping those that happen to look quiet would understate
    # their noise, and the rest of it would count as the beacon.
    across = np.median(noise, axis=1)
    is_wide = across > _JAMMED / 2 * level
    judged = np.where(is_wide[:, None] & (noise < 2 * across[:, None]), across[:, None], noise)
    jammed = ~intact | (judged > max(_JAMMED * level, _HARMFUL * signal))
    at_an_end = np.logical_and.accumulate(is_wide) | np.logical_and.accumulate(is_wide[::-1])[::-1]
    clean = ~jammed | (at_an_end[:, None] & intact & (judged < _JAMMED_AT_AN_END * level))
    # A band that is always noisy is still worth more than a guess, if the symbols average it out.
    is_bearable = noise.mean(axis=0) < len(noise) * signal
    is_lost = clean.sum(axis=0) < _LEAST_CLEAN * symbols.intact.sum()
    clean = np.where(is_lost, intact & is_bearable, clean)
    if not clean.any():
        clean = quiet
    mean = max(float(noise[clean].mean()), 1e-30)
    unevenness = float(np.mean(noise[clean] ** 2)) / mean**2
    by_band = excess.sum(axis=0) / np.maximum(quiet.sum(axis=0), 1)
    spread = float(by_band[quiet.any(axis=0)].std()) / max(signal, 1e-30)
    weights = (np.maximum(by_band, 0) + 0.2 * floor) * clean.any(axis=0)
    seen = clean @ weights / weights.sum()
    is_mild = bool(clean.all()) and mean < _MILD * signal
    beside = beside * np.repeat(quiet, dimensions, axis=1)
    repeating = _repeating(beside, floor, reference)
    return Tiles(
        clean, noise, mean, max(unevenness, 1.0), floor, repeating, seen, spread, False, is_mild
    )


def bridge(responses: Array, tiles: Tiles, turns: Array, reference: Reference) -> Bridged:
    """Fill the jammed tiles. `turns` (symbols,) undoes the carrier's remaining rotation."""
    clean, counts = tiles.clean, np.maximum(tiles.clean.sum(axis=0), 1)
    gaps = ~clean & clean.any(axis=0)
    mask = clean[:, reference.band_of]
    steady = turns @ (responses * mask) / counts[reference.band_of].astype(np.float32)
    guess = turns.conj()[:, None] * steady
    share = float(gaps.sum() / (len(gaps) * clean.any(axis=0).sum()))

    # Summing 2 n - 1 along a gap gives its squared length.
    since: Array = np.cumsum(gaps, axis=0)
    since -= np.maximum.accumulate(np.where(gaps, 0, since))
    squares = ((2 * since - 1) * gaps).sum(axis=0)
    ends = np.logical_and.accumulate(gaps), np.logical_and.accumulate(gaps[::-1])[::-1]
    for end in ends:  # A gap at an end counts twice, having only one neighbour.
        squares += 3 * end.sum(axis=0) ** 2
    span = float(np.sqrt(squares).mean()) / len(gaps)

    # Even a jammed tile says something about the beacon's amplitude in it.
    heard = gaps & (tiles.noise_of_each > 0)
    weights = heard / np.maximum(tiles.noise_of_each, 1e-30)
    seen = _tiles(responses * guess.conj(), reference).sum(axis=2)
    energy = _tiles(power_of(steady)[None], reference).sum(axis=2)
    own_noise = reference.beside_paths.shape[0] * tiles.noise / counts

    def gain_in(part: Array) -> tuple[float, float]:
        """The beacon's amplitude in some tiles over the guess, and its standard error."""
        weighed = weights * part
        if (expected := float((weighed * (energy - own_noise)).sum())) <= 0:
            return 1.0, math.inf
        error = math.sqrt(float((weighed * energy).sum()) / 2) / expected
        return abs(complex((weighed * seen).sum())) / expected, error

    gain, error = gain_in(gaps)
    misfit, at_ends = share * max(abs(gain - 1) - 2.5 * error, 0.0) * (gain + 1), 0.0
    for end in ends:
        if (jammed := end & heard).any():  # What was not recorded is no part of the block.
            gain, error = gain_in(jammed)
            least, most = max(gain - 3 * error, 0.0) ** 2, min((gain + 3 * error) ** 2, LOUDEST)
            at_ends += float(jammed.mean()) * max(most - 1, 1 - least)
    return Bridged(np.where(mask, responses, guess), share, span, misfit, at_ends)


def _tiles(values: Array, reference: Reference) -> Array:
    """Values (symbols, subcarriers) as (symbols, bands, width), less any that are left over."""
    width = reference.beside_paths.shape[0]
    sides = values.reshape(len(values), 2, -1)[:, :, : reference.bands_a_side * width]
    return sides.reshape(len(values), -1, width)


def _repeating(beside: Array, noise: float, reference: Reference) -> float:
    lag = len(reference.pilots_conj)
    if not (count := beside[lag:].size):
        return 0.0
    power = abs(complex(np.vdot(beside[:-lag], beside[lag:]))) / count
    return power if power > 3 * noise / math.sqrt(count) else 0.0
