"""What `process --survey` may change of a flight, and what stays as it was recorded."""

import json
import shutil

import numpy as np
import pytest

import radiosurvey
from radiosurvey.acquisition.survey.corrections import correct
from radiosurvey.acquisition.survey_file import (
    EXAMPLES,
    changed,
    parse_survey,
    read_survey,
    survey_text,
)
from radiosurvey.processing.batch.sorties import difference
from radiosurvey.processing.sets.flags import Flag
from tests.builders import survey

MAST = [58.3398, 8.5204, 1.0]
AREA = {"latitude_deg": 58.34, "longitude_deg": 8.52}


@pytest.fixture
def later(released, tmp_path):
    def write(**sections):
        edited = changed(read_survey(released / "usrp-survey.toml"), **sections)
        (tmp_path / "later.toml").write_text(survey_text(edited))
        return tmp_path / "later.toml"

    return write


def sorties(released, folder, *beacons):
    """The released flight's two halves, each recorded with its own [beacon]."""
    line = radiosurvey.load(released / "usrp-flight.h5").rows["line"]
    cut = np.flatnonzero(line == line.max())[0]
    for is_late, beacon in enumerate(beacons):
        flight = shutil.copytree(released / "usrp-flight", folder / "ab"[is_late])
        header = json.loads((flight / "flight.json").read_text())
        header["survey"]["beacon"] |= beacon
        (flight / "flight.json").write_text(json.dumps(header))
        records = (flight / "blocks.jsonl").read_text().splitlines(keepends=True)
        own = [r for r in records if (json.loads(r).get("slot", cut * is_late) >= cut) == is_late]
        (flight / "blocks.jsonl").write_text("".join(own))
    return folder


@pytest.mark.parametrize(
    ("second", "why"),
    [
        ({}, "Joined 2 sorties"),
        ({"gain_db": 58}, "waveform or gains"),
        ({"position": [58.3399, 8.5204, 1]}, "positions are 11.1 m apart"),
    ],
)
def test_a_later_survey_does_not_make_sorties_alike(cli, released, later, tmp_path, second, why):
    first = {"gain_db": 68, "position": MAST}
    folder = sorties(released, tmp_path / "in", first, first | second)
    path = later(beacon={"gain_db": 68, "position": [58.3398, 8.5205, 1]})
    assert why in cli("process", folder, "-o", tmp_path, "-j1", "--survey", path)
    assert (tmp_path / "a+b.h5").exists() == (not second)
    info = radiosurvey.load(tmp_path / "b.h5").info
    assert info.survey.measure.beacon.gain_db == second.get("gain_db", 68)
    assert info.survey.measure.beacon.position == (58.3398, 8.5205, 1)
    assert info.as_recorded == {"beacon.position": second.get("position", MAST)}


def test_an_antenna_offset_is_corrected_and_the_rest_is_named(cli, released, later, tmp_path):
    path = later(receiver={"antenna_offset_m": [0, 0, 0.3], "gain_db": 11}, area={"lines": 9})
    text = cli("process", released / "usrp-flight", "-o", tmp_path, "-j1", "--survey", path)
    old, new = (radiosurvey.load(f / "usrp-flight.h5") for f in (released, tmp_path))
    assert "corrects receiver.antenna_offset_m" in text and "receiver.gain_db = 22" in text
    assert np.nanmedian(old.rows["z_m"] - new.rows["z_m"]) == pytest.approx(0.3, abs=0.02)
    assert new.info.route == old.info.route and new.info.survey.receiver.gain_db == 22


def test_other_lines_are_taken_only_on_request(released, later):
    flight, path = released / "usrp-flight", later(flight={"height_m": 12})
    with pytest.raises(radiosurvey.InputError, match=r"flight\.height_m = .*--survey-route"):
        radiosurvey.process(flight, survey=path)
    (moved,) = radiosurvey.process(flight, survey=path, survey_route=True)
    assert moved.info.route.heights_m.tolist() == [12]
    assert moved.flagged(Flag.OFF_SURVEY | Flag.NO_POSE).all()


def test_a_key_that_the_later_file_leaves_out_stays():
    recorded = survey(beacon={"position": MAST}, vehicle={"require_rtk": False})
    assert correct(recorded, survey()) == (recorded, [], [], False)


def test_each_joined_sortie_keeps_its_own_mast_and_link(cli, released, tmp_path):
    masts = [[*MAST[:2], height_m] for height_m in (1, 1.5)]
    folder = sorties(released, tmp_path / "in", *({"position": mast} for mast in masts))
    for name, gain in (("a", "1 dBi"), ("b", "5 dBi")):
        header = json.loads((path := folder / name / "flight.json").read_text())
        header["survey"]["link"] = {"transmit_antenna": gain, "receive_antenna": "isotropic"}
        path.write_text(json.dumps(header))
    assert "differ in [link]" in cli("process", folder, "-o", tmp_path / "out", "-j1")
    cli("process", folder, "-o", tmp_path / "out", "-j1", "--join")
    whole = radiosurvey.load(tmp_path / "out/a+b.h5")
    rows = whole.select(whole.kept).rows
    is_second = rows["sortie"] == 2
    assert rows["value_db"] - rows["corrected_db"] == pytest.approx(np.where(is_second, 5, 1))
    tops = np.array([[*whole.info.frame.to_xy(*mast[:2]), mast[2]] for mast in masts])
    wanted_m = np.linalg.norm(whole.xyz - tops[rows["sortie"] - 1], axis=1)
    assert is_second.any() and rows["distance_m"] == pytest.approx(wanted_m, rel=1e-5)


def test_a_later_antenna_does_not_inherit_the_mounting_of_the_recorded_one():
    hanging = {"receive_antenna": "monopole", "receive_roll_deg": 180, "transmit_downtilt_deg": 4}
    recorded = parse_survey({"area": AREA, "link": hanging})
    link = correct(recorded, parse_survey({"area": AREA, "link": {"receive_antenna": "3 dBi"}}))
    link = link.survey.measure.link
    assert (link.receive_roll_deg, link.transmit_downtilt_deg) == (0, 4)


def test_a_sortie_without_the_link_is_not_joined_to_one_with_it(released):
    plain = radiosurvey.load(released / "usrp-flight.h5")
    linked = plain.with_info(survey=changed(plain.info.survey, link={"transmit_power_dbm": 3}))
    assert "differ in [link]" in difference(linked, plain) and not difference(linked, linked)


def test_a_later_survey_does_not_hide_that_a_band_surveys_transmitter_was_moved(released):
    flight = radiosurvey.load(released / "usrp-flight.h5")
    settings = changed(EXAMPLES["band"], transmitter={"position": MAST})
    moved = {"transmitter.position": [58.3399, 8.5204, 1]}
    one, other = (flight.with_info(survey=settings, as_recorded=was) for was in (None, moved))
    assert "transmitter positions are 11.1 m apart" in difference(one, other)
