"""A set that turned on the spot, made from closed forms without the simulator."""

import numpy as np

from radiosurvey.acquisition.routes.kinds import route_of
from radiosurvey.acquisition.survey_file import changed
from radiosurvey.processing.link.columns import own_levels, with_link
from radiosurvey.processing.positions.placing import route_info, sorted_onto_lines
from tests.builders import make_set, survey

MAST_XYZ = (0.0, -30.0, 2.0)


def turning_survey(link=None, **flight):
    """The beacon stands 30 m south of the spot."""
    beacon = {"position": (47.4 - 30 / 111_180, 8.5, MAST_XYZ[2])}
    keys = {"turns": 2, "height_m": [7, 32]} | flight
    return changed(survey(beacon=beacon, flight=keys), link=link or {})


def true_gain_dbi(azimuth_deg, elevation_deg):
    """Strongest to the right and level, with four lobes."""
    around = np.radians(azimuth_deg)
    return 4 * np.sin(around) + np.cos(4 * around) + 0.1 * elevation_deg


def turned(link=None, error_db=lambda time_s, z_m: 0, flown=2, **flight):
    """Level turns at each height, by Friis's formula from an isotropic 0 dBm."""
    settings = turning_survey(link, **flight)
    route = route_of(settings)
    z_m = np.repeat(settings.flight.height_m, 270 * flown)
    time_s, zeros = np.arange(len(z_m)) / 15, np.zeros(len(z_m))
    yaw_deg, above_m = 20 * time_s % 360, z_m - MAST_XYZ[2]
    gain_dbi = true_gain_dbi(180 - yaw_deg, -np.degrees(np.arctan(above_m / 30)))
    level_dbm = gain_dbi - 31.705 - 20 * np.log10(np.hypot(30, above_m)) + error_db(time_s, z_m)
    rows = dict.fromkeys(["vx_m_s", "vy_m_s", "roll_deg", "pitch_deg", "limit_db", "lag_s"], zeros)
    rows |= {"z_m": z_m, "time_s": time_s, "yaw_deg": yaw_deg, "fix_type": zeros + 6}
    info = route_info(settings, route) | {"frame": settings.area.frame, "unit": "dBm"}
    flight = make_set(np.zeros((len(z_m), 2)), level_dbm, rows, transmitter_xyz_m=MAST_XYZ, **info)
    return with_link(flight := sorted_onto_lines(flight), own_levels(flight))
