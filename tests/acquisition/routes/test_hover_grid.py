import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.platforms.px4.items import mission_items
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import CELLULAR_EXAMPLE, read_survey
from tests.builders import survey
from tests.modem_surveys import cellular_survey


def test_init_writes_the_papers_grid_and_plan_adds_up_its_sorties(cli, tmp_path):
    cli("init", "--cellular", path := tmp_path / "survey.toml")
    assert read_survey(path) == CELLULAR_EXAMPLE and "[beacon]" not in path.read_text()
    assert f"{(252 // 4 + 1) * (260 // 4 + 1):,} points" in cli("plan", path, "-o", tmp_path)
    text = path.read_text()
    for changed, message in (
        (text + "[receiver]\n", r"\[modem\] replaces \[receiver\]"),
        (text.replace("spacing_m = 4.0", "spacing_m = 1"), "readings_per_point = 0"),
        (text.replace("baud", "bauds"), "did you mean modem.baud"),
    ):
        path.write_text(changed)
        with pytest.raises(InputError, match=message):
            read_survey(path)


@given(st.integers(2, 12), st.integers(1, 70), st.floats(6, 300), st.sampled_from([[20], [9, 20]]))
def test_sorties_fit_and_stop_once_at_every_point(lines, steps, minutes, heights):
    flight = {"battery_minutes": minutes, "height_m": heights, "yaw_deg": 77}
    plans = make_plans(cellular_survey(lines, 4 * steps, flight))
    stops = [stop[:3] for plan in plans for stop in plan.waypoints]
    grid = [(4 * x, 4 * y, z) for x in range(lines) for y in range(steps + 1) for z in heights]
    assert sorted(stops) == grid
    assert np.abs(np.diff(stops, axis=0)[:, :2]).sum(axis=1).max() == 4
    assert all(plan.duration_s <= 60 * minutes and plan.stops + 4 <= 500 for plan in plans)
    assert [plans[0].lines_done(n) for n in (0, plans[0].stops)] == [0, len(plans[0].lines)]


def test_each_point_is_a_held_waypoint_at_the_surveys_heading():
    (plan,) = make_plans(cellular_survey(2, 8, {"yaw_deg": 77}, readings_per_s=2))
    items = mission_items(plan)[3:-1]
    assert [item.params for item in items] == [(3, 0.5, 0, 77)] * 6
    latitude, longitude, _ = np.array([item.position for item in items]).T
    assert Geod(ellps="WGS84").line_lengths(longitude, latitude) == pytest.approx([4] * 5, abs=0.03)


def test_a_radio_can_hover_too():
    (plan,) = make_plans(survey(area={"line_spacing_m": 4}, flight={"readings_per_point": 29}))
    assert plan.stops == 16 and {point.hold_s for point in plan.waypoints} == {2}
