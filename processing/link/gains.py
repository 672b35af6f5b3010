"""The gain of both antennas along the line of sight, and where it cannot be trusted."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.link.antenna import Antenna
from radiosurvey.acquisition.link.directions import angles_deg, unit_vectors
from radiosurvey.acquisition.link.settings import Link
from radiosurvey.processing.link.geometry import Sight

NULL_DEPTH_DB = 20.0  # Farther below the peak, reflections and the other polarisation prevail.
POINTING_ERROR_DEG = 1.0
MAX_DOUBT_DB = 2.0  # What such an error, or an unknown heading, may do to a gain.
_MAIN_LOBE_DB = 3.0
_ELEVATIONS_DEG, _HEADINGS_DEG = np.arange(-90.0, 90.1, 0.5), np.arange(0.0, 360.0, 5.0)


class Gain(NamedTuple):
    """The gain in dBi for N rows, NaN where unknown, and whether each can be trusted."""

    gain_db: Array
    is_sure: Array


def link_gain(link: Link, sight: Sight) -> Gain:
    """Add the gains of a link's two antennas.

    A mast without a bearing may face any way, and so may a receiver without an attitude.
    """
    assert link.transmitting and link.receiving
    if link.transmit_bearing_deg is None:
        sent = _at_any_heading(link.transmitting, angles_deg(sight.outward)[1])
    else:
        sent = _gain(link.transmitting, sight.outward)
    heard = _gain(link.receiving, sight.in_body)
    if (unknown := np.isnan(sight.in_body[:, 0])).any():
        level = _at_any_heading(link.receiving, angles_deg(sight.back[unknown])[1])
        heard.gain_db[unknown], heard.is_sure[unknown] = level
    return Gain(sent.gain_db + heard.gain_db, sent.is_sure & heard.is_sure)


def is_directional(antenna: Antenna) -> bool:
    """Whether the heading matters at most elevations of an antenna's main lobe."""
    rings_db = _rings(antenna).gain_db
    rings_db = rings_db[(rings_db >= antenna.pattern.peak_db - _MAIN_LOBE_DB).any(axis=1)]
    return bool(2 * (np.ptp(rings_db, axis=1) <= 2 * MAX_DOUBT_DB).sum() <= len(rings_db))


def _gain(antenna: Antenna, direction: Array) -> Gain:
    pattern, step_deg = antenna.pattern, POINTING_ERROR_DEG
    around_deg, up_deg = antenna.own_angles_deg(direction)
    gain_db = pattern.gain_db(around_deg, up_deg)
    is_sure = gain_db >= pattern.peak_db - NULL_DEPTH_DB
    for aside_deg, above_deg in ((step_deg, 0), (-step_deg, 0), (0, step_deg), (0, -step_deg)):
        beside_db = pattern.gain_db(around_deg + aside_deg, np.clip(up_deg + above_deg, -90, 90))
        is_sure &= ~(np.abs(beside_db - gain_db) > MAX_DOUBT_DB)
    return Gain(gain_db, is_sure)


def _at_any_heading(antenna: Antenna, elevation_deg: Array) -> Gain:
    """The mean over all headings, which is sure only where the heading hardly matters."""
    rings_db, is_sure = _rings(antenna)
    mean_db = rings_db.mean(axis=1)
    is_sure = (is_sure & (np.abs(rings_db - mean_db[:, None]) <= MAX_DOUBT_DB)).all(axis=1)
    return Gain(
        np.interp(elevation_deg, _ELEVATIONS_DEG, mean_db),
        np.interp(elevation_deg, _ELEVATIONS_DEG, is_sure) > 0.5,
    )


@lru_cache(8)
def _rings(antenna: Antenna) -> Gain:
    """The gain at each of `_ELEVATIONS_DEG` and `_HEADINGS_DEG`, for a level mount."""
    return _gain(antenna, unit_vectors(_HEADINGS_DEG, _ELEVATIONS_DEG[:, None]))
