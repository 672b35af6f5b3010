"""Matches the cells, channels and heights of two surveys, and says what else differs."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.maps.layers import usable_layers
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_SAME_HEIGHT_M, _SAME_HEIGHT_SHARE, _SAME_PLACE_M, _SAME_FREQUENCY = 1.5, 0.05, 1.0, 1e-3
_NAMED = 6


class Pair(NamedTuple):
    """The rows of two surveys at one height, of one cell or channel, in the frame of A."""

    a: MeasurementSet
    b: MeasurementSet


def matched(
    a: Sequence[MeasurementSet], b: Sequence[MeasurementSet]
) -> tuple[list[Pair], list[str]]:
    """Pair two surveys, each a set for every cell or channel. Also return notes for the reader."""
    _require_alike(a[0].info, b[0].info)
    notes, pairs = _differences(a[0].info, _moved(b[0], a[0].info).info), []
    parts, refusals = _by_name(a, b, notes), []
    for one, other in parts:
        try:
            layers = _by_height(usable_layers(one), usable_layers(other), notes)
        except InputError as error:
            refusals.append(error)
            notes.append(f"{name_of(one)} is left out: {error}")
            continue
        pairs += [Pair(_moved(x, a[0].info), _moved(y, a[0].info)) for x, y in layers]
    if not pairs:
        raise refusals[0]
    return pairs, list(dict.fromkeys(notes))


def name_of(part: MeasurementSet) -> str:
    """Return the name of a set's cell or one channel. Empty if it has neither."""
    return part.info.cell or (part.info.channels or ("",))[0]


def _require_alike(a: Info, b: Info) -> None:
    if a.metric != b.metric:
        raise InputError(
            f"{a.source} holds {a.quantity or 'plain levels'} and {b.source} "
            f"{b.quantity or 'plain levels'}, which cannot be compared."
        )
    if a.unit != b.unit:
        raise InputError(
            f"{a.source} is in {a.unit} and {b.source} in {b.unit}, which cannot be compared. "
            "Calibrate both or neither, or import both with the same --unit."
        )
    if (a.frame is None) != (b.frame is None):
        raise InputError(
            f"{(b if a.frame else a).source} is not georeferenced, so it cannot be laid on "
            f"{(a if a.frame else b).source}."
        )


def _moved(part: MeasurementSet, to: Info) -> MeasurementSet:
    own = part.info.frame
    if not (own and to.frame) or own == to.frame:
        return part
    x_m, y_m = to.frame.to_xy(*own.to_wgs84(part.all_xy)).T
    if mast := part.info.transmitter_xyz_m:
        place = to.frame.to_xy(*own.to_wgs84(mast[:2]))
        mast = float(place[0]), float(place[1]), mast[2]
    moved = MeasurementSet(part.rows | {"x_m": x_m, "y_m": y_m}, part.info)
    return moved.with_info(frame=to.frame, transmitter_xyz_m=mast, route=None)


def _by_name(
    a: Sequence[MeasurementSet], b: Sequence[MeasurementSet], notes: list[str]
) -> list[Pair]:
    if len(a) == len(b) == 1:
        if (one := name_of(a[0])) != (other := name_of(b[0])) and one and other:
            notes.append(f"A is of {one}, and B of {other}.")
        return [Pair(a[0], b[0])]
    of_a, of_b = ({name_of(part): part for part in parts} for parts in (a, b))
    if not (shared := [name for name in of_a if name in of_b]):
        remedy = " --by-cell splits a log of serving cells." if "" in of_a | of_b else ""
        raise InputError(
            f"A has {_listed([*of_a]) or 'no named cell or channel'}, and B has "
            f"{_listed([*of_b]) or 'no named cell or channel'}; none is in both.{remedy}"
        )
    for letter, own in ("A", of_a), ("B", of_b):
        if alone := [name for name in own if name not in shared]:
            notes.append(f"Only {letter} has {_listed(alone)}.")
    for name in shared:
        if (one_hz := of_a[name].info.subband_hz) != (hz := of_b[name].info.subband_hz):
            mhz = [_listed([f"{f / 1e6:g}" for f in each or ()]) for each in (one_hz, hz)]
            notes.append(f"{name} lies at {mhz[0]} MHz in A, and at {mhz[1]} MHz in B.")
    return [Pair(of_a[name], of_b[name]) for name in shared]


