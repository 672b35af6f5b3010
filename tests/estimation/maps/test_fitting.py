"""What a set knows must reach the estimator, whether or not readings are combined."""

import numpy as np
import pytest

from radiosurvey.estimation.maps.fitting import MapOptions, fit_set
from radiosurvey.estimation.maps.making import make_maps
from radiosurvey.processing.sets.flags import Flag
from tests.builders import lawnmower_xy, make_set

XY = lawnmower_xy(lines=12, length_m=13)
pytestmark = pytest.mark.parametrize("combine", [None, "db-mean", "linear-median"])


def fitted(combine, value_db, **rows):
    return fit_set(
        make_set(XY, value_db, rows, origin="beacon" if rows else "log"),
        MapOptions(combine=combine),
        1.2,
    )


def test_the_sets_transmitter_shapes_the_map(combine):
    """It stands 3 m below the readings, in a datum 100 m below both."""

    def error_db(transmitter_xyz_m):
        flight = make_set(
            xy,
            truth_db(xy),
            {"z_m": np.full(8, 107.0)},
            grid_spacing_m=1.2,
            transmitter_xyz_m=transmitter_xyz_m,
        )
        (radio_map,) = make_maps(flight, MapOptions(combine=combine))
        return np.nanstd(radio_map.value_db.ravel() - truth_db(radio_map.points))

    def truth_db(xy):
        return -10 * np.log10(np.square(xy - [8, 15]).sum(axis=1) + 3**2)

    xy = np.random.default_rng(0).uniform(1, 22, (8, 2))
    assert error_db((8, 15, 104)) < 0.3 * min(error_db(None), error_db((8, 15, 4)))


def test_verified_dips_are_no_dropouts(combine):
    grid_x, grid_y = np.rint(XY / 1.2).astype(int).T
    dips = (np.random.default_rng(0).random((12, 12)) < 0.2)[grid_x, grid_y]
    if not combine:
        dips = np.random.default_rng(0).random(len(XY)) < 0.2
    value_db = -60 + 0.3 * XY[:, 0] - 10 * dips
    verified = fitted(combine, value_db, std_error_db=np.full(len(XY), 0.1), limit_db=value_db)
    assert verified.dropout_share_ == 0
    assert fitted(combine, value_db).dropout_share_ > 0.05


def test_readings_with_large_errors_count_for_less(combine):
    truth_db, poor = 3 * np.sin(XY[:, 0] / 3) + XY[:, 1] / 3, np.rint(XY[:, 1] / 1.2) % 3 > 0
    value_db = truth_db + np.random.default_rng(0).normal(0, np.where(poor, 4, 0.05))
    told, untold = (
        fitted(combine, value_db, std_error_db=error_db, limit_db=value_db).predict(XY)
        for error_db in (np.where(poor, 4, 0.05), np.full(len(XY), 0.05))
    )
    assert np.std(told - truth_db) < 0.4 * np.std(untold - truth_db)


def test_limits_keep_a_shadow_deep(combine):
    below = np.abs(XY[:, 0] - 6) < 2
    model = fitted(
        combine,
        np.where(below, np.nan, -60 + 0.3 * np.sin(XY[:, 1])),
        flags=np.where(below, Flag.BELOW_LIMIT.value, 0),
        std_error_db=np.where(below, np.nan, 0.1),
        limit_db=np.where(below, -70, np.nan),
    )
    assert model.predict([[6, 6]]) < -71
