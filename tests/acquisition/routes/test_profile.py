import numpy as np
import pytest

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.platforms.px4.items import mission_items
from radiosurvey.acquisition.platforms.px4.parameters import wanted_parameters
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.processing.positions.check_line import with_check_line
from radiosurvey.processing.quality.flight import judge_flight
from tests.builders import survey
from tests.paths import followed

SPOTS = [(47.4, 8.5), (47.4002, 8.5003)]


def climbing(beacon=None, **flight):
    keys = {"profile_spots": SPOTS, "height_m": [35, 5], "yaw_deg": 80} | flight
    return survey(flight=keys, receiver={"blocks_per_s": 4}, beacon=beacon or {})


def test_the_mission_climbs_and_descends_at_each_spot_on_one_heading():
    (plan,), (taller,) = make_plans(climbing()), make_plans(climbing(height_m=[5, 50]))
    items = mission_items(plan)[3:-1]
    assert [item.position for item in items] == [(*spot, z) for spot in SPOTS for z in (5, 35, 5)]
    assert {item.params[3] for item in items} == {80}
    # Up and down 15 m more, at both spots and on the way home.
    speed_m_s = wanted_parameters(climbing())["MPC_Z_V_AUTO_UP"]
    assert taller.duration_s - plan.duration_s == pytest.approx(6 * 15 / speed_m_s)


def test_readings_count_while_it_climbs_or_descends_and_a_cut_profile_is_flown_again():
    flight = followed(climbing())
    assert flight.kept.sum() == pytest.approx(4 * 30 / 1.5 * 4, abs=12)
    assert len(np.unique(flight.xy.round(3), axis=0)) <= 3 and np.ptp(flight.xyz[:, 2]) > 29
    assert judge_flight(flight, []).word == "good"
    assert judge_flight(followed(climbing(), share=0.65), []).lines_to_refly == [2]


@pytest.mark.parametrize("spots", [SPOTS[:1], SPOTS])
def test_the_check_climb_shows_the_lag(spots):
    settings = climbing(profile_spots=spots, check_line=True, height_m=[5, 20])
    flight = followed(settings, level_db=lambda xyz: 4 * np.sin(xyz[:, 2] ** 2 / 25), lag_s=0.4)
    (check,) = with_check_line(flight).info.check_lines
    assert check.lag_s == pytest.approx(0.4, abs=0.03) and abs(check.drift_db) < 0.1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"height_m": 7}, "the lowest and the highest"),
        ({"height_m": [5, 20, 40]}, "the lowest and the highest"),
        ({"height_m": [5, 115]}, "return flies at 123 m"),
        ({"turns": 2}, "different routes"),
        ({"readings_per_point": 5}, "different routes"),
        ({"profile_spots": [(8.5, 47.4)]}, "km from the area"),
        ({"beacon": {"position": (47.4002, 8.50032, 3)}}, "from the beacon's mast"),
    ],
)
def test_what_is_unsafe_or_unclear_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        make_plans(climbing(**keys))
