"""Makes a log like that of the WiGLE app on a walk through a town."""

import numpy as np

from radiosurvey.acquisition.core.frame import LocalFrame

_HEAD = (
    "WigleWifi-1.4,appRelease=0,model=none\n"
    "MAC,SSID,AuthMode,FirstSeen,Channel,RSSI,CurrentLatitude,CurrentLongitude,AltitudeMeters,"
    "AccuracyMeters,Type\n"
)


def write_wifi_log(path, rows=1900, access_points=560, scans=330, seed=0):
    """Most access points are heard once or twice, through walls, and a few along a whole street."""
    rng = np.random.default_rng(seed)
    heading = np.cumsum(rng.choice([-np.pi / 2, 0, np.pi / 2], scans, p=[0.02, 0.96, 0.02]))
    true_xy = np.cumsum(9 * np.c_[np.cos(heading), np.sin(heading)], axis=0)
    accuracy_m = rng.choice([4, 6, 8, 12, 24], scans)
    xy = true_xy + rng.normal(0, accuracy_m[:, None] / 2**0.5, true_xy.shape)
    places = true_xy[rng.integers(scans, size=access_points)] + rng.normal(
        0, 20, (access_points, 2)
    )
    distance_m = np.linalg.norm(true_xy[:, None] - places, axis=-1)
    level_db = rng.normal(-42, 9, access_points) - 15 * np.log10(distance_m**2 + 25)
    level_db += rng.normal(0, 5, level_db.shape)

    # Each one's strongest reading, and then the strongest of those that a scan did not miss.
    rank = np.where(rng.random(level_db.shape) < 0.4, level_db, -np.inf)
    rank[level_db.argmax(axis=0), np.arange(access_points)] = np.inf
    listed = np.unravel_index(np.sort(np.argsort(-rank, axis=None)[:rows]), rank.shape)
    latitude_deg, longitude_deg = LocalFrame(46.2, 7.9).to_wgs84(xy)
    times = np.datetime64("2024-05-14T10:00:00") + 6 * np.arange(scans)
    lines = (
        f"02:00:00:00:{n // 256:02x}:{n % 256:02x},net{n},[ESS],{str(times[s]).replace('T', ' ')},"
        f"6,{max(level_db[s, n], -96):.0f},{latitude_deg[s]:.7f},{longitude_deg[s]:.7f},500,"
        f"{accuracy_m[s]},WIFI\n"
        for s, n in zip(*listed, strict=True)
    )
    path.write_text(_HEAD + "".join(lines))
    return path
