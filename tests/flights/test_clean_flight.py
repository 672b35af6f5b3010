"""One flight with the paper's radio settings, held against the simulator's truth."""

import json
import os
import random
import shutil

import numpy as np
import pytest
import sigmf

import radiosurvey
from radiosurvey.acquisition.capture import folder as capture
from radiosurvey.acquisition.receivers.radio.capture import DATA, META, TESTS
from radiosurvey.processing.sets.flags import LEFT_OUT, Flag
from tests.builders import survey
from tests.flights.rig import Flown, fly, orders, rms, vehicle_log

SPARE = Flag.FLOWN_TWICE | Flag.GAIN_TEST
SURVEY = survey(
    area={"bearing_deg": 0},
    flight={"yaw_deg": 90, "check_line": True},
    receiver={"block_samples": 100_000, "antenna_offset_m": [0.2, -0.1, 0.25]},
)


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    yield fly(folder, SURVEY, seed=3, speed=8)
    shutil.rmtree(folder)


def test_power_matches_the_world(flown):
    strong = (flown.truth.snr_db > 0) & ~flown.set.flagged(Flag.GAIN_TEST)
    assert strong.sum() > 500
    assert rms(flown.power_error_db[strong]) < 0.05


def test_positions_match_the_track_in_both_directions(flown):
    rows, error_m, kept = flown.set.rows, flown.position_error_m, flown.set.kept
    assert rms(error_m[kept]) < 0.04
    assert rms((rows["z_m"] - flown.truth.height_m)[kept]) < 0.04
    north, south = kept & (rows["vy_m_s"] > 0), kept & (rows["vy_m_s"] < 0)
    assert abs(error_m[north].mean() - error_m[south].mean()) < 0.04


def test_cut_blocks_each_get_their_own_position_and_together_the_blocks_power(flown):
    (cut,) = radiosurvey.process(flown.folder, block_samples=50_000)
    whole, kept = flown.set.rows, flown.set.kept
    power_db, y_m, flags = (cut.rows[n].reshape(-1, 2)[kept] for n in ("value_db", "y_m", "flags"))
    mean_db = 10 * np.log10(np.mean(10 ** (power_db / 10), axis=1))
    assert rms(mean_db - flown.truth.power_dbfs[kept]) < 0.05
    # The halves' middles lie 10 ms apart, on either side of the block's.
    assert (
        rms(y_m - whole["y_m"][kept, None] - np.outer(whole["vy_m_s"][kept], [-5e-3, 5e-3])) < 0.01
    )
    assert np.mean(flags & LEFT_OUT == 0) > 0.97
    verdict = radiosurvey.inspect(cut)
    assert verdict.word == "good" and verdict.lines_to_refly == []
    for samples, bound in ((15_000, "15,360 or more"), (100_001, "at most 100,000")):
        with pytest.raises(radiosurvey.InputError, match=f"--block-samples of {bound}"):
            radiosurvey.process(flown.folder, block_samples=samples)


def test_only_the_lines_are_kept_and_they_lie_on_the_grid(flown):
    flight = flown.set
    line = flight.rows["line"][flight.kept]
    assert np.bincount(line)[1:] == pytest.approx([13.2 / 3.7 * 15] * 4, abs=5)
    vehicle_x_m = flight.xy[:, 0] - 0.2  # Facing east, it has its antenna that far towards +x.
    assert np.abs(vehicle_x_m - 1.2 * (line - 1)).max() < 0.6
    assert flight.xy[:, 1].min() >= -0.6 and flight.xy[:, 1].max() <= 12.6
    assert flight.flagged(Flag.OFF_SURVEY | Flag.NO_POSE | SPARE)[~flight.kept].all()


def test_nothing_raises_an_alarm(flown):
    assert flown.troubles == set() and flown.verdict.lines_to_refly == []
    assert "pilot" not in vehicle_log(flown.bench.parent)


def test_the_vehicle_gets_two_orders_from_an_onboard_computer(flown):
    assert orders(flown.bench.parent) == ["400 accepted, mode hold", "176 accepted, mode mission"]
    assert "heartbeat of type 18" in vehicle_log(flown.bench.parent)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_capture_is_tagged_sigmf(flown):
    recording = sigmf.fromfile(flown.folder / META, skip_checksum=True)
    recording.validate()
    segments = recording.get_captures()
    assert recording.get_global_field("core:datatype") == "ci16_le"
    assert recording.sample_count == 100_000 * len(segments)
    segments = {segment["radiosurvey:block"]: segment for segment in segments}
    assert list(segments) == np.flatnonzero(~flown.set.flagged(Flag.GAIN_TEST)).tolist()
    assert 0.03 < 1 - len(segments) / len(flown.set.kept) < 0.04
    for block, segment in segments.items():
        ticks = segment["core:global_index"] - segments[0]["core:global_index"]
        assert ticks == pytest.approx(block * 5e6 / 15, abs=36)
    n = int(np.flatnonzero(flown.set.kept)[20])
    longitude, latitude, height = segments[n]["core:geolocation"]["coordinates"]
    truth = flown.truth
    assert (latitude, longitude) == pytest.approx(
        (truth.latitude_deg[n], truth.longitude_deg[n]), abs=1e-6
    )
    assert height == pytest.approx(32 + 41.3 + truth.height_m[n], abs=0.1)
    assert segments[n]["radiosurvey:fix_type"] == 6
    assert segments[n]["radiosurvey:attitude_deg"][2] == pytest.approx(90, abs=3)


@pytest.mark.parametrize("seed", range(3))
def test_files_cut_anywhere_give_the_same_readings_as_far_as_they_go(flown, tmp_path, seed):
    rng = random.Random(seed)
    shutil.copy(flown.folder / capture.HEADER, tmp_path)
    for name in (DATA, TESTS, capture.JOURNAL, capture.TELEMETRY):
        with (flown.folder / name).open("rb") as file:
            head = file.read(int(os.fstat(file.fileno()).st_size * rng.uniform(0.25, 0.3)))
        (tmp_path / name).write_bytes(head + b"\0" * 100 * name.endswith("jsonl"))
    cut = Flown(tmp_path, flown.bench).set
    assert cut.kept.sum() > 30
    np.testing.assert_array_equal(
        cut.value_db, flown.set.rows["value_db"][: len(cut.kept)][cut.kept]
    )
    assert set(cut.rows["lost_to"][cut.flagged(Flag.LOST)]) <= {b"cut_short"}
    (tmp_path / DATA).unlink()


def test_inspect_takes_a_capture(flown, cli):
    verdict = json.loads(cli("inspect", flown.folder, "--json"))
    assert verdict["verdict"] == "good" and len(verdict["findings"]) == 17


def test_a_set_is_not_reused_once_its_telemetry_has_changed(flown, cli, tmp_path):
    copy = tmp_path / "in/flight"
    shutil.copytree(flown.folder, copy, copy_function=os.link)
    (tmp_path / "in/killed").mkdir()
    shutil.copy(copy / capture.HEADER, tmp_path / "in/killed")
    (tmp_path / "in/killed" / capture.JOURNAL).touch()
    command = "process", tmp_path / "in", "-o", tmp_path / "out"
    assert "empty" in cli(*command)
    (copy / capture.TELEMETRY).unlink()
    (copy / capture.TELEMETRY).write_text("{\n")
    cli(*command, error="--force")
    (copy / capture.TELEMETRY).unlink()
    assert "flight.blocks.csv" in cli(*command)
