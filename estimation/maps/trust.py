"""How far maps can be trusted, and why, in words for a reader who is no specialist."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding, finding
from radiosurvey.estimation.maps.best_server import BestServer
from radiosurvey.estimation.maps.holes import hole_label
from radiosurvey.estimation.maps.notes import dropout_note, left_between, of_heights, of_offsets
from radiosurvey.estimation.maps.overlays import inside
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.rasters import pixel_centres
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.quality.left_out import left_out
from radiosurvey.processing.sets.info import PATH_GAIN, Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_NO_SKILL = 0.95  # An error this share of the readings' own spread is hardly better than the mean.
_TOO_NARROW, _CAUTIOUS = 0.8, 0.97  # Of the hidden readings, inside their 90 % intervals.
_ENOUGH_AREA = 0.9
_AREA_POINTS = 100  # A side.


@dataclass(frozen=True)
class Score:
    """How a map fared on hidden passes. Of a best-server map: its cells, weighted by their area."""

    count: int
    rmse: float
    clean_rmse: float | None  # Without the dropouts.
    spread: float  # The readings' standard deviation: the error of a map that is only their mean.
    inside_90: float | None
    distance_m: float
    of_heights: bool  # Whether whole heights were hidden.

    @classmethod
    def of(cls, radio_map: RadioMap) -> "Score | None":
        """Return a map's score, or None if it has too few passes to hide some."""
        scored = [(m, m.held_out, share) for m, share in _sources(radio_map) if m.held_out]
        if not scored:
            return None
        maps, held, shares = zip(*scored, strict=True)

        def mean(values: Iterable[float], power: int = 1) -> float:
            return float(np.average(np.power([*values], power), weights=shares) ** (1 / power))

        has_dropouts = any(each.clean_rmse_db for each in held)
        return cls(
            sum(each.count for each in held),
            mean((each.rmse_db for each in held), 2),
            mean((e.clean_rmse_db or e.rmse_db for e in held), 2) if has_dropouts else None,
            mean((each.measurements.value_db.std() for each in maps), 2),
            None if held[0].inside_90 is None else mean(each.inside_90 for each in held),
            mean(each.distance_m for each in held),
            held[0].of_heights,
        )


def map_findings(maps: Sequence[RadioMap], measurements: MeasurementSet | None) -> list[Finding]:
    """Check the maps of all heights together. Each `detail` is in whole sentences.

    `measurements` holds all rows that they were made from, if one set does.
    """
    own = [source for each in maps for source, _ in _sources(each)]
    is_column = maps[0].layering is not None and maps[0].layering.shape == "column"
    return [
        *_of_scores(maps, maps[0].spread_unit),
        *of_heights(maps),
        *(of_offsets(own, len({m.measurements.info.title for m in own}) == 1) if own else ()),
        *([] if is_column else [_of_area(maps)]),
        *(_of_levels(maps[0].measurements.info) if maps[0].spread_unit == "dB" else ()),
        *_of_rows(measurements, maps),
    ]


def as_they_affect(maps: Sequence[RadioMap], findings: Sequence[Finding]) -> list[Finding]:
    """Return the checks of the data, where a fault that these maps allow for is only a doubt."""
    remedies, own = {}, [source for each in maps for source, _ in _sources(each)]
    if own and all(each.dropout_share for each in own):
        remedies["dropouts"] = (
            "The map discounts these drops as a fault of the instrument. Check the receiver and "
            "its cables before you measure again."
        )
    stale_m = [_longest_step_m(each.measurements.xy) for each in own]
    if own and all(step_m <= each.spacing_m for step_m, each in zip(stale_m, own, strict=True)):
        remedies["repeated_positions"] = (
            f"They are stale by up to about {max(stale_m):.2g} m, within the map's grid, so ignore "
            "finer detail. Next time log positions faster, or go slower."
        )
    return [
        replace(item, status="warn", remedy=remedies[item.name])
        if item.status == "fail" and item.name in remedies
        else item
        for item in findings
    ]


