"""Sets that follow a plan's waypoints exactly, made without the simulator."""

import numpy as np

from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.processing.positions.placing import route_info, sorted_onto_lines
from tests.builders import make_set


def shadow_db(xyz):
    """A slope, and 15 dB less in the corner beyond x = 28 and y = 22."""
    x_m, y_m, z_m = xyz.T
    return -50 - 0.05 * y_m - 0.1 * z_m - 15 * ((x_m > 28) & (y_m > 22))


def followed(survey, numbers=None, level_db=shadow_db, share=1.0, name="flight", lag_s=0.0):
    """The readings of a survey's first sortie, or of a share of its time."""
    plan = make_plans(survey, numbers)[0]
    points, times_s = [plan.path_xyz[0]], [0.0]
    for *xyz, hold_s in [(*plan.path_xyz[1], 0), *((*w[:3], w.hold_s) for w in plan.waypoints)]:
        step = xyz - points[-1]
        took_s = max(np.hypot(*step[:2]) / survey.flight.speed_m_s, abs(step[2]) / 1.5)
        points += [np.array(xyz)] * 2
        times_s += [times_s[-1] + took_s, times_s[-1] + took_s + hold_s]

    def at(time_s):
        return np.column_stack([np.interp(time_s, times_s, axis) for axis in np.transpose(points)])

    time_s = np.arange(0.01, share * times_s[-1], plan.route.reading_interval_s)
    xyz, velocity, zeros = at(time_s), (at(time_s + 1e-3) - at(time_s)) * 1e3, 0 * time_s
    rows = dict.fromkeys(["roll_deg", "pitch_deg", "lag_s", "height_ellipsoid_m"], zeros)
    rows |= {"z_m": xyz[:, 2], "height_amsl_m": xyz[:, 2] + 400, "time_s": time_s}
    rows |= {"vx_m_s": velocity[:, 0], "vy_m_s": velocity[:, 1], "fix_type": zeros + 6}
    rows["latitude_deg"], rows["longitude_deg"] = plan.frame.to_wgs84(xyz[:, :2])
    rows["yaw_deg"] = zeros + survey.yaw_deg
    value_db = level_db(at(time_s - lag_s)) + np.random.default_rng(0).normal(0, 0.1, len(xyz))
    info = route_info(survey, plan.route) | {"frame": plan.frame, "source": name}
    return sorted_onto_lines(make_set(xyz[:, :2], value_db, rows, **info))