def _by_height(a: list[MeasurementSet], b: list[MeasurementSet], notes: list[str]) -> list[Pair]:
    """Two surveys of one height each are always paired, as the height may be what is studied."""
    a_m, b_m = (np.array([np.median(part.rows["z_m"]) for part in parts]) for parts in (a, b))
    apart_m = np.abs(a_m[:, None] - b_m)
    near_m = np.maximum(_SAME_HEIGHT_M, _SAME_HEIGHT_SHARE * np.abs(a_m))[:, None]
    if len(a) == len(b) == 1:
        if apart_m > near_m:
            notes.append(
                f"A was measured at {a_m[0]:.1f} m and B at {b_m[0]:.1f} m, so the difference "
                "includes the effect of height."
            )
        return [Pair(a[0], b[0])]
    nearest = (apart_m == apart_m.min(axis=0)) & (apart_m == apart_m.min(axis=1, keepdims=True))
    of_a, of_b = np.nonzero(nearest & (apart_m <= near_m))

    def listed(heights_m: Sequence[float]) -> str:
        return _listed([f"{height_m:.1f}" for height_m in heights_m]) + " m"

    if not len(of_a):
        raise InputError(
            f"A is at {listed([*a_m])} and B at {listed([*b_m])}; no height is in both."
        )
    for letter, alone_m in ("A", np.delete(a_m, of_a)), ("B", np.delete(b_m, of_b)):
        if len(alone_m):
            notes.append(f"Only {letter} was measured at {listed([*alone_m])}.")
    return [Pair(a[one], b[other]) for one, other in zip(of_a, of_b, strict=True)]


def _differences(a: Info, b: Info) -> list[str]:
    """What differs in how the surveys were made, and so may show as a change."""
    notes = []

    def both(read: Callable[[Info], float | None]) -> tuple[float, float] | None:
        one, other = read(a), read(b)
        return None if one is None or other is None or one == other else (one, other)

    if a.unit == "dBFS" or (a.unit == "dB" and not a.metric):
        if gains := both(lambda info: info.tuning.gain_db if info.tuning else None):
            notes.append(
                f"The receiver's gain was {gains[0]:g} dB in A and {gains[1]:g} dB in B, which "
                f"alone gives an offset of about {gains[1] - gains[0]:+g} dB."
            )
        if a.tuning and b.tuning and a.tuning.serial != b.tuning.serial:
            notes.append("A and B were measured with different radios, whose gains differ.")
        notes.append("The levels are not calibrated, so an offset may be the instruments' own.")
    if a.survey and b.survey and a.survey.measure.scale != b.survey.measure.scale:
        notes.append(
            "The surveys' settings for the signal differ, such as the beacon's gain or the "
            "frequencies; that may explain an offset."
        )
    hz = both(lambda info: info.tuning.frequency_hz if info.tuning and not info.cell else None)
    if hz and not a.channels and not math.isclose(*hz, rel_tol=_SAME_FREQUENCY):
        notes.append(f"A was measured at {hz[0] / 1e6:g} MHz, and B at {hz[1] / 1e6:g} MHz.")
    masts = a.transmitter_xyz_m, b.transmitter_xyz_m
    if masts[0] and masts[1] and (moved_m := math.dist(masts[0], masts[1])) > _SAME_PLACE_M:
        notes.append(f"The transmitter's stated positions lie {moved_m:.1f} m apart.")
    if a.height_datum != b.height_datum:
        notes.append(f"Heights are {a.height_datum} in A, and {b.height_datum} in B.")
    if not a.frame:
        notes.append("Neither set is georeferenced, so their x and y are taken to be the same.")
    return notes


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
