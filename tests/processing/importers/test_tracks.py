"""Logs without positions, joined to a flight's track by time."""

import io
import lzma
import struct
import zipfile
from datetime import UTC, datetime

import numpy as np
import psutil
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
    fused = ULog(str(path), ["vehicle_local_position"]).data_list[0].data
    heading = np.interp(fixes["timestamp"], fused["timestamp"], np.unwrap(fused["heading"]))
    assert np.median(np.abs((log.rows["yaw_deg"] - np.degrees(heading) + 180) % 360 - 180)) < 1
    assert np.abs([log.rows["roll_deg"], log.rows["pitch_deg"]]).max() < 30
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


@pytest.mark.parametrize("name", ["a.ulg", "a.tlog", "a.csv", "a.bin", "a.gpx", "a.kml", "a.kmz"])
def test_a_file_that_is_no_track(join, tmp_path, name):
    (tmp_path / name).write_bytes(bytes(range(256)) * 9)
    join([1, 2], tmp_path / name, error=name)


# A flight north from 47 degrees at 11 m/s, 30 m above a field at 500 m, from 2024-05-18 16:00 UTC.
START_S = datetime(2024, 5, 18, 16, tzinfo=UTC).timestamp()
FIXES = [(f"2024-05-18T16:00:{s:02d}Z", 47 + s * 1e-4, 8.0) for s in range(0, 60, 5)]
KML = '<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2">'


def gpx(fixes=FIXES):
    points = "".join(
        f'<trkpt lat="{lat}" lon="{lon}"><ele>530</ele><time>{time}</time></trkpt>'
        for time, lat, lon in fixes
    )
    head = '<gpx version="1.1" creator="t" xmlns="http://www.topografix.com/GPX/1/1">'
    return f"{head}<trk><trkseg>{points}</trkseg></trk></gpx>".encode()


def kml_track():
    whens = "".join(f"<when>{time}</when>" for time, *_ in FIXES)
    places = "".join(f"<gx:coord>{lon} {lat} 530</gx:coord>" for _, lat, lon in FIXES)
    return f"{KML}<Placemark><gx:Track>{whens}{places}</gx:Track></Placemark></kml>".encode()


def kml_points():
    marks = "".join(
        f"<Placemark><TimeStamp><when>{time}</when></TimeStamp>"
        f"<Point><coordinates> {lon}, {lat},530 </coordinates></Point></Placemark>"
        for time, lat, lon in FIXES
    )
    return f"{KML}<Document><Folder>{marks}</Folder></Document></kml>".encode()


def kmz():
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("doc.kml", kml_track())
    return packed.getvalue()


def dataflash(fused):
    """The layouts are those of ArduPilot's LogStructure.h. The vehicle booted at 15:58:20."""

    def message(number, layout, *values):
        return bytes([0xA3, 0x95, number]) + struct.pack("<" + layout, *values)

    gps = b"TimeUS,I,Status,GMS,GWk,NSats,HDop,Lat,Lng,Alt,Spd,GCrs,VZ,Yaw,U"
    formats = [
        (128, 89, b"FMT", b"BBnNZ", b"Type,Length,Name,Format,Columns"),
        (130, 51, b"GPS", b"QBBIHBcLLeffffB", gps),
        (131, 31, b"POS", b"QLLfff", b"TimeUS,Lat,Lng,Alt,RelHomeAlt,RelOriginAlt"),
        (132, 17, b"ATT", b"QccC", b"TimeUS,Roll,Pitch,Yaw"),
    ]
    log = [message(128, "BB4s16s64s", *described) for described in formats]
    log.append(message(130, "QBBIHBhiiiffffB", 10**6, 0, 1, *[0] * 12))  # Before the first fix.
    for s in range(60):
        boot_us, place = (100 + s) * 10**6, (470_000_000 + 1000 * s, 80_000_000)
        week_ms = (6 * 86_400 + 16 * 3600 + 18 + s) * 1000  # Saturday of GPS week 2314.
        fix = boot_us, 0, 3, week_ms, 2314, 12, 80, *place, 53_000, 0, 0, 0, 0, 1
        log.append(message(130, "QBBIHBhiiiffffB", *fix))
        log.append(message(132, "QhhH", boot_us, 500, -1000, (35_500 + 200 * s) % 36_000))
        log += [message(131, "Qiifff", boot_us, *place, 530, 30, 31)] if fused else []
    return b"".join(log)[:-5]  # The power was cut.


def airdata():
    header = (
        "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet),"
        "height_above_ground_at_drone_location(feet),altitude_above_seaLevel(feet), xSpeed(mph),"
        "altitude(feet),ascent(feet),message\n"
    )
    rows = (
        f"{n * 100},2024-05-18 16:00:{n // 10:02d},{47 + n * 1e-5},8,100,Available with HD 360 Pro"
        ',1740,0,1740,101,"Wind, strong"\n'
        for n in range(600)
    )
    return (header + "".join(rows)).encode()


