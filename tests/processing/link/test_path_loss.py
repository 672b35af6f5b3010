"""Path loss from recordings and logs, whose levels follow from a known loss by closed forms."""

import csv

import numpy as np
import pandas as pd
import pytest
from pymavlink.dialects.v20 import common
from pyproj import Geod
from scipy.spatial.transform import Rotation

import radiosurvey
from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.acquisition.beacon.waveform import frame
from radiosurvey.acquisition.survey_file import changed, read_survey, survey_text
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.link.geometry import GEOMETRY
from radiosurvey.processing.sets.flags import Flag
from tests.band_signals import CENTRE_HZ, RATE_HZ, carrier, white
from tests.builders import write_sigmf

GEOD = Geod(ellps="WGS84")
MAST = -33.9, -70.7, 4.0
AT = "--transmitter", "-33.9,-70.7,4"
LINK = """[link]
transmit_power_dbm = 10
transmit_cable_loss_db = 2
receive_cable_loss_db = 0.5
transmit_antenna = "dipole"
receive_antenna = "dipole"
"""
SENT_DBM = 7.5
DIPOLES = "--transmit-antenna", "dipole", "--receive-antenna", "dipole"


def dipole_db(cosine):
    return 10 * np.log10(1.641 * np.cos(np.pi / 2 * cosine) ** 2 / (1 - cosine**2))


def scene(count=12, tilt_deg=20, height_m=20.0, seed=0):
    """A track that leaves the mast, with the true loss and the level between two dipoles."""
    rng, time_s = np.random.default_rng(seed), np.arange(count)
    away_m, course_deg = 30 + 5.0 * time_s, 40 + 2.0 * time_s
    east, north, _ = GEOD.fwd([MAST[1]] * count, [MAST[0]] * count, course_deg, away_m)
    course = np.radians(course_deg)
    down_m = np.full(count, MAST[2] - height_m)
    ned = np.column_stack([away_m * np.cos(course), away_m * np.sin(course), down_m])
    distance_m = np.linalg.norm(ned, axis=1)
    attitude = rng.uniform(-1, 1, (count, 3)) * [tilt_deg, tilt_deg, 180]
    axis = Rotation.from_euler("ZYX", attitude[:, ::-1], degrees=True).apply([0, 0, 1])
    gain_db = dipole_db(down_m / distance_m) + dipole_db((axis * ned).sum(axis=1) / distance_m)
    loss_db = 31.7 + 20 * np.log10(distance_m)
    table = pd.DataFrame({"time": 1.7e9 + time_s, "lat": north, "lon": east, "agl": height_m})
    table[["roll", "pitch", "yaw"]] = attitude
    return table.assign(rssi=SENT_DBM - loss_db + gain_db), loss_db


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def stamped(n):
    return {"core:datetime": f"2023-11-14T22:13:{20 + n:02d}Z"}  # 1.7e9 s


@pytest.fixture
def toml(tmp_path):
    def write(text=LINK):
        (tmp_path / "link.toml").write_text(text)
        return tmp_path / "link.toml"

    return write


