import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.platforms.px4.items import mission_items
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import read_survey, survey_text
from tests.builders import survey
from tests.turns import turning_survey

SPOTS = [(47.4, 8.5), (47.4002, 8.5003), (47.4004, 8.5)]


def test_a_turn_is_held_waypoints_whose_headings_step_clockwise():
    (plan,) = make_plans(turning_survey(height_m=9, yaw_deg=350, turn_spots=SPOTS[1]))
    items = mission_items(plan)[3:-1]
    assert {item.position for item in items} == {(*SPOTS[1], 9)}
    hold_s, _, _, yaw_deg = np.array([item.params for item in items]).T
    assert yaw_deg.tolist() == [(350 + 15 * n) % 360 for n in range(49)] and hold_s.min() == 0.75


@settings(max_examples=10)
@given(st.integers(2, 10), st.integers(1, 3), st.integers(1, 6))
def test_sorties_fit_a_pixhawk_and_visit_each_spot_at_each_height_once(turns, spots, heights):
    keys = {
        "turns": turns,
        "turn_spots": SPOTS[:spots],
        "height_m": list(range(5, 35, 5)[:heights]),
    }
    plans = make_plans(turning_survey(**keys, check_line=True))
    places = [line[1:5] for plan in plans for line in plan.lines]
    assert len(set(places)) == len(places) == sum(plan.stops for plan in plans) == spots * heights
    for plan in plans:
        assert len(plan.waypoints) == len(plan.lines) * (24 * turns + 1) + 25 <= 496


@pytest.mark.parametrize("spots", [SPOTS[:1], SPOTS])
def test_the_survey_file_keeps_its_spots_and_plan_tells_the_elevations(cli, tmp_path, spots):
    (path := tmp_path / "survey.toml").write_text(survey_text(turning_survey(turn_spots=spots)))
    assert read_survey(path).flight.turn_spots == tuple(spots)
    if len(spots) == 1:
        said = cli("plan", path, "-o", tmp_path)
        assert "Elevations seen: -9, -45 degrees" in said and "along a line" not in said


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"turns": 1}, "2 or more"),
        ({"turns": 0, "turn_spots": SPOTS}, "no effect without turns"),
        ({"readings_per_point": 5}, "different routes"),
        ({"turn_spots": [(8.5, 47.4)]}, r"km from the area.*\[latitude, longitude\]"),
        ({"turn_spots": [SPOTS[0], (47.40001, 8.5)]}, "5 m apart"),
        ({"turn_spots": [(47.39975, 8.5)], "height_m": 4}, "from the beacon's mast"),
        ({"height_m": 130}, "above flight.max_height_m"),
    ],
)
def test_what_is_unsafe_or_useless_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        make_plans(turning_survey(**keys))


def test_turns_need_the_beacons_position():
    with pytest.raises(InputError, match=r"beacon\.position"):
        survey(flight={"turns": 2})
