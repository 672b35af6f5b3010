"""Finds the beacon's frame timing, and the echoes that lie beyond the prefix.

The samples are folded over the frame period and correlated at every timing. A fading path does not
add up in a plain fold, so they are also folded with a few cosine weights, the *Doppler orders*:
order q turns q half-cycles in the block. That gives a power delay profile as long as the frame.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import (
    LINE_GROUP,
    Carrier,
    Reference,
    energy_for,
    energy_of,
    evidence,
    phasors,
    power_of,
    quantile,
    rotation,
)

# Evidence is in nats. The best timing of Gaussian noise has about 8, and 13 once in 100 blocks.
# Real interference has a longer tail.
DETECTION = 22.0
_FAR, _NEAR = 14.0, 6.0  # For an echo at any delay of the frame, and for one inside the window.
_DOPPLER_HZ = 100.0
_CLUSTER, _DIFFUSE = 4, 128  # Delays scored together, in steps of 1 / bandwidth.
_LEAST_FAR_SHARE = 0.01
_RIPPLE = 0.6
_UNEVEN_FLOOR = 1.25  # Weak bursts raise the noise at some delays more than at others.
_BACK_OFF = 8
_CAP = 4.0


class FarEchoes(NamedTuple):
    """The power outside the delay window, and its standard error, as shares of that inside."""

    share: float
    error: float


@dataclass(frozen=True)
class Timing:
    """The best frame timing in some samples. Delays are in samples, at their middle."""

    evidence: float
    start: int  # Where a frame begins, for the FFT window's purposes.
    strongest: float  # The strongest path's delay after `start`.
    share: float  # Of the samples' power, roughly, that is the beacon's.
    _profile: Array  # (2, delays) in units of the noise: order 0, and the sum of all orders.
    _excess: Array  # The same as energies, with the noise subtracted.
    _orders: int

    def placed_as(self, other: "Timing") -> Self:
        """The same profile, with another look's delay window."""
        return replace(self, start=other.start)

    def far_echoes(self, reference: Reference) -> FarEchoes:
        """Measure what arrives outside the window that the OFDM symbols can see."""
        step = reference.frame / reference.delay_count
        first = round((self.start + reference.window[0]) / step)
        width = round(len(reference.window) / step)
        profile = np.roll(self._profile, -first, axis=1)
        # A strong beacon's own sidelobes set the floor, and they are not level.
        own = (float(profile[1, :width].sum()) - width * self._orders) / len(reference.lines)
        ripple = np.float32(1 + _RIPPLE * min(max(own, 0), 1))
        outside, dimensions = _significant(profile[:, width:] / ripple, self._orders, _FAR)
        # An echo just too weak to be found is a large part of a weak beacon.
        unseen = 7 / max(self.evidence + 10, 1)
        if not dimensions:
            return FarEchoes(0.0, unseen)
        excess = np.roll(self._excess, -first, axis=1)
        inside = _significant(profile[:, :width], self._orders, _NEAR)[0]
        counted = np.concatenate([inside, outside], axis=1)
        energy = (excess * counted).sum(axis=0, dtype=float)
        energy /= max(energy[:width].sum(), 1e-30)
        if (share := float(energy[width:].sum())) < _LEAST_FAR_SHARE:
            return FarEchoes(0.0, unseen)
        far = max(float(profile[:, width:][outside].sum()) - dimensions, 1.0)
        noise = share * math.sqrt(2 * far + dimensions) / far
        # The symbols see a part of an echo at the window's edge, or one FFT length from it.
        lags = [np.arange(-3, 3), width + np.arange(-3, 3)]
        lags += [round(way * reference.fft_size / step) + np.arange(width) for way in (-1, 1)]
        doubtful = max(float(energy.take(np.concatenate(lags), mode="wrap").sum()), 0.0)
        return FarEchoes(share, math.hypot(noise, unseen, 0.08 * share, 0.3 * doubtful**0.5))


def doppler_orders(reference: Reference, count: int) -> int:
    """How many Doppler orders of `count` samples follow ordinary fading."""
    return min(max(4, round(2 * reference.cycles(_DOPPLER_HZ) * count)), 64)


