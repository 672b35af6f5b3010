"""When a number is withheld or needs a caution, and what the user can do about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from radiosurvey.estimation.propagation.intervals import Estimate
from radiosurvey.estimation.propagation.readings import Readings

_MIN_DISTANCE_RATIO = 1.5
_LOOSE_EXPONENT, _USELESS_EXPONENT = 1.0, 3.0  # Widths of its interval.

NO_TRANSMITTER = "The transmitter's position is not known; pass --transmitter LAT,LON,HEIGHT."
NO_FREQUENCY = "The frequency is not known; pass --frequency, in Hz."
NO_SLOPE = "It needs the path-loss exponent."
OWN_OFFSETS = (
    "The levels are not absolute, and each height and flight is fitted with an offset of its own, "
    "so no one value holds for all."
)
NO_PAIRS = (
    "Too few neighbouring readings were heard to measure the fast fading. Take more readings, "
    "nearer the transmitter or with more power."
)
_MAY_BE_STRONGER = "A larger area may show stronger shadowing."
ABOUT_A_BOWL = (
    "Without distances, it is measured about a smooth surface, which overstates it if the "
    "transmitter is in or near the area."
)


@dataclass(frozen=True)
class Lacking:
    """Why a set has no distances, and why no absolute path loss. Empty if it has them."""

    transmitter: str = ""
    absolute: str = ""


def too_sparse(step_m: float) -> str:
    """Say that the readings lie too far apart to tell shadowing from fast fading."""
    return (
        f"The readings are {step_m:.3g} m apart, and too few or too little alike to tell shadowing "
        "from fast fading; the scatter holds both. Take readings more often, or move more slowly."
    )


def judged_exponent(exponent: Estimate, parts: Sequence[Readings]) -> Estimate:
    """Withhold an exponent that rests on a narrow range of distances, or could be anything."""
    spans_m = [10 ** (np.quantile(p.distance_db[~p.below], [0.01, 0.99]) / 10) for p in parts]
    near_m, far_m = max(spans_m, key=lambda span_m: span_m[1] / span_m[0])
    span = f"{near_m:,.0f} to {far_m:,.0f} m"
    remedy = (
        "Measure both nearer to the transmitter and farther from it, ten times as far if you can."
    )
    if far_m / near_m < _MIN_DISTANCE_RATIO or exponent.value is None:
        note = f"The range of distances, {span}, is too narrow to give an exponent. {remedy}"
        return replace(exponent, value=None, note=note)
    if exponent.width > _USELESS_EXPONENT:
        note = (
            f"The range of distances, {span}, is too narrow beside the shadowing: any exponent "
            f"from {exponent.low:.1f} to {exponent.high:.1f} would fit. {remedy}"
        )
        return replace(exponent, value=None, note=note)
    if exponent.width > _LOOSE_EXPONENT:
        note = f"The exponent is loose: shadowing can tilt a line that spans only {span}. {remedy}"
        return replace(exponent, note=note)
    return exponent


def judged_shadowing(
    deviation: Estimate, distance: Estimate, extent_m: float, step_m: float
) -> tuple[Estimate, Estimate]:
    """Judge the shadowing's deviation and decorrelation distance, in an area of some diagonal."""
    if deviation.value is None:
        return Estimate(note=too_sparse(step_m)), Estimate(note=too_sparse(step_m))
    if distance.value is None or distance.high is None:
        note = f"No shadowing stands out from the fast fading; it is under {deviation.high:.2f} dB."
        return replace(deviation, low=0.0, note=note), Estimate(note=note)
    if distance.high <= extent_m:
        return deviation, distance
    area = f"The area, {extent_m:,.0f} m across, is too small"
    remedy = "Cover at least ten decorrelation distances each way."
    open_ended = f"{area} to rule out a far longer decorrelation distance, and stronger shadowing."
    deviation = replace(deviation, note=f"{open_ended} {remedy}")
    if distance.value <= extent_m / 2:
        return deviation, replace(distance, note=deviation.note)
    note = (
        f"{area} to give the decorrelation distance, which is over {distance.low:.3g} m. {remedy}"
    )
    return replace(deviation, note=_MAY_BE_STRONGER), Estimate(low=distance.low, note=note)


def judged_k_factor(ratio: Estimate, in_db: Estimate, step_m: float) -> tuple[Estimate, Estimate]:
    """Judge a K-factor, given as a ratio and in dB. Their infinite values are None."""
    low = ratio.low
    if low is not None and low < 3 and (ratio.high is None or ratio.high > 30 * (low + 1)):
        note = too_sparse(step_m)
        return replace(ratio, value=None, note=note), replace(in_db, value=None, note=note)
    if ratio.high is None:
        least_db = 40.0 if in_db.low is None else in_db.low
        note = f"No fast fading stands out from noise and shadowing: K is over {least_db:.0f} dB."
        return Estimate(low=10 ** (least_db / 10), note=note), Estimate(low=least_db, note=note)
    if ratio.value == 0:
        note = (
            "The fades are as deep as Rayleigh fading, or deeper: K is 0, which has no value in dB."
        )
        return replace(ratio, note=note), replace(in_db, note=note)
    return ratio, in_db