def test_a_calibrated_beacon_gives_the_loss_at_any_attitude(tmp_path, toml, cli):
    """The receiver shows 40 dB more than it gets. The last blocks are lost in its noise."""
    table, loss_db = scene()
    table["time"] += 0.002  # The blocks' middles.
    rng, beacon = np.random.default_rng(0), np.resize(frame(Waveform(), 0.5), 20_000)
    beacon /= np.sqrt(np.mean(np.abs(beacon) ** 2))

    def record(name, levels_dbm):
        blocks = [beacon * 10 ** (dbm / 20 + 2) + white(rng, 20_000, -60) for dbm in levels_dbm]
        return write_sigmf(tmp_path / f"{name}.sigmf-meta", np.array(blocks), "cf32_le", stamped)

    path, cable = record("a", [*table.rssi[:-2], -400, table.rssi.iloc[-1]]), record("c", [-70] * 6)
    track = tmp_path / "a.tlog"
    track.write_bytes(tlog(table))
    area = f"[area]\nlatitude_deg = {MAST[0]}\nlongitude_deg = -70.701\nbearing_deg = 70\n"
    survey = toml(f"{area}[beacon]\nposition = {list(MAST)}\n{LINK}")
    options = {"survey": survey, "track": track}
    (flight,) = radiosurvey.process(path, reference=cable, reference_dbm=-70, **options)
    rows, heard = flight.rows, flight.kept
    assert heard.sum() >= 10 and rows["path_loss_db"][heard] == pytest.approx(
        loss_db[heard], abs=0.03
    )
    assert rows["value_db"][heard] == pytest.approx(table.rssi[heard], abs=0.03)
    assert np.isnan(rows["path_loss_db"][10]) and np.isnan(rows["path_loss_limit_db"][:10]).all()

    said = cli("process", path, "--survey", survey, "--track", track, "-o", tmp_path / "out", "-j1")
    relative = radiosurvey.load(tmp_path / "out/a.h5").rows
    assert "no path_loss_db, which needs: levels in dBm (--reference)" in " ".join(said.split())
    assert "path_loss_db" not in relative
    assert (relative["corrected_db"] + loss_db)[heard] == pytest.approx(SENT_DBM + 40, abs=0.03)


def tlog(table):
    codec, log = common.MAVLink(None, 1, 1), b""
    for row in table.itertuples():
        place = round(row.lat * 1e7), round(row.lon * 1e7), 0, round(row.agl * 1e3)
        for message in (
            codec.global_position_int_encode(0, *place, 0, 0, 0, 0),
            codec.attitude_encode(0, *np.radians([row.roll, row.pitch, row.yaw]), 0, 0, 0),
        ):
            log += round(row.time * 1e6).to_bytes(8, "big") + message.pack(codec)
    return log


def test_a_walk_with_its_own_transmitter_in_one_channel(tmp_path, toml):
    """The noise in the channel is as strong as a quarter of the signal, and is taken off."""
    table, loss_db = scene(8, tilt_deg=0, height_m=1.5)
    table["time"] += 0.005
    rng, count = np.random.default_rng(0), 24_000
    levels_dbfs = [*(table.rssi[:-1] + 20), -300]
    noise_dbfs = levels_dbfs[-2] - 6 + 10 * np.log10(RATE_HZ / 200e3)

    def record(name, signals):
        def segment(n):
            return stamped(n) | {"core:frequency": CENTRE_HZ}

        path, rate = tmp_path / f"{name}.sigmf-meta", {"core:sample_rate": RATE_HZ}
        return write_sigmf(path, np.array(signals), "cf32_le", segment, **rate)

    path = record(
        "a", [carrier(rng, count, db, 3e5) + white(rng, count, noise_dbfs) for db in levels_dbfs]
    )
    cable = record("c", [carrier(rng, count, -30, 3e5) + white(rng, count, -80)] * 6)
    channels = ", ".join(
        f'{{ name = "{name}", centre_hz = {CENTRE_HZ + hz}, width_hz = 200e3 }}'
        for name, hz in (("other", -1.5e5), ("own", 3e5))
    )
    survey = toml(
        f"[walk]\n[band_power]\nchannels = [{channels}]\n{LINK}"
        f'[transmitter]\nposition = {list(MAST)}\nchannel = "own"'
    )
    track = saved(table[["time", "lat", "lon"]], tmp_path / "track.csv")
    (walk,) = radiosurvey.process(
        path, survey=survey, track=track, reference=cable, reference_dbm=-50
    )
    other, own = origin_of(walk).channel_sets(walk)
    assert own.rows["path_loss_db"][1:-1] == pytest.approx(loss_db[1:-1], abs=0.25)
    assert np.isnan(own.rows["path_loss_db"][-1]) and np.isnan(own.rows["body_azimuth_deg"]).all()
    assert own.rows["path_loss_limit_db"][-1] == pytest.approx(loss_db[-2] + 6, abs=0.5)
    assert other.info.transmitter_xyz_m is None and "path_loss_db" not in other.rows