def find_timing(samples: Array, reference: Reference, carrier: Carrier, reach: int = 1) -> Timing:
    """Find the frame timing in complex64 samples. `reach` multiplies the Doppler range."""
    orders = reach * doppler_orders(reference, len(samples))
    folded = _folded(samples, reference, carrier, orders)
    spectra, half = fft.fft(folded, overwrite_x=True), len(reference.lines) // 2
    lines = np.zeros((orders, reference.delay_count), np.complex64)
    np.multiply(spectra[:, -half:], reference.lines_conj[:half], out=lines[:, :half])
    np.multiply(spectra[:, :half], reference.lines_conj[half:], out=lines[:, half : 2 * half])
    cap(lines[:, : 2 * half], LINE_GROUP)
    power = power_of(fft.ifft(lines, norm="ortho", overwrite_x=True))

    groups = power.reshape(orders, -1, 64) @ np.full(64, 1 / 63.7, np.float32)
    floors = np.maximum(np.partition(groups, groups.shape[1] // 2)[:, groups.shape[1] // 2], 1e-30)
    weights = np.zeros((4, orders), np.float32)
    weights[0, 0], weights[1], weights[2, 0], weights[3] = 1 / floors[0], 1 / floors, 1, 1
    sums = weights @ power
    profile, excess = sums[:2], sums[2:]
    excess -= weights[2:] @ floors[:, None]

    nats, peak = _best_cluster(profile, orders)
    start, strongest, energy = _place_window(profile, excess, peak, orders, reference)
    whole = len(reference.lines) * len(samples) * float(np.vdot(samples, samples).real)
    share = energy * reference.frame**2 / max(whole, 1e-30)
    return Timing(nats, start % reference.frame, strongest, share, profile, excess, orders)


def cap(spectra: Array, width: int) -> None:
    """Turn down, in place, the narrow parts of spectra (rows, bins) that interference raises."""
    groups = spectra[:, : spectra.shape[1] // width * width].reshape(len(spectra), -1, width)
    levels = energy_of(groups).sum(axis=0)
    most = _CAP * quantile(levels)
    if len(loud := np.flatnonzero(levels > most)):
        groups[:, loud] *= np.sqrt(most / levels[loud])[:, None]


def _folded(samples: Array, reference: Reference, carrier: Carrier, orders: int) -> Array:
    """(orders, frame): the sum of the frames, with the carrier removed."""
    length, clock_error = reference.frame, reference.clock_error(carrier)
    cycles = reference.cycles(carrier.offset_hz)
    if abs(clock_error) * len(samples) > 1.5:
        samples, cycles = _on_beacons_clock(samples, clock_error), cycles * (1 - clock_error)
    turns = phasors(-cycles * length * np.arange(len(samples) // length + 1))
    folded = np.zeros((orders, length), np.complex64)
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


def _run_sums(profile: Array) -> list[tuple[Array, int, int]]:
    """Sums over short and long runs of delays: (sums (2, runs), run length, step between runs)."""
    pairs = profile[:, :-1] + profile[:, 1:]
    clusters = pairs[:, :-2] + pairs[:, 2:]
    step = _DIFFUSE // 4
    coarse = profile[:, : profile.shape[1] // step * step].reshape(2, -1, step)
    coarse = coarse @ np.ones(step, np.float32)
    pairs = coarse[:, :-1] + coarse[:, 1:]
    runs = [(clusters, _CLUSTER, 1), (pairs[:, :-2] + pairs[:, 2:], _DIFFUSE, step)]
    return [run for run in runs if run[0].size]


def _best_cluster(profile: Array, orders: int) -> tuple[float, int]:
    """The evidence for a beacon, and the delay of the strongest path where it is best."""
    wrapped = np.concatenate([profile, profile[:, :_DIFFUSE]], axis=1)
    best = []
    for sums, length, step in _run_sums(wrapped):
        for row, at in enumerate(sums.argmax(axis=1).tolist()):
            energy = float(sums[row, at]) / (1 if step == 1 else _UNEVEN_FLOOR)
            nats = evidence(energy, length * (orders if row else 1))
            best.append((nats, row, at * step, length))
    nats, row, first, length = max(best)
    return nats, (first + int(wrapped[row, first : first + length].argmax())) % profile.shape[1]


def _significant(profile: Array, orders: int, nats: float) -> tuple[Array, int]:
    """Mark (2, delays) the energy that counts, each delay once, and count its dimensions."""
    counted = np.zeros(profile.shape, bool)
    for sums, length, step in _run_sums(profile):
        for row, dimensions in enumerate((length, length * orders)):
            least = energy_for(nats, dimensions) * (1 if step == 1 else _UNEVEN_FLOOR)
            if sums[row].max() > least:
                firsts = np.flatnonzero(sums[row] > least) * step
                if step > 1:  # Only if there is more to it than the clusters that count already.
                    runs = firsts[:, None] + np.arange(length)
                    rest = np.where(counted.any(axis=0), dimensions / length, profile[row])
                    firsts = firsts[rest[runs].sum(axis=1) > energy_for(nats / 2, dimensions)]
                counted[row, firsts[:, None] + np.arange(length)] = True
    counted[0] &= ~counted[1]
    return counted, np.count_nonzero(counted[0]) + orders * np.count_nonzero(counted[1])


def _place_window(
    profile: Array, excess: Array, peak: int, orders: int, reference: Reference
) -> tuple[int, float, float]:
    """Place the prefix over as much of the echoes as it can cover, a little before the first.

    Returns its start, the strongest path's delay after that, and the energy that it covers.
    """
    step = reference.frame / reference.delay_count
    span = int(reference.prefix / step)
    delays = np.arange(peak - span - 1, peak + span + 2)
    near, energy = (values.take(delays, axis=1, mode="wrap") for values in (profile, excess))
    energy = np.maximum(np.where(near[1] > energy_for(9, orders), energy[1], energy[0]), 1e-30)
    before, top, after = np.sqrt(energy[span : span + 3]).tolist()
    between = after / (top + after) if after > before else -before / (top + before)
    is_echo = (near[0] > 12) | (near[1] > energy_for(11, orders))
    is_echo &= energy > 0.01 * top**2
    is_echo[span + 1] = True
    echoes = (energy * is_echo)[1:-1]
    total = np.concatenate([[0], np.cumsum(echoes, dtype=float)])
    covered = total[span + 1 :] - total[: span + 1]
    earliest = int(covered.argmax())
    inside = earliest + np.flatnonzero(echoes[earliest : earliest + span + 1])
    slack = reference.prefix - (inside[-1] - inside[0]) * step
    start = round((peak - span + inside[0]) * step - min(_BACK_OFF, slack / 2))
    return start, (peak + between) * step - start, float(covered[earliest])
