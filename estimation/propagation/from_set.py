"""Takes from a measurement set the readings of one transmitter, height by height."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.maps.layers import Layering
from radiosurvey.estimation.propagation import reasons
from radiosurvey.estimation.propagation.path_loss import Site
from radiosurvey.estimation.propagation.readings import Readings
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.link.columns import Levels, lacking_for_loss, own_levels
from radiosurvey.processing.positions.passes import find_passes, track_order
from radiosurvey.processing.positions.placing import lines_of
from radiosurvey.processing.sets.info import PATH_GAIN
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.scans import NOISE_DB

MAX_FLIGHTS = 100
_NEAREST_M = 1.0  # The models' reference distance.
_FLAT = 0.2  # Heights that span less than this share of the ground do not part the patches.
_TALLEST_MAST_M = 150.0  # Above this, heights are more likely to be above the sea.


@dataclass(frozen=True)
class Prepared:
    """A set's readings, ready for the analysis."""

    heights: list[tuple[float, Readings]]  # Lowest first.
    site: Site
    lacking: reasons.Lacking
    column: str  # Which of the set's levels were taken.
    notes: list[str]  # What was left out or assumed.


def prepared(
    measurements: MeasurementSet, frequency_hz: float | None, why_no_place: str
) -> Prepared:
    """Choose the levels, and split the readings by height.

    `why_no_place` is the reason to give if the set has no transmitter.
    """
    if not measurements.kept.any():
        raise InputError(
            f"{measurements.info.source} has no usable reading; `radiosurvey inspect` says why."
        )
    notes: list[str] = []
    measurements = _with_limits_and_link(measurements, notes)
    column, (level_db, limit_db) = _levels(measurements)
    rows, info = measurements.rows, measurements.info
    heard = measurements.kept & np.isfinite(level_db)
    usable = measurements.kept | measurements.below_limit
    levels_db = np.where(heard, level_db, np.nan if limit_db is None else limit_db)
    if info.cell:  # An unlisted cell's limit has a margin for noise, which the model allows for.
        levels_db -= NOISE_DB * (measurements.below_limit & ~measurements.no_service)
    z_m = rows["z_m"] if np.isfinite(rows["z_m"][usable]).any() else np.zeros(len(heard))
    for is_fit, why in (
        (np.isfinite(z_m), "they have no height"),
        (np.isfinite(levels_db), "the antennas' gain towards them is not sure"),
        (rows.get("distance_m", np.inf) >= _NEAREST_M, "they lie within 1 m of the transmitter"),
    ):
        if count := int((usable & ~np.asarray(is_fit)).sum()):
            notes.append(f"{count:,} readings are left out, as {why}.")
        usable = usable & is_fit
    if not (usable & heard).any():
        raise InputError(f"{info.source} has no reading to analyse. {' '.join(notes)}")
    own = {"z_m": z_m, "level_db": levels_db, "below": ~heard, "height_m": rows["z_m"]}
    flat = {name: values for name, values in rows.items() if values.ndim == 1}
    layers = _layers(MeasurementSet(flat | own, info).select(usable), notes)
    heights = [(float(np.median(layer.rows["height_m"])), _readings(layer)) for layer in layers]
    is_absolute = column == "path_loss_db" or info.metric == PATH_GAIN
    needs = " and ".join(lacking_for_loss(info))
    lacking = reasons.Lacking(
        "" if "distance_m" in rows else why_no_place,
        f"The levels are not absolute path loss, which needs {needs}.",
    )
    site = Site(is_absolute, frequency_hz or _frequency_hz(measurements), _mast_m(layers))
    return Prepared(heights, site, lacking, column, notes)


def _with_limits_and_link(measurements: MeasurementSet, notes: list[str]) -> MeasurementSet:
    """Give every unheard row a limit, and every row its geometry."""
    origin = origin_of(measurements)
    marked = measurements.with_limits(origin.unheard(measurements))
    limit_db = marked.rows.get("limit_db", np.full(len(marked.kept), np.nan))
    if count := int((unknown := marked.below_limit & np.isnan(limit_db)).sum()):
        weakest_db = marked.value_db.min()
        notes.append(
            f"{count:,} readings were not heard and state no limit. They count as below the "
            f"weakest that was heard, {weakest_db:.1f} {marked.unit}."
        )
        limits = {"limit_db": np.where(unknown, weakest_db, limit_db)}
        marked = MeasurementSet(marked.rows | limits, marked.info)
    return origin.linked(marked) if count or "distance_m" not in marked.rows else marked


