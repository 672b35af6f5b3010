import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import survey_text
from radiosurvey.figures.plan_outputs import plan_figure
from tests.builders import survey


def at(east_m, north_m):
    azimuth_deg, distance_m = math.degrees(math.atan2(east_m, north_m)), math.hypot(east_m, north_m)
    return Geod(ellps="WGS84").fwd(8.5, 47.4, azimuth_deg, distance_m)[1::-1]


def with_mast(east_m, north_m, height_m, **sections):
    return survey(beacon={"position": [*at(east_m, north_m), height_m]}, **sections)


@pytest.mark.parametrize(
    ("flight", "message"),
    [
        ({"height_m": 500}, "survey flies at 500 m"),
        ({"height_m": [20, 115]}, "return flies at 123 m"),
        ({"return_height_m": 121}, "return flies at 121 m"),
    ],
)
def test_a_height_above_120_m_needs_the_limit_raised(cli, tmp_path, flight, message):
    (tmp_path / "survey.toml").write_text(survey_text(survey(flight=flight)))
    for command in ("plan", "check", "fly", "params"):
        cli(command, tmp_path / "survey.toml", error=message)
    assert make_plans(survey(flight={**flight, "max_height_m": 510}))


@given(st.floats(-2, 5.6), st.floats(5, 15), st.floats(0, 10))
def test_a_mast_under_the_lines_is_refused_exactly_when_within_the_clearance(
    east_m, north_m, top_m
):
    beside_m = np.abs(east_m - 1.2 * np.arange(4)).min()
    distance_m = math.hypot(beside_m, max(7 - top_m, 0))
    if distance_m < 4.95:
        with pytest.raises(InputError, match="route passes"):
            make_plans(with_mast(east_m, north_m, top_m))
    elif top_m < 1.95:
        assert make_plans(with_mast(east_m, north_m, top_m))


def test_a_mast_beside_the_take_off_point_is_refused():
    with pytest.raises(InputError, match=r"route passes 3\.0 m"):
        make_plans(with_mast(-8, -7.5, 0.5))


def test_a_mast_on_the_way_out_to_a_later_line_is_refused_before_the_first_sortie():
    takeoff = dict(zip(("takeoff_latitude_deg", "takeoff_longitude_deg"), at(-5, -50), strict=True))
    with pytest.raises(InputError, match="way out to a line passes"):
        make_plans(with_mast(15, -30, 4, flight=takeoff, area={"lines": 45}))


def test_a_mast_that_only_a_return_would_meet_is_refused():
    takeoff = dict(zip(("takeoff_latitude_deg", "takeoff_longitude_deg"), at(-100, 0), strict=True))
    area = {"line_length_m": 100}
    with pytest.raises(InputError, match="return passes"):
        make_plans(with_mast(-50, 40, 12, flight=takeoff, area=area))
    assert make_plans(with_mast(-50, 40, 12, flight={**takeoff, "return_height_m": 18}, area=area))


@pytest.mark.parametrize(
    ("position", "message"), [([8.5, 47.4, 2], "swapped"), ([47.9, 8.5, 2], "56 km.*digits")]
)
def test_a_beacon_far_off_is_refused(position, message):
    with pytest.raises(InputError, match=message):
        make_plans(survey(beacon={"position": position}))


def test_the_preview_shows_the_beacon_and_the_line_numbers():
    (axes,) = plan_figure(make_plans(with_mast(20, 3, 2), {2, 3})).axes
    (beacon,) = (line for line in axes.lines if "Beacon" in line.get_label())
    assert beacon.get_xydata()[0] == pytest.approx([20, 3], abs=0.01)
    numbers = {text.get_text(): text.get_position()[0] for text in axes.texts if text.get_text()}
    assert numbers == pytest.approx({"2": 1.2, "3": 2.4})
