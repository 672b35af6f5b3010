"""Finds the receiving antenna's pattern in a set that turned on the spot."""

from typing import NamedTuple

import numpy as np
from scipy.constants import speed_of_light

from radiosurvey.acquisition.beacon.settings import BeaconMeasure
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.link.antenna import FLOOR_DBI
from radiosurvey.acquisition.link.directions import unit_vectors
from radiosurvey.acquisition.link.settings import Link
from radiosurvey.acquisition.routes.line_numbers import format_lines
from radiosurvey.acquisition.routes.turns import STEEPEST_DEG, Turns
from radiosurvey.processing.link.columns import link_in
from radiosurvey.processing.link.gains import NULL_DEPTH_DB, is_directional
from radiosurvey.processing.pattern.measured import MeasuredPattern, stated_gain_db
from radiosurvey.processing.pattern.ring import AZIMUTHS_DEG, Ring, fit_ring, mean_gain_db
from radiosurvey.processing.quality.coverage import complete_lines
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_MAX_GAP_DEG = 20.0
_SAME_ELEVATION_DEG = 3.0  # Spots as near as this to each other make one ring.


class _Spot(NamedTuple):
    """The readings (N,) of one spot at one height, as `fit_ring` takes them."""

    azimuth_deg: Array
    elevation_deg: Array
    gain_db: Array
    number: Array


def measure_pattern(measurements: MeasurementSet, free_space: bool) -> MeasuredPattern:
    """Fit a ring of gains at each elevation that a set has seen.

    A turn changes only the antenna, so it shows the gain against azimuth whatever the path is.
    From one spot to the next the path changes too. Unless that is `free_space`, each ring
    therefore keeps the mean gain of the survey's antenna.
    """
    info, link = measurements.info, link_in(measurements.info)
    if not isinstance(info.route, Turns) or "body_azimuth_deg" not in measurements.rows:
        raise InputError(
            f"{info.source} did not turn on the spot. Fly a survey with flight.turns = 2, and "
            "give the set that `process` makes of it."
        )
    spots, notes = _spots(measurements, _gains_db(measurements, link, free_space))
    if not free_space:
        spots = [s._replace(gain_db=s.gain_db - mean_gain_db(fit_ring(*s).gain_db)) for s in spots]
    elevation_deg, gain_db, error_db = map(np.array, zip(*_rings(spots), strict=True))
    elevation_deg = elevation_deg.round(1)

    stated, stated_db = link.receiving, np.zeros(gain_db.shape)
    if stated and np.isfinite(own_db := stated_gain_db(stated, AZIMUTHS_DEG, elevation_deg)).all():
        stated_db, anchor = own_db, f"that of the survey's antenna, {stated.pattern.name}"
    else:
        stated, anchor = None, "0 dB, as the survey states no antenna for these elevations"
    if stated and (is_null := mean_gain_db(stated_db) < FLOOR_DBI + NULL_DEPTH_DB).any():
        raise InputError(
            f"link.receive_antenna, {stated.pattern.name}, hears nothing at an elevation of "
            f"{elevation_deg[is_null][0]:g} degrees, so it cannot give the pattern's level. "
            "Correct it, or set receive_roll_deg = 180 if it hangs, with `process --survey`."
        )
    is_absolute = bool(stated and stated.pattern.is_absolute)
    if not free_space:
        gain_db += (mean_gain_db(stated_db) - mean_gain_db(gain_db))[:, None]
        notes.append(f"Measured against azimuth only. Each elevation's mean gain is {anchor}.")
    elif lacking := _lacking_for_dbi(measurements, link):
        gain_db += mean_gain_db(stated_db.ravel()) - mean_gain_db(gain_db.ravel())
        notes.append(f"Free space is assumed. Without {lacking}, the mean gain is {anchor}.")
    else:
        is_absolute = True
        notes.append("Free space is assumed, and the gain follows from the calibration.")
    if stated and stated.pattern.is_absolute != is_absolute:
        stated = None  # Its scale is another, so it cannot fill the table.
    unit = "dBi" if is_absolute else "dB"
    return MeasuredPattern(AZIMUTHS_DEG, elevation_deg, gain_db, error_db, unit, notes, stated)