def test_the_link_is_given_after_a_flight_and_outlives_its_files(released, tmp_path, cli):
    (tmp_path / "p.csv").write_text("elevation,gain_dbi\n-90,-6\n90,3\n")
    link = {"transmit_antenna": "3 dBi", "receive_antenna": "isotropic", "receive_roll_deg": 180}
    survey = read_survey(released / "usrp-survey.toml")
    mast = [*map(float, survey.area.frame.to_wgs84([-20, 5])), 1.0]
    text = survey_text(changed(survey, beacon={"position": mast}, link=link))
    (tmp_path / "s.toml").write_text(text.replace('= "isotropic"', '= "p.csv"'))
    said = cli(
        "process", released / "usrp-flight", "-o", tmp_path, "-j1", "--survey", tmp_path / "s.toml"
    )
    assert "link.transmit_power_dbm" in said
    (tmp_path / "p.csv").unlink()
    flight = radiosurvey.load(tmp_path / "usrp-flight.h5")
    rows = flight.select(flight.kept).rows
    assert rows["distance_m"] == pytest.approx(
        np.linalg.norm(flight.xyz - [-20, 5, 1], axis=1), 1e-4
    )
    assert rows["antenna_gain_db"] == pytest.approx(3 - 1.5 - rows["body_elevation_deg"] / 20)
    assert flight.info.survey.measure.link.receive_antenna.gain_db(0, 90) == 3
    assert_survives_export(flight, tmp_path)


def assert_survives_export(measurements, folder):
    radiosurvey.export(measurements, folder / "e.csv", all=True, force=True)
    again = radiosurvey.import_log(folder / "e.csv")
    assert again.info == measurements.info.model_copy(update={"fingerprint": None})
    assert again.rows.keys() == measurements.rows.keys()
    for name, column in measurements.rows.items():
        np.testing.assert_array_equal(again.rows[name], column, name)


def test_a_released_set_gets_its_geometry_when_it_is_read(released):
    flight = radiosurvey.load(released / "three-heights.h5")
    wanted_m = np.linalg.norm(flight.xyz - flight.info.transmitter_xyz_m, axis=1)
    assert flight.rows["distance_m"][flight.kept] == pytest.approx(wanted_m, abs=1e-3)


def test_logs_make_one_set_with_the_loss_of_each_row(tmp_path, toml, cli):
    (first, first_db), (second, second_db) = scene(), scene(9, height_m=50, seed=1)
    second[["roll", "pitch", "yaw"]] = np.radians(second[["roll", "pitch", "yaw"]])
    second = second.assign(time=second.time + 900).rename(
        columns=lambda c: c + " (rad)" * (c in "roll pitch yaw")
    )
    paths = saved(first, tmp_path / "a.csv"), saved(second.assign(hacc=2), tmp_path / "b.csv")
    cli("import", *paths, *AT, "--link", toml(), "-o", tmp_path / "a.h5")
    log = radiosurvey.load(tmp_path / "a.h5")
    assert log.rows["path_loss_db"] == pytest.approx([*first_db, *second_db], abs=0.005)
    assert log.rows["sortie"].tolist() == [1] * 12 + [2] * 9 and log.info.source == "a.csv + b.csv"
    assert log.rows["time_s"][[0, 12]].tolist() == [0, 900]
    assert log.rows["azimuth_deg"][:3] == pytest.approx([40, 42, 44], abs=1e-3)
    stronger = radiosurvey.import_log(paths, transmitter=MAST, link=toml(), transmit_power_dbm=13)
    assert stronger.rows["path_loss_db"] == pytest.approx(log.rows["path_loss_db"] + 3)
    log.rows["any_other_s"] = np.float32(1e-7) * log.rows["sortie"].astype(np.float32)
    assert_survives_export(log, tmp_path)


