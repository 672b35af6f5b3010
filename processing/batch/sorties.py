"""Recognises and joins the flights that together make one survey."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.routes.joined import Joined
from radiosurvey.acquisition.routes.route import MAX_HEIGHT_ERROR_M, PlannedRoute
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.link.columns import link_in
from radiosurvey.processing.positions.check_line import without_lag
from radiosurvey.processing.positions.placing import flown, in_frame, lines_of, without_repeats
from radiosurvey.processing.quality.coverage import complete_places
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.sorties import stacked

_MAX_MAST_ERROR_M = 1.0
_TOGETHER_M = 2000.0  # Walks farther apart than this are of different places.


def runs_of_sorties(flights: Iterable[MeasurementSet]) -> Iterator[list[int]]:
    """Group successive flights that each mostly add new lines, and yield each group's indices.

    A flight that covers the same lines again is another experiment, and starts a new run. One that
    finished no line is in none. Walks have no lines, and are grouped where they lie together.
    """
    run: dict[int, MeasurementSet] = {}
    have: set[tuple[float, ...]] = set()
    for place, flight in enumerate(flights):
        if not ((lines := complete_places(flight)) or _is_unplanned(flight)):
            continue
        if run and (
            difference(next(iter(run.values())), flight)
            or len(lines & have) > len(lines - have)
            or not (lines or any(_lie_together(other, flight) for other in run.values()))
        ):
            yield list(run)
            run, have = {}, set()
        run[place] = flight
        have |= lines
    if run:
        yield list(run)


def reasons_not_joined(flights: Sequence[MeasurementSet]) -> Iterator[str]:
    """Explain each pair of successive captures that look like one survey, but are not alike."""
    for first, second in pairwise(flights):
        if _is_unplanned(first) and _is_unplanned(second):
            belong = _lie_together(first, second)
        else:
            one, other = (flown(s)[0].area if lines_of(s) else None for s in (first, second))
            adds_lines = complete_places(second) - complete_places(first)
            belong = bool(one and one == other and adds_lines)
        if belong and (why := difference(first, second)):
            yield f"{second.info.source} is not joined to {first.info.source}: {why}."


def _is_unplanned(flight: MeasurementSet) -> bool:
    """Whether a set has positions on a route without lines, or from a track."""
    info = flight.info
    return bool((info.route or info.recorder) and not lines_of(flight) and info.frame)


def _lie_together(first: MeasurementSet, second: MeasurementSet) -> bool:
    assert first.info.frame
    one, other = (in_frame(s, first.info.frame).all_xy for s in (first, second))
    one, other = (xy[np.isfinite(xy[:, 0])] for xy in (one, other))
    apart_m = np.maximum(one.min(axis=0) - other.max(axis=0), other.min(axis=0) - one.max(axis=0))
    return bool(apart_m.max() <= _TOGETHER_M)


def difference(first: MeasurementSet, second: MeasurementSet) -> str:
    """Why two flights are no sorties of one survey; empty if they may be."""
    return (
        _scale_difference(first, second)
        or _ground_difference(first, second)
        or _mast_difference(first, second)
        or _link_difference(first, second)
    )


def _scale_difference(first: MeasurementSet, second: MeasurementSet) -> str:
    """Why two flights can never be joined; empty if they can."""
    one, other = first.info, second.info
    if one.recorder and other.recorder and not (one.survey or other.survey):
        return origin_of(first).difference(one, other)
    if one.survey is None or other.survey is None:
        return "plain SigMF is joined only to its like, and with --track"
    if not one.survey.measures_like(other.survey):
        return "they differ in area, heights, yaw, receiver, waveform or gains"
    adds_legs = any(route and route.is_chosen for route in map(lines_of, (first, second)))
    if not (adds_legs or (one.route and other.route and one.route.lines == other.route.lines)):
        return "their routes have different lines"
    return origin_of(first).difference(one, other)


def _ground_difference(first: MeasurementSet, second: MeasurementSet) -> str:
    """Heights are flown above the take-off point, so both need the same one."""
    if not lines_of(first):
        return ""
    one_m, other_m = (
        np.nanmedian(s.rows["height_amsl_m"] - s.rows["z_m"]) for s in (first, second)
    )
    if (step_m := abs(one_m - other_m)) > MAX_HEIGHT_ERROR_M:
        return f"their take-off heights differ by {step_m:.1f} m (--join overrules this)"
    return ""


def _mast_difference(first: MeasurementSet, second: MeasurementSet) -> str:
    """A transmitter that was moved gives another field, whatever a later survey file says."""
    places, section = [], ""
    for info in (first.info, second.info):
        mast = info.survey and info.survey.measure.mast
        section = mast.section if mast else "beacon"
        place = (info.as_recorded or {}).get(f"{section}.position", mast)
        if not (place and first.info.frame):
            return ""
        places.append([*first.info.frame.to_xy(*place[:2]), place[2]])
    if (moved_m := math.dist(*places)) > _MAX_MAST_ERROR_M:
        return (
            f"their recorded {section} positions are {moved_m:.1f} m apart (--join overrules this)"
        )
    return ""


def _link_difference(first: MeasurementSet, second: MeasurementSet) -> str:
    """A sortie without the link would have no path loss, in a set that states one."""
    if dict(link_in(first.info)) != dict(link_in(second.info)):
        return "they differ in [link] (--survey corrects it, and --join overrules this)"
    return ""


def join(sorties: Sequence[MeasurementSet]) -> MeasurementSet:
    """Make one set from flights of one survey, in the order given."""
    for sortie in sorties[1:]:
        if why := _scale_difference(sorties[0], sortie):
            names = f"{sortie.info.source} cannot be joined to {sorties[0].info.source}"
            raise InputError(f"{names}: {why}.")
    frame = next(filter(None, (sortie.info.frame for sortie in sorties)), None)
    sorties = [s if s.info.frame == frame else in_frame(s, frame) for s in sorties]
    sorties = origin_of(sorties[0]).aligned(sorties)
    # A sortie that was cut short has no check line, and the same lag as the others.
    checks = [check for sortie in sorties for check in sortie.info.check_lines or ()]
    sorties = [without_lag(sortie, checks) for sortie in sorties]
    whole = stacked(_on_one_route([origin_of(sortie).linked(sortie) for sortie in sorties]))
    return (without_repeats(whole) if whole.info.route else whole).with_info(
        fingerprint="+".join(str(sortie.info.fingerprint) for sortie in sorties),
        check_lines=tuple(checks) or None,
    )


def _on_one_route(sorties: list[MeasurementSet]) -> list[MeasurementSet]:
    """Number chosen legs on after the survey's own lines. They halve the grid's spacing."""

    def places(route: PlannedRoute) -> object:
        return tuple(map(route.place, route.lines))

    routes = list(filter(None, map(lines_of, sorties)))
    parts = {places(route): route for route in sorted(routes, key=lambda route: route.is_chosen)}
    if len(parts) < 2:
        return sorties
    joined = Joined.of(list(parts.values()))
    counts = accumulate((len(part.lines) for part in joined.parts), initial=0)
    before = dict(zip(parts, counts, strict=False))
    renumbered = []
    for sortie, route in zip(sorties, routes, strict=True):
        line = np.where(sortie.rows["line"] > 0, sortie.rows["line"] + before[places(route)], 0)
        moved = MeasurementSet(sortie.rows | {"line": line}, sortie.info)
        spacing_m = flown(sortie)[0].area.line_spacing_m / 2
        renumbered.append(moved.with_info(route=joined, grid_spacing_m=spacing_m))
    return renumbered