def _gains_db(measurements: MeasurementSet, link: Link, free_space: bool) -> Array:
    """Each row's receiving gain by Friis's formula, apart from what the set does not state."""
    rows, survey = measurements.rows, measurements.info.survey
    assert survey
    level_db = np.where(measurements.kept, rows["value_db"], np.nan)
    level_db[measurements.below_limit] = rows["limit_db"][measurements.below_limit]
    waves = rows["distance_m"] * survey.part(BeaconMeasure).waveform.frequency_hz / speed_of_light
    gain_db: Array = level_db + 20 * np.log10(4 * np.pi * waves) - (link.transmit_power_dbm or 0.0)
    gain_db += link.transmit_cable_loss_db + link.receive_cable_loss_db
    if not free_space:
        return gain_db
    mast = link.transmitting
    if mast is None or (link.transmit_bearing_deg is None and is_directional(mast)):
        raise InputError(
            f"--free-space needs link.transmit_{'bearing_deg' if mast else 'antenna'}, for the "
            "beacon's gain towards each spot. Set it, and give the survey to `process --survey`."
        )
    sent_db = mast.gain_toward_db(unit_vectors(rows["azimuth_deg"], rows["elevation_deg"]))
    return np.where(sent_db > mast.pattern.peak_db - NULL_DEPTH_DB, gain_db - sent_db, np.nan)


def _lacking_for_dbi(measurements: MeasurementSet, link: Link) -> str:
    needs = {
        "a calibration": measurements.unit == "dBm",
        "link.transmit_power_dbm": link.transmit_power_dbm is not None,
        "a transmitting gain in dBi": link.transmit_antenna and link.transmit_antenna.is_absolute,
    }
    return " and ".join(name for name, is_met in needs.items() if not is_met)


def _spots(measurements: MeasurementSet, gain_db: Array) -> tuple[list[_Spot], list[str]]:
    """The spots that show all azimuths, and notes on the others."""
    rows, route, complete = measurements.rows, measurements.info.route, complete_lines(measurements)
    assert route
    spots, left_out, limits = list[_Spot](), dict[str, list[int]](), 0
    for line in route.lines:
        own = (rows["line"] == line.number) & np.isfinite(gain_db + rows["body_azimuth_deg"])
        columns = rows["body_azimuth_deg"], rows["body_elevation_deg"], gain_db, rows["line"]
        spot = _Spot(*(column[own].astype(float) for column in columns))
        why = _flaw(spot) if line.number in complete else "readings are lacking; fly them again"
        if why:
            left_out.setdefault(why, []).append(line.number)
        else:
            spots.append(spot)
            limits += int(measurements.below_limit[own].sum())
    notes = [f"Lines {format_lines(lines)} are left out: {why}." for why, lines in left_out.items()]
    if not spots:
        raise InputError(f"{measurements.info.source} has no usable turn. {' '.join(notes)}")
    if limits:
        notes.append(f"{limits:,} readings were too weak to hear. Nulls may be deeper than shown.")
    return spots, notes


def _flaw(spot: _Spot) -> str:
    """Why a spot that was flown whole gives no ring. Empty if it gives one."""
    if not len(spot.gain_db):
        return "the transmitter was not heard, or its antenna has a null or no gain that way"
    if abs(spot.elevation_deg.mean()) > STEEPEST_DEG:
        return f"the transmitter is within {90 - STEEPEST_DEG:g} degrees of straight below"
    around_deg = np.sort(spot.azimuth_deg)
    has_gap = np.diff(around_deg, append=around_deg[0] + 360).max() > _MAX_GAP_DEG
    return f"over {_MAX_GAP_DEG:g} degrees have no reading; fly them again" if has_gap else ""


def _rings(spots: list[_Spot]) -> list[Ring]:
    """A ring for each group of spots at about one elevation, lowest first."""
    groups: list[list[_Spot]] = []
    for spot in sorted(spots, key=lambda spot: spot.elevation_deg.mean()):
        lowest_deg = groups[-1][0].elevation_deg.mean() if groups else -np.inf
        if spot.elevation_deg.mean() > lowest_deg + _SAME_ELEVATION_DEG:
            groups.append([])
        groups[-1].append(spot)
    return [fit_ring(*map(np.concatenate, zip(*group, strict=True))) for group in groups]
