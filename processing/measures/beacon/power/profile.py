"""A power delay profile as long as the frame: where the beacon is, and its far echoes."""

import math
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import Reference, energy_for, evidence

_FAR, _NEAR = 14.0, 6.0  # Nats, for an echo at any delay, and for one inside the window.
_CLUSTER, _DIFFUSE = 4, 128  # Delays scored together, in steps of 1 / bandwidth.
_COARSE = _DIFFUSE // 4
_UNEVEN_FLOOR = 1.25  # Weak bursts raise the noise at some delays more than at others.
_RIPPLE = 0.6  # A strong beacon's own sidelobes set the floor, and are this far from level.
_LEAST_FAR_SHARE = 0.01
_BACK_OFF = 8


class FarEchoes(NamedTuple):
    """The power outside the delay window, and its standard error, as shares of that inside."""

    share: float
    error: float


class _Runs(NamedTuple):
    """The energy in each run of neighbouring delays, in units of the noise."""

    sums: Array
    length: int
    step: int  # Between the first delays of two runs
    orders: int  # 1 for Doppler order 0 alone


class DelayProfile:
    """The correlation's power (Doppler orders, delays), at one delay for each 1 / bandwidth."""

    def __init__(self, power: Array, reference: Reference) -> None:
        self._power, self._reference = power, reference
        self._step = reference.frame / power.shape[1]  # In samples
        groups = power.reshape(len(power), -1, 64) @ np.full(64, 1 / 63.7, np.float32)
        groups.partition(groups.shape[1] // 2)
        self._floors = np.maximum(groups[:, groups.shape[1] // 2], 1e-30)
        # A steady path shows best in order 0, and a fading one in the sum of all.
        self._looks = {1: power[0] / self._floors[0]}
        if len(power) > 1:
            self._looks[len(power)] = (1 / self._floors) @ power
        self._runs = [run for look in self._looks.items() for run in _runs_of(*look)]

    def strongest(self) -> tuple[float, int]:
        """The evidence for a beacon in nats, and the strongest delay where it is best."""
        best = []
        for sums, length, step, orders in self._runs:
            at = int(sums.argmax())
            best.append((evidence(float(sums[at]), length * orders), orders, at * step, length))
        nats, orders, first, length = max(best)
        near = self._looks[orders].take(np.arange(first, first + length), mode="wrap")
        return nats, (first + int(near.argmax())) % self._power.shape[1]

    def window_around(self, peak: int) -> tuple[int, float, float]:
        """Place the prefix over as much of the echoes as it can cover, a little before the first.

        Returns its start and the peak's delay after that, in samples, and the energy under it.
        """
        step, prefix, orders = self._step, self._reference.prefix, len(self._power)
        span = int(prefix / step)
        power = self._power.take(np.arange(peak - span - 1, peak + span + 2), axis=1, mode="wrap")
        energy, is_echo = power[0] - self._floors[0], power[0] > 12 * self._floors[0]
        if orders > 1:
            fades = (1 / self._floors) @ power > energy_for(11, orders)
            energy[fades] = power[:, fades].sum(axis=0) - self._floors.sum()
            is_echo |= fades
        before, top, after = (max(e, 1e-30) ** 0.5 for e in energy[span : span + 3].tolist())
        between = after / (top + after) if after > before else -before / (top + before)
        is_echo &= energy > 0.01 * top**2
        is_echo[[0, span + 1, -1]], energy[span + 1] = (False, True, False), top**2

        delays = np.flatnonzero(is_echo)
        totals = np.cumsum(energy[delays], dtype=float)
        lasts = np.searchsorted(delays, delays + span, side="right") - 1
        covered = (totals[lasts] - totals + energy[delays]) * (delays <= span + 1)
        best = int(covered.argmax())
        first, last = int(delays[best]), int(delays[lasts[best]])
        start = round(
            (peak - span - 1 + first) * step - min(_BACK_OFF, (prefix - (last - first) * step) / 2)
        )
        return start, (peak + between) * step - start, float(covered[best])

    def far_echoes(self, start: int) -> FarEchoes:
        """Measure what arrives outside the delay window that begins at sample `start`."""
        reference, count, orders = self._reference, self._power.shape[1], len(self._power)
        first = round((start + reference.window[0]) / self._step) % count
        width = round(len(reference.window) / self._step)
        near = self._looks[orders].take(np.arange(first, first + width), mode="wrap")
        own = max(float(near.sum()) - width * orders, 0.0)
        ripple = 1 + _RIPPLE * min(own / len(reference.lines), 1)
        # An echo just too weak to be found is a large part of a weak beacon.
        unseen = 7 / max(own, 50)
        if not (outside := self._significant(first + width, count - width, _FAR, ripple)):
            return FarEchoes(0.0, unseen)
        energy, far, dimensions = np.zeros(count), 0.0, 0
        for look, delays in self._significant(first, width, _NEAR, 1.0) + outside:
            energy[delays] = self._power[:look, delays].sum(axis=0) - self._floors[:look].sum()
        for look, delays in outside:
            far, dimensions = (
                far + float(self._looks[look][delays].sum()),
                dimensions + look * len(delays),
            )
        energy = np.roll(energy, -first)
        energy /= max(energy[:width].sum(), 1e-30)
        if (share := float(energy[width:].sum())) < _LEAST_FAR_SHARE:
            return FarEchoes(0.0, unseen)
        far = max(far - dimensions, 1.0)
        noise = share * math.sqrt(2 * far + dimensions) / far
        # The symbols see a part of an echo at the window's edge, or one FFT length from it.
        lags = [np.arange(-3, 3), width + np.arange(-3, 3)]
        lags += [round(way * reference.fft_size / self._step) + np.arange(width) for way in (-1, 1)]
        doubtful = max(float(energy.take(np.concatenate(lags), mode="wrap").sum()), 0.0)
        return FarEchoes(share, math.hypot(noise, unseen, 0.06 * share, 0.3 * doubtful**0.5))

    def _significant(
        self, first: int, width: int, nats: float, floor: float
    ) -> list[tuple[int, Array]]:
        """The delays in a range that hold signal, each once, by how many orders they hold it in."""
        count, found = self._power.shape[1], list[tuple[int, Array]]()
        for sums, length, step, orders in sorted(self._runs, key=lambda run: run.length):
            firsts = np.flatnonzero(sums > floor * energy_for(nats, length * orders)) * step
            firsts = firsts[(firsts - first) % count <= width - length]
            if not len(firsts):
                continue
            runs = (firsts[:, None] + np.arange(length)) % count
            if step > 1 and found:  # Only if there is more to it than the clusters found already.
                rest = self._looks[orders].copy()
                rest[np.concatenate([delays for _, delays in found])] = orders
                runs = runs[rest[runs].sum(axis=1) > floor * energy_for(nats, length * orders)]
            found.append((orders, runs.ravel()))
        if not found:
            return []
        looks = np.zeros(count, int)
        for orders, delays in sorted(found, key=lambda pair: pair[0]):
            looks[delays] = orders
        return [(orders, np.flatnonzero(looks == orders)) for orders in self._looks]


def _runs_of(orders: int, look: Array) -> list[_Runs]:
    wrapped = np.concatenate([look, look[:_DIFFUSE]])
    pairs = wrapped[:-1] + wrapped[1:]
    clusters = pairs[: len(look)] + pairs[2 : len(look) + 2]
    coarse = wrapped.reshape(-1, _COARSE) @ np.full(_COARSE, 1 / _UNEVEN_FLOOR, np.float32)
    pairs = coarse[:-1] + coarse[1:]
    diffuse = pairs[:-3] + pairs[2:-1]
    return [_Runs(clusters, _CLUSTER, 1, orders), _Runs(diffuse, _DIFFUSE, _COARSE, orders)]
