"""Maps of other columns than the level, against the fields that the rows were drawn from."""

import re

import numpy as np
import pandas as pd
import pytest
import rasterio

import radiosurvey
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.processing.sets.flags import Flag
from tests.builders import lawnmower_xy, make_set

XY = lawnmower_xy(9, 32, 4, 1.6)
RESOLVED_NS = 200


def spread_ns(xy):
    return 90 * np.exp(xy[:, 0] / 10 + 0.3 * np.sin(xy[:, 1] / 8))


def loss_db(xy):
    return 40 + 10 * np.log10(np.sum((xy - [14, 16]) ** 2, axis=1) + 1)


@pytest.fixture(scope="module")
def flight():
    """The transmitter stands between two lines. Spreads under 200 ns are only limits."""
    rng = np.random.default_rng(0)
    drawn_ns = spread_ns(XY) * np.exp(rng.normal(0, 0.05, len(XY)))
    is_resolved, lost_db = drawn_ns > RESOLVED_NS, loss_db(XY) + rng.normal(0, 0.3, len(XY))
    is_heard = lost_db < 65
    rows = {
        "delay_spread_s": np.where(is_resolved & is_heard, drawn_ns * 1e-9, np.nan),
        "delay_spread_limit_s": np.where(~is_resolved & is_heard, RESOLVED_NS * 1e-9, np.nan),
        "mean_delay_s": np.maximum(XY[:, 0] - 16, 0) * 50e-9,
        "path_loss_db": np.where(is_heard, lost_db, np.nan),
        "path_loss_limit_db": np.where(is_heard, np.nan, 65),
        "limit_db": np.where(is_heard, np.nan, -65),
        "vx_m_s": 0.01 * XY[:, 1],
        "yaw_deg": XY[:, 0],
        "flags": np.where(is_heard, 0, Flag.BELOW_LIMIT).astype(np.uint32),
    }
    about = {"frame": LocalFrame(47, 8), "transmitter_xyz_m": (14, 16, 6), "grid_spacing_m": 4}
    return make_set(XY, np.where(is_heard, -lost_db, np.nan), rows, unit="dBFS", **about)


def shown(radio_map):
    mask = np.isfinite(radio_map.value_db.ravel())
    return radio_map.points[mask], radio_map.value_db.ravel()[mask]


@pytest.mark.parametrize(("estimator", "error"), [("auto", 0.05), ("knn", 0.25)])
def test_the_delay_spread_is_mapped_in_nanoseconds_with_its_limits(flight, estimator, error):
    (made,) = radiosurvey.make_maps(flight, column="Delay_Spread_s", estimator=estimator)
    xy, found_ns = shown(made)
    assert np.sqrt(np.mean(np.log(found_ns / spread_ns(xy)) ** 2)) < error
    assert made.label == "RMS delay spread (ns)" and made.dropout_share == 0
    assert made.predict(xy[:5]) == pytest.approx(found_ns[:5])
    assert spread_ns(xy).min() > 0.7 * RESOLVED_NS
    assert made.too_weak.ravel()[spread_ns(made.points) < 0.7 * RESOLVED_NS].all()


def test_path_loss_is_least_at_the_transmitter_and_keeps_its_lower_limits(flight):
    (loss,), (level,) = (radiosurvey.make_maps(flight, column=c) for c in ("path_loss_db", None))
    xy, found_db = shown(loss)
    assert np.sqrt(np.mean((found_db - loss_db(xy)) ** 2)) < 0.4
    assert loss.predict([[14, 16]])[0] < 43  # The nearest reading has 47 dB.
    np.testing.assert_allclose(loss.value_db, -level.value_db, atol=0.1)
    assert loss.label == "Path loss (dB)" and loss.too_weak.any()


def test_other_columns_get_no_trend_of_distance_and_keep_their_range(flight):
    (mean,), (speed,) = (
        radiosurvey.make_maps(flight, column=c) for c in ("mean_delay_s", "vx_m_s")
    )
    xy, found_ns = shown(mean)
    assert found_ns.min() == 0 and not mean.too_weak.any()
    assert np.abs(found_ns - np.maximum(xy[:, 0] - 16, 0) * 50).max() < 60
    xy, found_m_s = shown(speed)
    assert found_m_s == pytest.approx(0.01 * xy[:, 1], abs=0.01)
    assert speed.spread_unit == "m/s" and 0.1 < speed.threshold_db < 0.25


def test_every_file_has_the_columns_unit(cli, flight, tmp_path):
    flight.save(path := tmp_path / "set.h5")
    line = "map", path, "--column", "delay_spread_s", "--threshold", 1000, "-o", tmp_path
    output = cli(*line)
    assert "ns RMS" in output and "dB" not in output
    table = pd.read_csv(tmp_path / "map.csv")
    assert list(table)[3:6] == ["delay_spread_ns", "std_delay_spread_ns", "probability_above_1000"]
    assert set(table.unit) == {"ns"} and table.delay_spread_ns.min() > 0
    assert ((table.probability_above_1000 > 0.5) == (table.delay_spread_ns > 1000)).all()
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.units[:2] == ("ns", "ns") and file.descriptions[0] == "RMS delay spread"
    page = re.sub(
        r"(?s)<script.*?</script>|base64,[^\"]*", "", (tmp_path / "report.html").read_text()
    )
    about_map = page.partition("Checks of the data")[0]
    assert "RMS delay spread (ns)" in about_map and not re.search(r"\bdB(FS)?\b", about_map)
    cli(*line, "--estimator", "kriging", "--force")


def test_what_cannot_be_mapped_is_named(flight):
    limits = flight.select(~np.isfinite(flight.rows["delay_spread_s"]))
    for source, options, error in (
        (flight, {"column": "delay_spread"}, "it has delay_spread_s"),
        (flight, {"column": "sinr_db"}, "--metric sinr maps it"),
        (flight, {"column": "yaw_deg"}, "wraps at 360"),
        (flight, {"column": "vx_m_s", "metric": "rsrp"}, "--metric has no effect"),
        (flight, {"column": "vx_m_s", "combine": "linear-mean"}, "is for levels"),
        (limits, {"column": "delay_spread_s"}, "only limits of delay_spread_s, of 200 ns"),
    ):
        with pytest.raises(radiosurvey.InputError, match=error):
            radiosurvey.make_maps(source, **options)
