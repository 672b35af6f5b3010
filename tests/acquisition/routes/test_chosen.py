import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import radiosurvey
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.routes.airspace import Airspace
from radiosurvey.acquisition.routes.kinds import route_of
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey.legs_file import legs_text, with_legs
from radiosurvey.acquisition.survey_file import changed, read_survey, survey_text
from radiosurvey.processing.batch.sorties import join, runs_of_sorties
from radiosurvey.processing.positions.check_line import with_check_line
from radiosurvey.processing.positions.placing import flight_info, on_route_flown
from radiosurvey.processing.quality.coverage import complete_lines
from radiosurvey.processing.quality.flight import judge_flight
from tests.builders import survey
from tests.paths import followed

AREA = {"lines": 5, "line_spacing_m": 10, "line_length_m": 40}
SURVEY = survey(area=AREA, flight={"check_line": True}, receiver={"blocks_per_s": 5})
# The second crosses the first. The third and the fourth run 1.5 m beside the first.
LEGS = ((5, 0, 5, 40, 7), (5, 40, 0, 3, 7), (6.5, 10, 6.5, 26, 7), (3.5, 35, 3.5, 15, 7))
LEGS += ((3.5, 15, 38, 30, 7),)
CHOSEN = with_legs(SURVEY, tuple(tuple(map(float, leg)) for leg in LEGS))
CORNERS = st.tuples(st.floats(-5, 45), st.floats(-10, 50), st.sampled_from([5.0, 5.0, 5.0, 9.0]))


@pytest.mark.parametrize("autopilot", ["px4", "ardupilot"])
@settings(max_examples=12)
@given(st.lists(CORNERS, min_size=3, max_size=9), st.booleans(), st.sampled_from([0, 3]))
def test_what_the_airspace_allows_is_planned_in_its_time_and_fence(
    autopilot, corners, check, readings
):
    mast = (*map(float, SURVEY.area.frame.to_wgs84([33, 8])), 12.0)
    flight = {"height_m": [5, 9], "check_line": check, "readings_per_point": readings}
    settings = changed(SURVEY, flight=flight, beacon={"position": mast, "clearance_m": 2})
    space = Airspace(settings := changed(settings, vehicle={"autopilot": autopilot}))
    assume(legs := space.legs_through([space.corner(*corner) for corner in corners]))
    assume((duration_s := space.duration_s(legs)) < math.inf)
    (plan,) = make_plans(with_legs(settings, tuple(legs)))  # It refuses a way near the mast.
    assert plan.duration_s == pytest.approx(duration_s)
    assert plan.fence_xy[[0, 2]].tolist() == [[-20, -15 - 7.5], [55, 55 + 7.5 * (not readings)]]
    assert np.ptp(np.vstack([plan.fence_xy, plan.path_xy]), axis=0)[0] == 75
    assert {point.turned_deg for point in plan.waypoints} == {0}


def test_the_airspace_excludes_the_mast_and_the_bay_of_a_polygon():
    mast = (*map(float, SURVEY.area.frame.to_wgs84([33, 8])), 12.0)
    outline = [(0, 0), (0, 40), (12, 40), (12, 10), (40, 10), (40, 0)]
    for sections, leg in [
        ({"beacon": {"position": mast}}, (35, -5, 35, 30, 7)),
        ({"area": {"outline_m": outline}}, (5, 40, 40, 10, 7)),
    ]:
        space = Airspace(changed(SURVEY, **sections))
        assert space.duration_s([leg]) == math.inf > space.duration_s([(5, 0, 5, 40, 7)])


def test_legs_keep_their_own_readings_although_they_cross_and_lie_side_by_side():
    flight = followed(CHOSEN)
    assert complete_lines(flight) == {1, 2, 3, 4, 5}
    for number, (x0, y0, x1, y1, _) in enumerate(LEGS, 1):
        xy = flight.xy[flight.rows["line"][flight.kept] == number]
        ends_m = [np.hypot(*(xy - end).T) for end in ((x0, y0), (x1, y1))]
        assert np.allclose(sum(ends_m), length_m := math.dist((x0, y0), (x1, y1)))
        assert np.min(ends_m) >= 4 and len(xy) == pytest.approx((length_m - 8) / 0.8, abs=1.1)


def test_the_check_line_of_a_slanting_leg_shows_the_lag():
    slanting = with_legs(SURVEY, ((0.0, 0.0, 40.0, 30.0, 7.0),))
    flight = followed(slanting, level_db=lambda xyz: 4 * np.sin(xyz[:, 0] ** 2 / 80), lag_s=0.3)
    assert with_check_line(flight).info.check_lines[0].lag_s == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("suffix", [".h5", ".csv"])
def test_an_interrupted_sortie_and_its_rest_are_joined_to_the_lines(tmp_path, suffix):
    lines, cut = followed(SURVEY), followed(CHOSEN, share=0.55, name="cut")
    rest = followed(CHOSEN, {1, 2, 3, 4, 5} - complete_lines(cut), name="rest")
    assert list(runs_of_sorties([lines, cut, rest])) == [[0, 1, 2]]
    verdict = judge_flight(join([lines, cut]), [])
    assert verdict.lines_to_refly == [] and "--after" in verdict.findings[0].remedy
    whole = join([lines, cut, rest])
    whole.save(tmp_path / "whole.h5")
    radiosurvey.export(whole, tmp_path / "whole.csv", all=True)
    stored = (radiosurvey.load if suffix == ".h5" else radiosurvey.import_log)(
        tmp_path / f"whole{suffix}"
    )
    assert complete_lines(stored) == set(range(1, 11)) and stored.info.route == whole.info.route
    assert whole.kept.sum() == pytest.approx(lines.kept.sum() + followed(CHOSEN).kept.sum(), abs=6)


def test_a_survey_takes_its_legs_from_a_file_that_was_planned_for_it(tmp_path):
    path, legs = tmp_path / "survey.toml", tmp_path / "legs.json"
    legs.write_text(text := legs_text(CHOSEN))
    path.write_text(survey_text(changed(SURVEY, flight={"legs_file": "legs.json"})))
    assert read_survey(path).flight.legs_m == LEGS
    for old, new, message in [
        ("47.4", "47.5", "another area"),
        ("38.0", "380.0", "another area"),
        ("7.0]", "70.0]", "another area"),
        ("26.0", "12.0", "leg 3 is too short"),
        ("38.0", "NaN", "damaged"),
        (text[200:], "", "damaged"),
    ]:
        legs.write_text(text.replace(old, new))
        with pytest.raises(InputError, match=message):
            read_survey(path)


def test_legs_that_the_recorder_did_not_know_go_only_to_the_flight_that_flew_them():
    for flown, kind in (SURVEY, "lawnmower"), (CHOSEN, "chosen_legs"):
        flight = followed(flown).with_info(
            **flight_info(SimpleNamespace(survey=SURVEY, route=route_of(SURVEY)), CHOSEN)
        )
        placed = on_route_flown(flight)
        assert placed.info.route.kind == kind and complete_lines(placed) == {1, 2, 3, 4, 5}
