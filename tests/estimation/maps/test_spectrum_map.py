import numpy as np
import pandas as pd
import pytest

from tests.builders import lawnmower_xy, make_set

XY = lawnmower_xy(lines=10, length_m=12)


def test_each_sub_band_is_mapped_as_a_density_and_blank_where_lost(cli, tmp_path):
    levels_db = -60 + XY @ [[1, 0], [0, -1]]
    levels_db[XY[:, 0] > 7, 1] = np.nan
    bands = {"subband_hz": (917e6, 919e6), "subband_width_hz": (1e6, 1e5)}
    flight = make_set(XY, levels_db[:, 0], {"subband_db": levels_db}, grid_spacing_m=1.2, **bands)
    flight.save(tmp_path / "set.h5")
    cli("spectrum", tmp_path / "set.h5", "-o", tmp_path)
    table = pd.read_csv(tmp_path / "spectrum.csv")
    assert table.at_917000000_hz.values == pytest.approx(-120 + table.x_m, abs=0.3)
    near, far = table[table.x_m < 6], table[table.x_m > 7]
    assert near.at_919000000_hz.values == pytest.approx(-110 - near.y_m, abs=0.3)
    assert far.at_919000000_hz.isna().all() and table.unit[0].endswith("/Hz")


def test_a_smooth_spectrum_is_drawn_between_passes_that_lie_far_apart(cli, tmp_path):
    xy = np.array([(x, y) for x in range(0, 101, 20) for y in range(100)], float)
    levels_db = -60 + xy @ [[0.1, 0], [0, -0.1]]
    bands = {"subband_hz": (917e6, 919e6), "subband_width_hz": (1e6, 1e6)}
    make_set(xy, levels_db[:, 0], {"subband_db": levels_db}, grid_spacing_m=1, **bands).save(
        tmp_path / "set.h5"
    )
    cli("spectrum", tmp_path / "set.h5", "-o", tmp_path)
    table = pd.read_csv(tmp_path / "spectrum.csv")
    midway = table[table.x_m.between(48, 52)]
    assert len(midway) > 50
    assert midway.at_917000000_hz.values == pytest.approx(-120 + 0.1 * midway.x_m, abs=0.3)


def test_a_set_without_sub_bands_gets_the_remedy(cli, tmp_path):
    make_set(XY, XY[:, 0]).save(tmp_path / "set.h5")
    cli("spectrum", tmp_path / "set.h5", "-o", tmp_path, error="--subbands")
