"""The track in a PX4 log (.ulg)."""

import io
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from pyulog import ULog
from scipy.spatial.transform import Rotation

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.importers.logs.times import Times
from radiosurvey.processing.importers.logs.tracks.track import ABOVE_SEA, Fixes
from radiosurvey.processing.positions.given_track import ABOVE_HOME

_FUSED_TOPICS = ("vehicle_global_position", "home_position", "vehicle_attitude")
_GNSS_TOPICS, _FIX_3D = ("vehicle_gps_position", "sensor_gps"), 3


def read_ulog(path: Path) -> Fixes:
    """Read the fused position, or else the GNSS fixes. The receiver's reports put them on UTC."""
    try:
        with redirect_stdout(io.StringIO()), path.open("rb") as file:
            log = ULog(file, [*_FUSED_TOPICS, *_GNSS_TOPICS])
        topics = {topic.name: topic.data for topic in log.data_list if topic.multi_id == 0}
        return _fixes(path, topics)
    except InputError:
        raise
    except Exception:  # pyulog raises nearly anything on a damaged file.
        raise InputError(f"{path} is damaged, or is no PX4 log.") from None


def _fixes(path: Path, topics: dict[str, dict[str, Array]]) -> Fixes:
    gnss = next((topics[name] for name in _GNSS_TOPICS if name in topics), {})
    fixed = gnss.get("fix_type", np.zeros(0)) >= _FIX_3D
    gnss = {name: column[fixed] for name, column in gnss.items()} if fixed.any() else {}
    fix_s = gnss.get("timestamp", np.zeros(0)) / 1e6 + gnss.get("timestamp_time_relative", 0) / 1e6
    if fused := topics.get("vehicle_global_position"):
        boot_s = fused.get("timestamp_sample", fused["timestamp"]) / 1e6
        points = np.column_stack([fused["lat"], fused["lon"], fused["alt"]])
    elif "latitude_deg" in gnss:  # From PX4 1.15 on.
        names = "latitude_deg", "longitude_deg", "altitude_msl_m"
        boot_s, points = fix_s, np.column_stack([gnss[name] for name in names])
    elif gnss:
        boot_s = fix_s
        points = np.column_stack([gnss["lat"] / 1e7, gnss["lon"] / 1e7, gnss["alt"] / 1e3])
    else:
        raise InputError(f"{path} holds no track: PX4 never had a global position or a GNSS fix.")
    times = Times(boot_s, "start")
    if (utc_s := gnss.get("time_utc_usec", np.zeros(0)) / 1e6).any():
        times = Times(boot_s + np.median((utc_s - fix_s)[utc_s > 0]), "1970")
    # Home's height is a fused one. The receiver's own drifts from it by metres.
    home = topics.get("home_position") if fused else None
    points[:, 2] -= home["alt"][0] if home else 0
    attitudes = _attitudes(topics.get("vehicle_attitude", {}), times.seconds[0] - boot_s[0])
    return Fixes(times, points, ABOVE_HOME if home else ABOVE_SEA, attitudes=attitudes)


def _attitudes(topic: dict[str, Array], booted_s: float) -> Array | None:
    """PX4's quaternions have their scalar first."""
    if "q[0]" not in topic:
        return None
    quaternions = np.column_stack([topic[f"q[{n}]"] for n in (1, 2, 3, 0)])
    if not (good := np.linalg.norm(quaternions, axis=1) > 0.5).any():
        return None
    attitude_deg = Rotation.from_quat(quaternions[good]).as_euler("xyz", degrees=True)
    return np.column_stack([topic["timestamp"][good] / 1e6 + booted_s, attitude_deg])