@pytest.mark.parametrize(
    ("name", "content", "height_m"),
    [
        ("a.gpx", gpx, 530),
        ("stray.GPX", lambda: gpx([*FIXES[:2], (FIXES[2][0], -47.001, 8), *FIXES[3:]]), 530),
        ("a.kml", kml_track, 530),
        ("a.kml", kml_points, 530),
        ("a.kmz", kmz, 530),
        ("a.BIN", lambda: dataflash(fused=True), 30),
        ("a.bin", lambda: dataflash(fused=False), 530),
        ("airdata.csv", airdata, 30.48),
    ],
)
def test_each_kind_of_track(join, tmp_path, name, content, height_m):
    (tmp_path / name).write_bytes(content())
    log = join(START_S + np.array([-9, 2.5, 11, 54, 70]), tmp_path / name)
    assert log.kept.tolist() == [False, True, True, True, False]
    north_deg = log.rows["latitude_deg"][1:4]
    assert north_deg == pytest.approx([47.00025, 47.0011, 47.0054], abs=1e-7)
    assert log.rows["longitude_deg"][1:4] == pytest.approx(8)
    assert log.rows["z_m"][1:4] == pytest.approx(height_m)
    if name.lower() == "a.bin":
        assert log.rows["yaw_deg"][1:4] == pytest.approx([0, 17, 103], abs=1e-3)
        assert (log.rows["roll_deg"][1], log.rows["pitch_deg"][1]) == pytest.approx((5, -10))


def test_options_name_the_tracks_columns_or_are_refused(join, tmp_path):
    (tmp_path / "a.csv").write_bytes(airdata())
    log = join([START_S + 5], tmp_path / "a.csv", "--height", "altitude(feet)")
    assert log.rows["z_m"] == pytest.approx(1740 * 0.3048)
    (tmp_path / "a.gpx").write_bytes(gpx())
    join([START_S + 5], tmp_path / "a.gpx", "--height", "ele", error="no table")
    join([START_S + 5], tmp_path / "a.gpx", "--x", "time", error="cannot be used with --track")


def test_a_path_without_times_is_no_track(join, tmp_path):
    line = "<LineString><coordinates>8,47 8,47.1</coordinates></LineString>"
    (tmp_path / "a.kml").write_text(f"{KML}<Placemark>{line}</Placemark></kml>")
    join([START_S], tmp_path / "a.kml", error="no points with times")


def test_a_real_px4_log_without_its_fused_position(join, data, tmp_path):
    """The fused position of the whole log checks the GNSS fixes."""
    whole = data / "px4/aerialist_mission1.ulg"
    log = ULog(str(whole), ["vehicle_gps_position", "home_position"])
    log.write_ulog(str(tmp_path / "gnss.ulg"))
    utc_s = log.get_dataset("vehicle_gps_position").data["time_utc_usec"][5:-5] / 1e6 + 0.3
    fused, fixes = join(utc_s, whole), join(utc_s, tmp_path / "gnss.ulg")
    apart = apart_m(fixes, fused.rows["latitude_deg"], fused.rows["longitude_deg"])
    assert fixes.kept.all() and 0 < np.median(apart) < 1
    above_sea_m = log.get_dataset("vehicle_gps_position").data["alt"][5:-5] / 1e3
    assert fixes.rows["z_m"] == pytest.approx(above_sea_m, abs=0.5)
    assert fixes.info.height_datum == "above sea level"


def test_a_damaged_ardupilot_log_is_read_quietly(join, tmp_path, capfd):
    whole = dataflash(fused=True)
    (tmp_path / "a.bin").write_bytes(whole[:1958] + bytes(900) + whole[1958:])
    log = join([START_S + 50], tmp_path / "a.bin")
    assert log.rows["latitude_deg"] == pytest.approx(47.005, abs=1e-7)
    assert not capfd.readouterr().err
    (tmp_path / "a.bin").write_bytes(whole[:93] + b"\0" + whole[94:])  # The length of GPS.
    join([START_S + 50], tmp_path / "a.bin", error="damaged")
    assert not [file for file in psutil.Process().open_files() if file.path.endswith("a.bin")]


def test_two_tracks_of_one_time_are_refused_and_two_in_turn_are_read(join, tmp_path):
    def track(first_s, latitude_deg):
        points = (
            f'<trkpt lat="{latitude_deg}" lon="{8 + n * 2e-5}">'
            f"<time>2024-05-14T10:00:{first_s + n:02}Z</time></trkpt>"
            for n in range(20)
        )
        return f"<trk><trkseg>{''.join(points)}</trkseg></trk>"

    times, path = ["2024-05-14 10:00:05.5", "2024-05-14 10:00:35.5"], tmp_path / "a.gpx"
    path.write_text(f"<gpx>{track(0, 46)}{track(0, 46.0003)}</gpx>")
    join(times, path, error="several tracks of the same time")
    path.write_text(f"<gpx>{track(30, 46.0003)}{track(0, 46)}{track(0, 46)}</gpx>")
    assert join(times, path).rows["latitude_deg"] == pytest.approx([46, 46.0003], abs=1e-7)