def typical_error(maps: Sequence[RadioMap], clean: bool = False) -> str:
    """Return the maps' error on hidden passes as text, such as "2.1 to 2.6 dB", or else "".

    With `clean` it is that without dropouts, of the maps that have any.
    """
    scores = [score for score in map(Score.of, maps) if score]
    errors = [s.clean_rmse for s in scores if s.clean_rmse] if clean else [s.rmse for s in scores]
    return f"{_span(errors, '#.2g')} {maps[0].spread_unit}" if errors else ""


def same_height(own: RadioMap, layer: RadioMap) -> bool:
    """Whether the map of one cell or channel lies within the heights of another map's rows."""
    z_m = layer.measurements.rows["z_m"]
    if own.is_from_volume:
        return own.height_m == layer.height_m
    return not (own.height_m < z_m.min() or own.height_m > z_m.max())


def _sources(radio_map: RadioMap) -> list[tuple[RadioMap, float]]:
    """The estimated maps that a map shows, each with its share of the area."""
    if not isinstance(radio_map, BestServer):
        return [(radio_map, 1.0)]
    return [
        (own, share)
        for cell in radio_map.cell_maps
        for own in cell.maps
        if same_height(own, radio_map) and (share := radio_map.share(cell.measurements.info.cell))
    ]


def _longest_step_m(xy: Array) -> float:
    """The step from one position (N, 2) to the next new one, which only 1 in 20 exceeds."""
    steps_m = np.hypot(*np.diff(xy, axis=0).T)
    return float(np.percentile(steps_m[steps_m > 0], 95)) if steps_m.any() else np.inf


def _span(values: Sequence[float], spec: str) -> str:
    """Write the least and greatest value, or one of them if they read the same."""
    ends = [format(value, spec).rstrip(".") for value in (min(values), max(values))]
    return " to ".join(dict.fromkeys(f"{float(end):,g}" if "e" in end else end for end in ends))


def _of_scores(maps: Sequence[RadioMap], unit: str) -> Iterator[Finding]:
    if not (scores := [score for score in map(Score.of, maps) if score]):
        detail = "It is not known, because the route has too few passes to hide some and test it."
        remedy = "Measure three or more passes over the area, and map them together."
        yield Finding("error", "warn", None, detail, remedy)
        return
    hidden = "The readings at some heights were" if scores[0].of_heights else "Every third pass was"
    detail = (
        f"{hidden} hidden and predicted from the others, some "
        f"{_span([s.distance_m for s in scores], '#.2g')} m away. The predictions were off by "
        f"{typical_error(maps)} (RMS)"
    )
    if clean := typical_error(maps, clean=True):
        detail += f", or {clean} without the instrument's dropouts"
    spread = _span([score.spread for score in scores], "#.2g")
    detail += f". The readings themselves vary by {spread} {unit}."
    if scores[0].of_heights:
        detail += " That holds above and below the track; beside it, the error may be greater."
    if len(scores) < len(maps):
        detail += f" {len(maps) - len(scores)} of the {len(maps)} maps had too few passes to test."
    if weak := sum(score.rmse > _NO_SKILL * score.spread > 0 for score in scores):
        where = "" if weak == len(maps) else f", in {weak} of the {len(maps)} maps"
        detail += f" So the predictions were little or no better than the average{where}."
    remedy = "Rely on the map only along the route. To fill the space between, add closer passes."
    yield finding("error", "warn" if weak else "pass", max(s.rmse for s in scores), detail, remedy)

    if not (shares := [score.inside_90 for score in scores if score.inside_90 is not None]):
        detail = "This estimator states none. The estimator auto does."
        yield Finding("uncertainty", "untested", None, detail)
        return
    narrow = min(shares) < _TOO_NARROW
    outcome = "held" if min(shares) <= _CAUTIOUS else "is on the safe side"
    detail = (
        f"The stated uncertainty {'is too small' if narrow else outcome}: "
        f"{_span([100 * share for share in shares], '.0f')} % of the hidden readings lay inside "
        "their 90 % intervals."
    )
    remedy = (
        "Take the error on hidden readings as your margin, and not the standard deviation or the "
        "probability. Closer passes make those more reliable."
    )
    yield finding("uncertainty", "warn" if narrow else "pass", min(shares), detail, remedy)