def test_limits_nulls_and_unknown_headings(tmp_path, toml):
    table, loss_db = scene(tilt_deg=0)
    table["rssi"] = table.rssi.astype(object).mask(table.index == 5, "NO_COVERAGE")
    table.loc[0, "agl"] = 900  # Two degrees from both dipoles' axes.
    table.loc[3, "yaw"] = np.nan
    log = radiosurvey.import_log(saved(table, tmp_path / "a.csv"), transmitter=MAST, link=toml())
    rows, gain_db = log.rows, scene(tilt_deg=0)[0].rssi[5] + loss_db[5] - SENT_DBM
    assert np.flatnonzero(log.flagged(Flag.UNSURE_GAIN)).tolist() == [0] and log.kept[0]
    assert np.flatnonzero(np.isnan(rows["path_loss_db"])).tolist() == [0, 5]
    assert rows["path_loss_db"][3] == pytest.approx(loss_db[3], abs=0.005)
    assert np.flatnonzero(np.isfinite(rows["path_loss_limit_db"])).tolist() == [5]
    assert rows["path_loss_limit_db"][5] == pytest.approx(
        SENT_DBM + gain_db - rows["limit_db"][5], abs=0.01
    )


def test_a_plain_export_keeps_the_limits_and_import_s_options_keep_the_link(tmp_path, toml, cli):
    (low, low_db), (high, high_db) = scene(), scene(height_m=50, seed=1)
    low["rssi"] = low.rssi.astype(object).mask(low.index == 5, "NO_COVERAGE")
    paths = saved(low, tmp_path / "a.csv"), saved(high, tmp_path / "b.csv")
    log, path = radiosurvey.import_log(paths, transmitter=MAST, link=toml()), tmp_path / "e.csv"
    assert radiosurvey.export(log, path) == 24 and log.below_limit.sum() == 1
    np.testing.assert_equal(radiosurvey.import_log(path).rows, log.rows)

    upper = radiosurvey.import_log(path, heights=(40, 60))
    assert upper.rows["path_loss_db"][upper.kept] == pytest.approx(high_db, abs=0.005)
    assert not upper.below_limit.any()
    radiosurvey.export(radiosurvey.import_log(path, unit="dB"), relative := tmp_path / "r.csv")
    assert "path_loss_db" not in radiosurvey.import_log(relative).rows
    again = radiosurvey.import_log(relative, unit="dBm")
    assert again.rows["path_loss_db"][:5] == pytest.approx(low_db[:5], abs=0.005)

    assert "without transmitter" in cli("import", path, "--missing", 0, "-o", tmp_path / "s.h5")
    cli("import", path, "--heights", 70, 80, "-o", tmp_path / "t.h5", error="no reading between")
    cli("import", tmp_path / "e.nc", "-o", tmp_path / "t.h5", error="only .csv is imported")


def test_a_logs_own_losses_keep_their_sign(tmp_path):
    table, loss_db = scene()
    between_ports_db = SENT_DBM - table.pop("rssi")
    path = saved(table.assign(pathloss=between_ports_db), tmp_path / "a.csv")
    for antenna, wanted_db in ((None, between_ports_db), ("dipole", loss_db)):
        antennas = {"transmit_antenna": antenna, "receive_antenna": antenna}
        log = radiosurvey.import_log(path, transmitter=MAST, **antennas)
        assert log.to_dataframe().path_loss_db.tolist() == pytest.approx(list(wanted_db), abs=0.005)
        assert log.value_db == pytest.approx(-between_ports_db.to_numpy())
        assert_survives_export(log, tmp_path)


