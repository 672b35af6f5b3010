"""Chooses the tunings that cover some channels, and the tunings in which each is measured."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array

# As shares of the sample rate.
_DC_GUARD = 0.01  # Between DC and a channel beside it.
_CENTRE_GUARD = 0.004  # Between DC and the centre of a channel that must lie across it.
_SLACK = 0.001  # A radio may tune this far from where it was asked to.
_CANDIDATES = 1001


class Span(NamedTuple):
    """A range of frequencies."""

    low_hz: float
    high_hz: float


class Piece(NamedTuple):
    """A channel, or a part of one, as it is measured in one tuning."""

    channel: int  # Its place in the list.
    tuning_hz: float
    low_hz: float
    high_hz: float


def plan_tunings(spans: Sequence[Span], rate_hz: float, usable_share: float) -> tuple[float, ...]:
    """Return few centre frequencies, in rising order, whose usable bands cover all spans.

    A span lies beside DC if it is narrow enough, and off the mirror images of the others where
    that costs no tuning. One that is wider than a tuning is split evenly.
    """
    reach_hz = usable_share * rate_hz / 2
    widest_hz = 2 * (reach_hz - 2 * _CENTRE_GUARD * rate_hz)
    edges = (np.linspace(low, high, math.ceil((high - low) / widest_hz) + 1) for low, high in spans)
    left = np.array(sorted(part for at in edges for part in pairwise(at)))
    tunings_hz = []
    while len(left):
        centres_hz = np.linspace(left[0, 1] - reach_hz, left[0, 0] + reach_hz, _CANDIDATES).round()
        near = left[: np.searchsorted(left[:, 0], centres_hz[-1] + reach_hz)]
        low, high = (near.T[:, None] - centres_hz[:, None]) / rate_hz  # (centres, spans)
        room = _room(low, high, usable_share)
        fits = room >= 0
        # A span overlaps another's mirror image if two of their frequencies add up to DC.
        mirrored = (low[:, :, None] + low[:, None] < 0) & (high[:, :, None] + high[:, None] > 0)
        images = (mirrored & fits[:, :, None] & ~np.eye(len(near), dtype=bool)).sum(axis=(1, 2))
        least_room = np.where(fits, room, np.inf).min(axis=1)
        best = np.lexsort((least_room.round(9), -images, fits.sum(axis=1), fits[:, 0]))[-1]
        tunings_hz.append(float(centres_hz[best]))
        left = np.delete(left, [0, *np.flatnonzero(fits[best])], axis=0)
    return tuple(sorted(tunings_hz))


def pieces_of(
    channel: int, span: Span, tunings_hz: Sequence[float], rate_hz: float, usable_share: float
) -> list[Piece]:
    """Return the pieces in which some tunings measure a span; none unless they cover all of it."""
    centres_hz, reach_hz = np.array(tunings_hz), (usable_share / 2 + _SLACK) * rate_hz
    low, high = (np.array(span)[:, None] - centres_hz) / rate_hz
    if (holds := np.maximum(-low, high) * rate_hz <= reach_hz).any():
        best = int(np.where(holds, _room(low, high, usable_share), -np.inf).argmax())
        return [Piece(channel, tunings_hz[best], *span)]
    pieces, at_hz = [], span.low_hz
    while at_hz < span.high_hz:
        centre_hz = float(centres_hz[centres_hz - reach_hz <= at_hz].max(initial=-np.inf))
        if (end_hz := min(centre_hz + reach_hz, span.high_hz)) <= at_hz:
            return []
        pieces.append(Piece(channel, centre_hz, at_hz, end_hz))
        at_hz = end_hz
    return pieces


def _room(low: Array, high: Array, usable_share: float) -> Array:
    """How far spans lie from DC or the filter's edge, beyond their guards; negative if too near."""
    is_narrow = high - low <= usable_share / 2 - 2 * _DC_GUARD
    beside, off_centre = np.maximum(low, -high) - _DC_GUARD, np.abs(low + high) / 2 - _CENTRE_GUARD
    to_edge = usable_share / 2 - np.maximum(-low, high)
    room: Array = np.minimum(to_edge, np.where(is_narrow, beside, off_centre))
    return room
