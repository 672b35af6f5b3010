"""`plan --after`, and the same options in the field."""

import numpy as np
import pytest

import radiosurvey
from radiosurvey.acquisition.survey_file import changed, read_survey, survey_text
from radiosurvey.api import next_flight
from radiosurvey.estimation.next_flight import need, search
from radiosurvey.processing.batch.sorties import join
from radiosurvey.processing.quality.coverage import complete_lines
from tests.builders import survey
from tests.paths import followed, shadow_db

AREA = {"lines": 5, "line_spacing_m": 10, "line_length_m": 40, "bearing_deg": 30}
SURVEY = survey(area=AREA, receiver={"blocks_per_s": 2})
FIRST = followed(SURVEY)
POINTS = np.random.default_rng(0).uniform([0, 0, 7], [40, 40, 7], (1500, 3))


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(search, "_MOVES", 1200)
    monkeypatch.setattr(need, "_PIXELS", 900)


def written(folder, settings=SURVEY):
    (folder / "survey.toml").write_text(survey_text(settings))
    return folder / "survey.toml"


def from_edge_m(xy):
    beyond_m = [28, 22] - xy[:, :2]
    return np.where(beyond_m.max(axis=1) > 0, np.hypot(*beyond_m.clip(0).T), -beyond_m.max(axis=1))


@pytest.mark.parametrize("threshold", [None, -59])
def test_the_sortie_seeks_the_shadows_edge_and_improves_the_map(tmp_path, threshold):
    (plan,) = radiosurvey.plan(written(tmp_path), after=FIRST, minutes=2, threshold=threshold)
    assert 108 < plan.duration_s <= 120 and plan.gain.after < 0.8 * plan.gain.before
    more = followed(plan.survey, name="more")
    assert np.mean(from_edge_m(more.xy) < 5) > 1.8 * np.mean(from_edge_m(POINTS) < 5)
    before, after = (
        np.std(
            radiosurvey.estimator("knn", k=1).fit(s.xy, s.value_db).predict(POINTS[:, :2])
            - shadow_db(POINTS)
        )
        for s in (FIRST, join([FIRST, more]))
    )
    assert after < 0.8 * before


def test_the_field_commands_take_the_legs_that_were_previewed(cli, tmp_path, monkeypatch):
    path, after = written(tmp_path), tmp_path / "first.h5"
    FIRST.save(after)
    said = cli("plan", path, "--after", after, "--minutes", 2, "-o", tmp_path / "next")
    cli("plan", path, "-o", tmp_path / "next", error="--force")
    assert "Expected RMS error" in said and (tmp_path / "next/plan.png").exists()
    previewed = read_survey(
        written(tmp_path, changed(SURVEY, flight={"legs_file": "next/legs.json"}))
    )

    def flown(minutes):
        return next_flight.as_previewed(SURVEY, path, tmp_path, after, minutes, None).flight.legs_m

    with monkeypatch.context() as other_computer:
        other_computer.setattr(search, "_MOVES", 300)
        assert flown(2) == previewed.flight.legs_m != flown(1.9)
    (tmp_path / "next/legs.json").unlink()
    assert flown(2) == previewed.flight.legs_m


@pytest.mark.parametrize("keys", [{"height_m": [7, 10]}, {"readings_per_point": 2}])
def test_several_heights_and_hover_grids_get_a_sortie_too(tmp_path, keys):
    first = followed(settings := changed(SURVEY, flight=keys))
    (plan,) = radiosurvey.plan(written(tmp_path, settings), after=first, minutes=3)
    assert {line.height_m for line in plan.lines} == set(settings.flight.height_m)
    assert bool(plan.stops) == ("readings_per_point" in keys) and 160 < plan.duration_s <= 180
    whole = join([first, followed(plan.survey, name="more")])
    assert len(complete_lines(whole)) == len(first.info.route.lines) + len(plan.lines)


@pytest.mark.parametrize(
    ("sections", "options", "message"),
    [
        ({}, ["--minutes", 19], "more than flight.battery_minutes = 18"),
        ({}, ["--minutes", 0.3], "the shortest sortie takes about"),
        ({}, ["--minutes", "nan"], "minutes must be between"),
        ({}, ["--threshold", -90], "no contour at --threshold -90"),
        ({}, ["--lines", 2], "cannot be used with --lines"),
        ({"flight": {"height_m": 20}}, [], "measured at 7 m, and flight.height_m is 20"),
        ({"area": {"latitude_deg": 47.5}}, [], "too few readings in the survey's area"),
        ({"flight": {"profile_spots": (47.4, 8.5), "height_m": [5, 9]}}, [], "survey of an area"),
    ],
)
def test_what_cannot_be_planned_is_refused(cli, tmp_path, sections, options, message):
    FIRST.save(after := tmp_path / "first.h5")
    path = written(tmp_path, changed(SURVEY, **sections))
    cli("plan", path, "--after", after, *options, "-o", tmp_path / "next", error=message)
    assert not (tmp_path / "next").exists()


@pytest.mark.parametrize("command", ["plan", "check", "fly", "record"])
def test_minutes_need_a_set(cli, tmp_path, command):
    sim = [] if command == "plan" else ["--sim", tmp_path / "none"]
    cli(command, written(tmp_path), "--minutes", 5, *sim, "-o", tmp_path, error="without --after")
