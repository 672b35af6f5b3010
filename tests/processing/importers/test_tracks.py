"""Logs without positions, joined to a flight's track by time."""

import lzma
from datetime import UTC, datetime

import numpy as np
import pytest
from pyproj import Geod
from pyulog import ULog

import radiosurvey
from tests.builders import real_exchange

GEOD = Geod(ellps="WGS84")


@pytest.fixture
def join(cli, tmp_path):
    def join(times, track, *options, error=None):
        (tmp_path / "log.csv").write_text("time,rssi\n" + "".join(f"{t},-70\n" for t in times))
        command = "import", tmp_path / "log.csv", "-o", tmp_path / "a.h5", "--track", track
        cli(*command, "--force", *options, error=error)
        return error or radiosurvey.load(tmp_path / "a.h5")

    return join


def apart_m(log, latitude_deg, longitude_deg):
    rows = log.rows
    return GEOD.inv(rows["longitude_deg"], rows["latitude_deg"], longitude_deg, latitude_deg)[2]


def test_a_real_px4_log(join, data):
    """The join uses the fused position. The receiver's own fixes, with their UTC, check it."""
    path = data / "px4/aerialist_mission1.ulg"
    fixes = {
        k: v[5:-5] for k, v in ULog(str(path)).get_dataset("vehicle_gps_position").data.items()
    }
    utc_s, place = fixes["time_utc_usec"] / 1e6, (fixes["lat"] / 1e7, fixes["lon"] / 1e7)
    log = join(utc_s, path)
    assert log.kept.all() and np.median(apart_m(log, *place)) < 1
    assert log.rows["z_m"][[0, -1]] == pytest.approx(0, abs=0.5)
    assert np.median(log.rows["z_m"]) == pytest.approx(3, abs=1)  # As its plan says.
    for offset_s in (-1, 1):
        shifted = join(utc_s, path, "--clock-offset", offset_s)
        assert np.nanmean(apart_m(shifted, *place)) > apart_m(log, *place).mean()

    local = [datetime.fromtimestamp(s + 7200, UTC).strftime("%H:%M:%S.%f") for s in utc_s]
    join(local, path, error="-7,201 s apart; see --clock-offset")
    assert join(local, path, "--clock-offset", "-2:00").xy == pytest.approx(log.xy, abs=1e-3)
    join(utc_s - utc_s[0], path, error="no common clock")
    assert join(utc_s - utc_s[0], path, "--clock-offset", 30).kept.sum() == pytest.approx(65, abs=3)


def test_a_real_ground_station_log_even_if_damaged(join, data, tmp_path):
    raw = lzma.decompress((data / "px4/px4-1.15.4-six-lines.tlog.xz").read_bytes())
    (tmp_path / "a.tlog").write_bytes(raw[:3_000_000] + raw[3_000_013:-7])
    fixes = [(t, m.lat / 1e7, m.lon / 1e7) for t, m in real_exchange(data) if m.get_msgId() == 24]
    stamps_s, *place = np.array(fixes[300:-20]).T
    log = join(stamps_s, tmp_path / "a.tlog")
    assert log.kept.all() and np.median(apart_m(log, *place)) < 0.3
    assert np.ptp(log.xy[:, 1]) > 20


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet)",
            lambda s: f"{1000 * s - 600:.0f},2024-05-18 16:00:{int(s):02d}",
        ),
        (
            "CUSTOM.date [local],CUSTOM.updateTime [local],"
            "OSD.latitude,OSD.longitude,OSD.height [ft]",
            lambda s: f"5/18/2024,4:00:{s:05.2f} PM",
        ),
    ],
)
def test_a_dji_track_with_a_gap(join, tmp_path, header, row):
    times_s = [n / 10 for n in range(6, 400) if not 200 < n < 300]
    rows = [f"{row(s)},{47 + s * 1e-4},8,100" for s in times_s]
    (tmp_path / "dji.csv").write_text("\n".join([header, f"{row(0.5)},0,0,0", *rows]))
    log = join(
        [f"2024-05-18T18:00:{s:02d}.25+02:00" for s in (0, 5, 25, 35, 45)], tmp_path / "dji.csv"
    )
    assert log.kept.tolist() == [False, True, False, True, False]
    assert log.rows["latitude_deg"][log.kept] == pytest.approx([47.000525, 47.003525], abs=1e-7)
    assert log.rows["z_m"][log.kept] == pytest.approx(30.48)
    join(["2024-05-19 16:00:05"], tmp_path / "dji.csv", error="do not overlap in time")


@pytest.mark.parametrize("name", ["a.ulg", "a.tlog", "a.csv"])
def test_a_file_that_is_no_track(join, tmp_path, name):
    (tmp_path / name).write_bytes(bytes(range(256)) * 9)
    join([1, 2], tmp_path / name, error=name)
