"""What lies between the simulated radios' ports, against closed forms."""

import json

import numpy as np
import pytest
from pyproj import Geod

from radiosurvey.acquisition.beacon.waveform import frame
from radiosurvey.acquisition.link.antenna import Table
from radiosurvey.acquisition.survey_file import EXAMPLES, changed, on_foot, survey_text
from radiosurvey.cli.scene import scene_of
from radiosurvey.sim.air.base import Listener
from radiosurvey.sim.air.beacon import BeaconAir
from radiosurvey.sim.bench import Bench, Setup, Slot
from radiosurvey.sim.radios.channel import Channel
from radiosurvey.sim.radios.tuner import State, Tuner
from radiosurvey.sim.true_world import true_world
from radiosurvey.sim.vehicles.events import Events
from radiosurvey.sim.vehicles.px4 import Px4
from radiosurvey.sim.world.link import OverTheAir
from radiosurvey.sim.world.settings import Propagation, Scene
from radiosurvey.sim.world.site import site_of
from tests.builders import survey

FREE = Scene(Propagation())
# Each gain names its direction: a tenth of the azimuth, and a hundredth of the elevation.
TELLING = Table.of("telling", [0, 350], [-90, 90], [[-0.9, 34.1], [0.9, 35.9]])


def south(metres, height_m=7, **link):
    longitude, latitude, _ = Geod(ellps="WGS84").fwd(8.5, 47.4, 180, metres)
    return changed(survey(beacon={"position": (latitude, longitude, height_m)}), link=link)


def truth_at(settings, scene, *attitude_deg):
    pose = [0, 0, 7, *np.radians(attitude_deg or (0, 0, 0))]
    return OverTheAir(settings, scene, 0).truth(np.array([pose]))


@pytest.mark.parametrize(("metres", "loss_db"), [(3, 41.25), (560, 86.67)])
def test_the_beacon_stands_where_the_survey_says_in_any_world(metres, loss_db):
    assert truth_at(south(metres), FREE)["link_gain_db"] == pytest.approx(-loss_db, abs=0.01)
    default = truth_at(south(metres), Scene())
    assert default["mean_path_loss_db"] == pytest.approx(loss_db, abs=0.01)
    assert abs(default["fading_db"]) < 12


def test_the_truth_gives_a_position_that_puts_the_default_beacon_in_the_same_place():
    position = true_world(Setup(survey=survey()))["beacon_position"]
    again = truth_at(survey(beacon={"position": position}), Scene())
    assert again == pytest.approx(truth_at(survey(), Scene()), abs=1e-4)


def test_a_walks_town_moves_to_a_beacon_on_another_continent():
    walk = on_foot(survey(beacon={"position": (35.7, -78.7, 10)}))
    assert OverTheAir(walk, FREE, 0).beacon == pytest.approx([45, -12, 10], abs=0.01)
    assert site_of(on_foot(survey(beacon={"position": (58.345, 8.52, 2)}))) == site_of(
        on_foot(survey())
    )


@pytest.mark.parametrize(
    ("attitude_deg", "azimuth_deg", "elevation_deg"),
    [((0, 0, 90), 90, 0), ((20, 0, 90), 90, 20), ((0, 20, 0), 180, 20), ((0, 20, 90), 90, 0)],
)
def test_the_receivers_antenna_turns_with_the_vehicle(attitude_deg, azimuth_deg, elevation_deg):
    """With the right side down or the nose up, what is to the right or behind seems higher."""
    true = truth_at(south(100, receive_antenna=TELLING), FREE, *attitude_deg)
    angles_deg = true["body_azimuth_deg"], true["body_elevation_deg"]
    assert angles_deg == pytest.approx((azimuth_deg, elevation_deg), abs=0.01)
    gain_db = azimuth_deg / 10 + elevation_deg / 100
    assert true["link_gain_db"] == pytest.approx(gain_db - 71.705, abs=0.01)


def test_cables_and_the_beacons_pointing_change_the_level_and_not_the_path_loss():
    cables = {"transmit_cable_loss_db": 2, "receive_cable_loss_db": 1}
    pointed = {
        "transmit_antenna": TELLING,
        "transmit_bearing_deg": 180,
        "transmit_downtilt_deg": 30,
    }
    true = truth_at(south(100, **cables, **pointed), FREE)
    assert true["path_loss_db"] == pytest.approx(71.705, abs=0.01)
    assert true["link_gain_db"] == pytest.approx(18 - 0.3 - 3 - 71.705, abs=0.01)


def test_the_ground_ray_leaves_downwards_and_arrives_from_below():
    """Monopoles send nothing down, and hear nothing from below."""

    def ground_ray_db(**link):
        pose = np.array([[0, 0, 7, 0, 0, 0]])
        gains = OverTheAir(south(20, 2, **link), Scene(), 0).paths(pose, pose[0])[0]
        return 20 * np.log10(abs(gains[0, 1]))

    for key in ("transmit_antenna", "receive_antenna"):
        assert ground_ray_db(**{key: "monopole"}) == pytest.approx(ground_ray_db() - 60)


def test_fading_stands_still_for_a_block_and_the_carrier_keeps_its_doppler_shift():
    link = OverTheAir(south(100), Scene(Propagation(k_factor_db=0)), 0)
    poses = np.array([[0, y_m, 7, 0, 0, 0] for y_m in (-0.32657 / 4, 0, 0.32657 / 4)])
    gains = link.paths(poses, poses[1])[0][:, 0]
    assert gains / gains[1] == pytest.approx([1j, 1, -1j], abs=1e-3)


