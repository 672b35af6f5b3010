"""A block's mean delay and delay spread, or the upper limit of a spread that cannot be measured."""

import math
from typing import NamedTuple

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.channel.far import far_moments, frame_profile
from radiosurvey.processing.measures.beacon.channel.kernels import RANGE, kernels_for
from radiosurvey.processing.measures.beacon.channel.mending import has_outliers, mended
from radiosurvey.processing.measures.beacon.channel.moments import STEADY_SHARE, Moments, moments_of
from radiosurvey.processing.measures.beacon.channel.paths import (
    Profile,
    doppler_rows,
    fit_paths,
    profile_of,
    symbol_gain,
    windowed_power,
)
from radiosurvey.processing.measures.beacon.power.block import Reading
from radiosurvey.processing.measures.beacon.power.reference import DELAY_MARGIN, Reference
from radiosurvey.processing.measures.beacon.power.stretch import Sounding
from radiosurvey.processing.measures.beacon.power.timing import doppler_orders
from radiosurvey.processing.sets.flags import Flag

_MAX_HIDDEN = 0.15  # Of the variance: what paths under the noise may add to a number.
_UNRESOLVED = 0.6  # Resolutions: the spread of two equal paths that the band may not tell apart.
_MARGIN = 1.25
_LEAST_ECHO, _LEAST_ECHO_IF_JAMMED = 0.7 * RANGE, 3 * RANGE


class Delays(NamedTuple):
    """A block's delays, in samples. Of `spread` and `limit`, at most one is a number."""

    mean: float = math.nan  # After the first path
    spread: float = math.nan
    limit: float = math.nan


class Measured(NamedTuple):
    """A block's delays, and what its frequency response is made from."""

    delays: Delays
    rows: Array  # (orders, subcarriers): the Doppler orders that hold signal
    usable: Array  # (subcarriers,) bool: neither jammed nor mended
    first: float  # The first path's delay in them, in samples


def measure_delays(reading: Reading, reference: Reference) -> Measured:
    """Measure the channel in which the power estimator has read the beacon."""
    return _measured(reading.sounding, reading.flags, reference, True)


def _measured(sounding: Sounding, flags: Flag, reference: Reference, may_cut: bool) -> Measured:
    kernels = kernels_for(reference, sounding.usable.tobytes())
    orders = 2 * doppler_orders(reference, len(sounding.levelled))
    rows = doppler_rows(sounding, orders)
    if not (usable := sounding.usable).all():
        rows *= usable
    profile = profile_of(windowed_power(rows, kernels, reference))
    if (flags & Flag.NARROWBAND or has_outliers(rows)) and profile.is_path.any():
        rows, is_spoilt = mended(rows, usable, profile, kernels, reference)
        profile, usable = profile_of(windowed_power(rows, kernels, reference)), usable & ~is_spoilt
    if not profile.is_path.any():
        strongest = (int(profile.power.argmax()) + DELAY_MARGIN) % kernels.size - DELAY_MARGIN
        return Measured(Delays(), rows[:1], usable, strongest)
    paths = fit_paths(rows, profile, kernels, reference)
    least = max(RANGE * float(profile.power.max()), profile.hidden)
    gain = symbol_gain(paths.delays, sounding, reference)
    echo = _LEAST_ECHO if usable.all() else _LEAST_ECHO_IF_JAMMED
    near = moments_of(paths._replace(amplitudes=paths.amplitudes / gain), least, echo, kernels)
    if near.steady_end and may_cut:
        return _measured(_one_end(sounding, near.steady_end), flags, reference, False)
    if sounding.bridged and not may_cut:  # Bridged tiles hold both timings, which mimics an echo.
        near = near._replace(is_resolved=False)
    delays = _judged(near, profile, reference.prefix, kernels.resolution)

    is_outside = profile.is_path[reference.prefix + DELAY_MARGIN : -DELAY_MARGIN].any()
    if is_outside or flags & Flag.FAR_ECHO or _has_overlap(sounding, near, reference):
        whole = frame_profile(sounding, orders, reference)
        far, span = far_moments(whole, reference) if whole.is_path.any() else (near, 0)
        if span > reference.prefix:
            delays = _judged(far, whole, span, kernels.resolution)
    return Measured(delays, rows[: len(paths.amplitudes)], usable, near.first)


def _one_end(sounding: Sounding, end: int) -> Sounding:
    """The first part of a sounding if `end` is -1, and otherwise the last."""

    def part(values: Array) -> Array:
        count = math.ceil(STEADY_SHARE * len(values))
        return values[:count] if end < 0 else values[-count:]

    return sounding._replace(
        responses=part(sounding.responses),
        turns=part(sounding.turns),
        levelled=part(sounding.levelled),
    )


def _has_overlap(sounding: Sounding, near: Moments, reference: Reference) -> bool:
    """Whether symbols disturb each other more than an error of the sample clock explains."""
    off_bin = reference.clock_error(sounding.carrier) * float(reference.subcarriers[-1])
    return sounding.repeating > (RANGE + (math.pi * off_bin) ** 2 / 9) * near.power


def _judged(moments: Moments, profile: Profile, reach: int, resolution: float) -> Delays:
    """Give a number, unless paths too close or too weak to be seen could make it wrong.

    Two paths are taken to hide under the noise, `reach` samples from the others.
    """
    is_noisy = profile.hidden > RANGE * profile.power.max()
    hidden = min(2 * profile.hidden / moments.power, 0.25) * reach**2 if is_noisy else 0.0
    mean = max(moments.mean - moments.first, 0.0)
    if hidden > _MAX_HIDDEN * moments.spread**2:
        mean = math.nan
    elif moments.is_resolved:
        return Delays(mean, moments.spread)
    limit = math.hypot(_MARGIN * moments.spread, _UNRESOLVED * resolution, hidden**0.5)
    return Delays(mean, limit=limit)