def _levels(measurements: MeasurementSet) -> tuple[str, Levels]:
    """The most corrected levels that the set has, with the name of their column."""
    rows = measurements.rows
    if "path_loss_db" in rows:
        limit_db = rows.get("path_loss_limit_db")
        return "path_loss_db", Levels(
            -rows["path_loss_db"], None if limit_db is None else -limit_db
        )
    if "corrected_db" in rows:
        return "corrected_db", Levels(rows["corrected_db"], rows.get("corrected_limit_db"))
    return "value_db", origin_of(measurements).link_levels(measurements) or own_levels(measurements)


def _layers(measurements: MeasurementSet, notes: list[str]) -> list[MeasurementSet]:
    layering = Layering.of(measurements)
    if count := int((layering.number < 0).sum()):
        notes.append(f"{count:,} readings are left out as take-off, climb or landing.")
    return layering.layers()


def _readings(layer: MeasurementSet) -> Readings:
    """One height's rows, in the order travelled."""
    count = len(layer.kept)
    sortie = np.unique(layer.rows.get("sortie", np.zeros(count, int)), return_inverse=True)[1]
    flights = np.split(np.argsort(sortie, kind="stable"), np.cumsum(np.bincount(sortie))[:-1])
    times_s = layer.rows.get("time_s")
    order = np.concatenate(
        [r[track_order(layer.all_xy[r], None if times_s is None else times_s[r])] for r in flights]
    )
    rows, xy = layer.select(order).rows, layer.all_xy[order]
    # Flights of our own are joined only if they share a scale. Nothing is known of logs.
    flight = np.zeros(count, int) if layer.info.survey or layer.info.recorder else sortie[order]
    if flight.max() >= MAX_FLIGHTS:
        raise InputError(
            f"{flight.max() + 1:,} logs at one height would each need an offset; the limit is "
            f"{MAX_FLIGHTS}. If they share a scale, import them as one file."
        )
    is_flat = np.ptp(rows["z_m"]) < _FLAT * np.ptp(xy, axis=0).max()
    route = lines_of(layer)
    spread_s, limit_s = rows.get("delay_spread_s"), rows.get("delay_spread_limit_s", np.nan)
    return Readings(
        xyz=np.column_stack([xy, np.zeros(count) if is_flat else rows["z_m"]]),
        level_db=rows["level_db"],
        below=rows["below"],
        noise_db=np.nan_to_num(rows.get("std_error_db", np.zeros(count))) * ~rows["below"],
        flight=flight,
        passes=route.pass_numbers(rows["x_m"], rows["line"]) if route else find_passes(xy),
        height_m=rows["z_m"],
        distance_m=rows.get("distance_m"),
        elevation_deg=rows.get("elevation_deg"),
        delay_spread_s=None
        if spread_s is None
        else np.where(np.isnan(spread_s), limit_s, spread_s),
        delay_is_limit=None if spread_s is None else np.isnan(spread_s),
    )


def _frequency_hz(measurements: MeasurementSet) -> float | None:
    info = measurements.info
    if info.channels and info.subband_hz:
        return info.subband_hz[0]
    if info.lte_cells:
        return info.lte_cells[0].frequency_hz
    tuned_hz: Array = measurements.rows.get("frequency_hz", np.empty(0))
    if len(tuned_hz := tuned_hz[np.isfinite(tuned_hz)]):
        return float(np.median(tuned_hz))
    return info.tuning.frequency_hz if info.tuning else None


def _mast_m(layers: Sequence[MeasurementSet]) -> float | None:
    """The transmitter's height, if the set's heights can be taken as above the ground."""
    info = layers[0].info
    if not info.transmitter_xyz_m or re.search(r"sea|msl|ellips|^none$", info.height_datum, re.I):
        return None
    mast_m = info.transmitter_xyz_m[2]
    is_above = all(layer.rows["z_m"].min() > 0 for layer in layers)
    return mast_m if is_above and 0 < mast_m <= _TALLEST_MAST_M else None
