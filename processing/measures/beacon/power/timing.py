"""Finds the beacon's frame timing.

The samples are folded over the frame period and correlated at every timing. A fading path does not
add up in a plain fold, so they are also folded with a few cosine weights, the *Doppler orders*:
order q turns q half-cycles in the block. That gives a power delay profile as long as the frame.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.profile import DelayProfile
from radiosurvey.processing.measures.beacon.power.reference import (
    LINE_GROUP,
    Carrier,
    Reference,
    energy_of,
    phasors,
    power_of,
    quantile,
    rotation,
)

# Evidence is in nats. The best timing of Gaussian noise has about 8, and 13 once in 100 blocks.
# Real interference has a longer tail.
DETECTION = 22.0
_DOPPLER_HZ = 100.0
_CAP = 4.0


@dataclass(frozen=True)
class Timing:
    """The best frame timing in some samples. Delays are in samples, at their middle."""

    evidence: float
    start: int  # Where a frame begins, for the FFT window's purposes.
    strongest: float  # The strongest path's delay after `start`.
    share: float  # Of the samples' power, roughly, that is the beacon's.
    profile: DelayProfile


def doppler_orders(reference: Reference, count: int) -> int:
    """How many Doppler orders of `count` samples follow ordinary fading."""
    return min(max(4, round(2 * reference.cycles(_DOPPLER_HZ) * count)), 64)


def find_timing(samples: Array, reference: Reference, carrier: Carrier, orders: int = 0) -> Timing:
    """Find the frame timing in complex64 samples; by default, with `doppler_orders`."""
    orders = orders or doppler_orders(reference, len(samples))
    folded = fold(samples, reference, carrier, orders)
    lines = _matched(folded, reference)
    cap(lines[:, : len(reference.lines)], LINE_GROUP)
    profile = DelayProfile(power_of(fft.ifft(lines, norm="ortho", overwrite_x=True)), reference)
    nats, peak = profile.strongest()
    start, strongest, energy = profile.window_around(peak)
    whole = len(reference.lines) * len(samples) * float(np.vdot(samples, samples).real)
    share = energy * reference.frame**2 / max(whole, 1e-30)
    return Timing(nats, start % reference.frame, strongest, share, profile)


def strongest_path(samples: Array, reference: Reference, carrier: Carrier) -> int:
    """Where a frame begins on a strong beacon's strongest path, from the middle frame alone."""
    first, length = (len(samples) - reference.frame) // 2, reference.frame
    frame = samples[first : first + length] * rotation(-reference.cycles(carrier.offset_hz), length)
    profile = np.abs(fft.ifft(_matched(frame[None], reference), overwrite_x=True))
    return first + int(np.rint(profile.argmax() * length / reference.delay_count))


def _matched(frames: Array, reference: Reference) -> Array:
    """Correlate frames (N, frame) with the beacon's, overwriting them, and return the spectra."""
    spectra, half = fft.fft(frames, overwrite_x=True), len(reference.lines) // 2
    lines = np.zeros((len(frames), reference.delay_count), np.complex64)
    np.multiply(spectra[:, -half:], reference.lines_conj[:half], out=lines[:, :half])
    np.multiply(spectra[:, :half], reference.lines_conj[half:], out=lines[:, half : 2 * half])
    return lines


def cap(spectra: Array, width: int) -> None:
    """Turn down, in place, the narrow parts of spectra (rows, bins) that interference raises."""
    groups = spectra[:, : spectra.shape[1] // width * width].reshape(len(spectra), -1, width)
    levels = energy_of(groups).sum(axis=0)
    most = _CAP * quantile(levels)
    if len(loud := np.flatnonzero(levels > most)):
        groups[:, loud] *= np.sqrt(most / levels[loud])[:, None]


def fold(samples: Array, reference: Reference, carrier: Carrier, orders: int) -> Array:
    """(orders, frame): the sum of the frames, with the carrier removed."""
    length, clock_error = reference.frame, reference.clock_error(carrier)
    cycles = reference.cycles(carrier.offset_hz)
    if abs(clock_error) * len(samples) > 1.5:
        samples, cycles = _on_beacons_clock(samples, clock_error), cycles * (1 - clock_error)
    turns = phasors(-cycles * length * np.arange(len(samples) // length + 1))
    folded = np.empty((orders, length), np.complex64)
    folded[:, len(samples) :] = 0
    for first, end, weights in _fold_weights(length, len(samples), orders):
        frames, size = weights.shape[1], samples.itemsize
        parts = np.ndarray(
            (frames, end - first), samples.dtype, samples, first * size, (length * size, size)
        )
        np.matmul(weights * turns[:frames], parts, out=folded[:, first:end])
    folded *= rotation(-cycles, length)
    return folded


@lru_cache(maxsize=8)
def _fold_weights(length: int, count: int, orders: int) -> list[tuple[int, int, Array]]:
    """Parts of the frame, each with its weights (orders, the frames that hold that part)."""
    cuts = [0]
    for end in sorted({count % length, min(count, length)} - {0}):
        parts = math.ceil((end - cuts[-1]) * 3 * orders / count)
        cuts += np.linspace(cuts[-1], end, parts + 1).astype(int).tolist()[1:]
    plan = []
    for first, end in pairwise(cuts):
        times = (np.arange(first, count, length) + (end - first) / 2) / count
        weights = np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(orders), times))
        weights[0] = 1
        plan.append((first, end, weights.astype(np.float32)))
    return plan


def _on_beacons_clock(samples: Array, clock_error: float) -> Array:
    """Repeat or drop single samples, so that the frames stay aligned with the middle one."""
    count, most = len(samples), round(abs(clock_error) * len(samples) / 2)
    edges = (count / 2 + (np.arange(-most, most + 2) - 0.5) / abs(clock_error)).astype(int)
    aligned = np.zeros_like(samples)
    for steps, (first, end) in enumerate(pairwise(edges.tolist()), -most):
        shift = -steps if clock_error > 0 else steps
        first, end = max(first, -shift, 0), max(min(end, count - shift, count), 0)
        if first < end:
            aligned[first:end] = samples[first + shift : end + shift]
    return aligned