def _covered(radio_map: RadioMap) -> float:
    """The share of the area's outline, or else of the raster, that is estimated or a hole."""
    known = np.where(radio_map.too_weak, 0, radio_map.value_db)
    if (outline := radio_map.overlays.outline_xy) is None:
        return float(np.isfinite(known).mean())
    shares = (np.arange(_AREA_POINTS) + 0.5) / _AREA_POINTS
    xy = outline.min(axis=0) + np.ptp(outline, axis=0) * pixel_centres(shares, shares)
    covered = np.isfinite(radio_map.sample(known, xy[inside(outline, xy)]))
    return float(covered.sum() / max(len(covered), 1))


def _of_area(maps: Sequence[RadioMap]) -> Finding:
    shares, planned = list(map(_covered, maps)), maps[0].overlays.outline_xy is not None
    whole = "the outlined area" if planned else "the rectangle around the route"
    detail = f"The map covers {_span([100 * share for share in shares], '.0f')} % of {whole}."
    if min(shares) < 0.995:
        detail += " The rest is blank, since the readings say too little about it."
    if holed := [each for each in maps if each.too_weak.any()]:
        holes = [m.too_weak.sum() / (m.too_weak | np.isfinite(m.value_db)).sum() for m in maps]
        label = hole_label(holed[0].measurements)
        detail += f" {label}: {_span([100 * h for h in holes], '.1f')} % of the map, in grey."
    # Where one cell was not heard is a result.
    lacking = planned and min(shares) < _ENOUGH_AREA and not maps[0].measurements.info.cell
    remedy = "Measure the blank parts, and process the recordings together."
    return finding("area", "warn" if lacking else "pass", min(shares), detail, remedy)


def _of_levels(info: Info) -> Iterator[Finding]:
    if info.metric in ("rsrq", "sinr") or (info.column and info.unit == "dB"):
        return
    if info.calibration_db is not None and info.unit == "dBm":
        detail = f"Levels are absolute: 0 dBFS was calibrated as {info.calibration_db:g} dBm."
        yield Finding("calibration", "pass", info.calibration_db, detail)
    elif info.unit == "dBm" or info.metric == PATH_GAIN:
        detail = f"Levels are in {info.unit} as their source gave them, and are unchecked."
        yield Finding("calibration", "untested", None, detail)
    else:
        detail = (
            f"There is none, so levels are in {info.unit} (not an absolute power). Differences "
            "between places hold, but a level cannot be held against a limit in dBm."
        )
        yield Finding("calibration", "untested", None, detail)


def _of_rows(measurements: MeasurementSet | None, maps: Sequence[RadioMap]) -> Iterator[Finding]:
    if any(each.dropout_share for each in maps):
        shares = [100 * each.dropout_share for each in maps]
        detail = dropout_note(_span(shares, ".0f"), _span([m.raised_db for m in maps], ".1f"))
        yield Finding("discounted", "pass", max(shares) / 100, detail)
    if measurements is None:
        return
    unheard = origin_of(measurements).unheard(measurements)
    between = left_between(maps) if maps[0].measurements.info is measurements.info else {}
    counts, used = left_out(measurements, unheard), measurements.kept.sum() - sum(between.values())
    reasons = sorted({**counts, **between}.items(), key=lambda item: -item[1])
    detail = f"The map rests on {used:,} readings"
    if unheard.any():
        what = "limits" if measurements.info.column else "tries at which nothing was heard"
        detail += f", and on {unheard.sum():,} {what}"
    listed = "; ".join(f"{reason} ({count:,})" for reason, count in reasons)
    detail += f". Left out: {listed}." if reasons else ". None was left out."
    yield Finding("readings", "pass", float(used), detail)
