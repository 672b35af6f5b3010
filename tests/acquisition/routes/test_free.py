import numpy as np

from radiosurvey.acquisition.routes.free import Free
from radiosurvey.acquisition.routes.route import Motion


def test_only_what_is_read_after_ten_seconds_at_a_standstill_is_surplus():
    """Two readings a second: 20 s on the move, a wait of 30 s, 20 s more, and a wait of 5 s."""
    speed_m_s = np.repeat([1.0, 0.05, 1.0, 0.0], [40, 60, 40, 10])
    xyz = np.column_stack([np.cumsum(speed_m_s) / 2, np.zeros(150), np.ones(150)])
    xyz[5] = np.nan
    motion = Motion(
        np.arange(150) / 2, xyz, np.column_stack([speed_m_s, 0 * speed_m_s]), 0, np.zeros(150)
    )
    route = Free(spacing_m=10, reading_interval_s=0.5, height_m=1.5)
    numbers = route.line_numbers(motion)
    assert np.flatnonzero(numbers == 0).tolist() == [5]
    surplus = route.surplus(motion, numbers, np.ones(150, bool))
    assert np.flatnonzero(surplus).tolist() == list(range(60, 100))