def test_what_would_give_wrong_numbers_is_refused(tmp_path, cli):
    table, beam = scene()[0], tmp_path / "beam.csv"
    path = saved(table, tmp_path / "a.csv")
    beam.write_text(
        "az,el,gain\n"
        + "".join(f"{a},{e},{9 - a / 20}\n" for a in range(0, 360, 30) for e in (-90, 90))
    )

    def refused(error, *arguments):
        cli("import", *arguments, "-o", tmp_path / "a.h5", error=error)

    def edited(other):
        return saved(other, tmp_path / "b.csv")

    refused("LAT,LON,HEIGHT", path, "--transmitter", "-33.9,-70.7")
    refused("latitude first", path, "--transmitter", "-70.7,-33.9,4")
    refused("west are negative", path, "--transmitter", "-33.9,70.7,4")
    refused("pass --transmitter", path, *DIPOLES)
    refused("pass --receive-antenna", path, *AT, *DIPOLES[:2])
    refused("--transmit-bearing-deg", path, *AT, *DIPOLES, "--transmit-antenna", beam)
    refused(
        "receiver's yaw",
        edited(table.drop(columns="yaw")),
        *AT,
        *DIPOLES,
        "--receive-antenna",
        beam,
    )
    refused("levels in dBm", path, *AT, *DIPOLES, "--transmit-power-dbm", 0, "--unit", "dB")
    refused("2 cells", edited(table.assign(pci=table.index % 2)), *AT, *DIPOLES)
    refused("named twice", path, path)
    refused("heights are", path, edited(table.rename(columns={"agl": "altitude"})))
    refused("it holds RSRP", path, edited(table.rename(columns={"rssi": "rsrp"})))
    assert not (tmp_path / "a.h5").exists()


def test_the_aerpaw_flights_give_the_plain_fits(data):
    heights_m, wanted = (30, 50, 90, 110), [[2.64, 7.03], [2.72, 6.72], [2.90, 6.94], [3.10, 6.71]]
    flights = radiosurvey.import_log(
        [data / f"aerpaw/flight-{height_m}m.csv" for height_m in heights_m],
        transmitter="35.727451, -78.695974, 10",
    )
    rows = flights.rows
    assert rows.keys() >= set(GEOMETRY)
    for sortie, height_m in enumerate(heights_m):
        own = (rows["sortie"] == sortie + 1) & (np.abs(rows["z_m"] - height_m) <= 2)
        x, y = -10 * np.log10(rows["distance_m"][own]), rows["value_db"][own]
        line = np.polyfit(x, y, 1)
        assert [line[0], np.std(y - np.polyval(line, x))] == pytest.approx(
            wanted[sortie], abs=0.006
        )


def test_a_fine_pattern_is_exported_in_cells_that_a_spreadsheet_holds(tmp_path):
    gains_db = np.random.default_rng(0).normal(0, 0.3, (91, 360))
    pd.DataFrame(gains_db, range(-90, 91, 2)).to_csv(tmp_path / "fine.csv")
    antennas = {"transmit_antenna": "dipole", "receive_antenna": tmp_path / "fine.csv"}
    log = radiosurvey.import_log(
        saved(scene()[0], tmp_path / "a.csv"), transmitter=MAST, **antennas
    )
    assert_survives_export(log, tmp_path)
    with (tmp_path / "e.csv").open() as file:
        header, first, *_ = csv.reader(file)
    assert "radiosurvey_2" in header and max(map(len, first)) < 32_767


def test_without_heights_the_mast_stands_above_the_receiver(tmp_path, cli):
    path = saved(scene()[0].drop(columns="agl"), tmp_path / "a.csv")
    assert "taken as above the receiver" in cli("import", path, *AT, "-o", tmp_path / "a.h5")
    distance_m = radiosurvey.load(tmp_path / "a.h5").rows["distance_m"]
    assert distance_m == pytest.approx(np.hypot(30 + 5 * np.arange(12), 4), abs=1e-3)
