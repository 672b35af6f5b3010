"""Counts the rows that no map uses, by their reasons."""

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.positions.placing import lines_of
from radiosurvey.processing.sets.flags import LEFT_OUT, Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_REASONS = {
    Flag.UNREACHABLE: "A position that the track cannot have reached",
    Flag.NO_POSE: "No position",
    Flag.OFF_SURVEY: "Take-off, turns, transit and landing",
    Flag.FLOWN_TWICE: "Flown twice, or more than a point needs",
    Flag.OFF_YAW: "Wrong heading",
    Flag.NO_RTK: "No RTK fix",
    Flag.LOST: "Not recorded",
    Flag.CORRUPT: "Damaged samples",
    Flag.CLIPPED: "Clipped",
    Flag.TOO_FAINT: "Too faint for the converter",
    Flag.SATURATED: "Receiver saturated from outside the band",
    Flag.GAIN_TEST: "Linearity tests",
    Flag.JAMMED: "Too much interference",
    Flag.NO_SERVICE: "No cell, or another technology",
    Flag.NO_VALUE: "No value",
    Flag.FROZEN: "Repeated by a frozen modem",
    Flag.SLOW_REPLY: "Reply too slow to place",
}
_WITHOUT_LINES = {Flag.FLOWN_TWICE: "Standing still, after the first 10 s"}


def left_out(measurements: MeasurementSet, unheard: Array) -> dict[str, int]:
    """How many rows no map uses, each under its first reason. The rows `unheard` make holes."""
    lost = measurements.beacon_off
    counts, remaining = {"No beacon": int(lost.sum())}, measurements.flagged(LEFT_OUT) & ~lost
    remaining &= ~unheard
    for flag, reason in (_REASONS if lines_of(measurements) else _REASONS | _WITHOUT_LINES).items():
        counts[reason] = int((remaining & measurements.flagged(flag)).sum())
        remaining &= ~measurements.flagged(flag)
    return {reason: count for reason, count in counts.items() if count}