def test_the_samples_hold_each_echo_however_late(tmp_path):
    settings, scene = scene_of(south(100), echo=("1000,-3", "80 us, -6 dB"))
    bench = Bench.create(tmp_path, Setup(survey=settings, scene=scene, receiver_ppm=0))
    for step in range(4):
        bench.advance(step, (0, 0, 7), False)
    rate_hz, air = 5e6, BeaconAir(bench)
    bench.state[[Slot.TX_RATE_HZ, Slot.TX_FREQUENCY_HZ]] = rate_hz, 918e6
    sent = np.exp(2j * np.pi * np.random.default_rng(0).uniform(size=40_000))
    bench.put_on_air(0, sent.astype(np.complex64))
    error, start = bench.setup.clock_error("beacon"), 2000
    start_s = start / rate_hz / (1 + error) + 100 / 299_792_458
    heard = air.samples(start_s, 30_000, Listener(918e6, rate_hz, error, np.ones_like, 0.003))
    late = np.lib.stride_tricks.sliding_window_view(sent, 30_000)[start - np.array([0, 5, 400])]
    taps = np.linalg.lstsq(late.T, heard, rcond=None)[0]
    assert 20 * np.log10(np.abs(taps[1:] / taps[0])) == pytest.approx([-3, -6], abs=0.01)
    assert np.abs(taps @ late - heard).max() < 0.01 * np.abs(heard).max()
    true = truth_at(settings, Scene(Propagation.of(echoes=[(1e-6, 0)])))
    assert (true["mean_delay_s"], true["delay_spread_s"]) == pytest.approx((0.5e-6, 0.5e-6))
    bench.close()


def test_the_command_writes_its_options_into_the_truth(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("radiosurvey.sim.runner.run", lambda *_: None)
    (path := tmp_path / "survey.toml").write_text(survey_text(south(50, transmit_power_dbm=3)))
    options = "--exponent 3 --shadowing 4 --decorrelation 9 --k-factor 0 --echo 500,-2 --airframe 6"
    said = cli("sim", path, "-o", tmp_path, *options.split(), "--receive-antenna", "3 dBi")
    truth = json.loads((tmp_path / "truth.json").read_text())
    stated = {"path_loss_exponent": 3, "shadowing_db": 4, "decorrelation_m": 9, "k_factor_db": 0}
    stated |= {"echoes": [{"delay_s": 5e-7, "level_db": -2}], "receive_antenna": "3 dBi"}
    assert truth.items() >= stated.items() and "The survey says 3, so" in said
    gain_dbi = np.loadtxt(tmp_path / "true_antenna.csv", delimiter=",", skiprows=1)[:, 2]
    assert np.ptp(gain_dbi) == pytest.approx(6, abs=0.05)
    assert "--reference-dbm -57.43" in cli("sim", path, "-o", tmp_path, "--cable", "40")
    assert not (tmp_path / "true_antenna.csv").exists()


@pytest.mark.parametrize(
    ("measure", "options", "message"),
    [
        ("band", "--k-factor 0", "--k-factor has no effect on a survey without the beacon"),
        (
            "band",
            "--fault beacon_stall",
            "beacon_stall has no effect on a survey without the beacon",
        ),
        (
            "lte",
            "--fault beacon_unplug",
            "beacon_unplug has no effect on a survey without the beacon",
        ),
        ("beacon", "--cable 40 --airframe 3", "--airframe has no effect with --cable"),
        ("beacon", "--decorrelation 5", "without --shadowing"),
        ("beacon", "--echo 500", "as 1000,-6"),
        ("beacon", "--echo 1e-6,-3", "delay of 1 to 100,000 ns"),
        ("beacon", "--receive-antenna yagi", "expected an antenna pattern"),
    ],
)
def test_options_that_cannot_hold_are_refused(cli, tmp_path, measure, options, message):
    (path := tmp_path / "survey.toml").write_text(survey_text(EXAMPLES[measure]))
    cli("sim", path, "-o", tmp_path / "sim", *options.split(), error=message)


def test_a_cable_delivers_its_level_and_the_pilot_arms_for_the_recorder(tmp_path):
    setup = Setup(survey=south(50, receive_cable_loss_db=5), scene=Scene(cable_db=30))
    bench, truth = Bench.create(tmp_path, setup), true_world(setup)
    tuner, sent = Tuner(bench, "receiver", 512), frame(setup.survey.measure.waveform, 0.7)
    tuner.rate_hz, tuner.decimation = 5e6, 8
    bench.state[[Slot.TX_RATE_HZ, Slot.TX_FREQUENCY_HZ, Slot.TX_GAIN_DB]] = 5e6, 918e6, 68
    bench.put_on_air(0, np.tile(sent, 5))
    burst = Channel(bench).receive(1e-3, 3 * len(sent), tuner, State(0, 918e6, 40))
    level_dbfs = 10 * np.log10(np.mean((burst.samples[len(sent) :] / 32768) ** 2) * 2)
    assert level_dbfs + truth["calibration_db"] == pytest.approx(truth["reference_dbm"], abs=0.02)
    assert truth["transmit_power_dbm"] - truth["reference_dbm"] == pytest.approx(30)

    events = Events(bench, px4 := Px4(setup))
    for px4.told_ready in (False, True):
        events.step()
        assert px4.navigator.armed == px4.told_ready
    bench.close()
