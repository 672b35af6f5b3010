"""Squares of ray-traced towns, from scenes that are made up here."""

import numpy as np
import pytest

import radiosurvey
from radiosurvey import InputError
from radiosurvey.estimation.study.patches import SyntheticPatch
from radiosurvey.estimation.study.ray_traced import RayTraced

X, Y = np.indices((48, 48))
STREET = (X % 8 < 3) | (Y % 8 < 3)


def save(folder, split, gains=(1e-9, 3e-9), masts_m=(0, 150), **changes):
    path = folder / "ray-traced" / split / "town.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    gain, masts_xy = np.multiply.outer(gains, STREET), np.column_stack([masts_m, masts_m])
    np.savez(path, **{"gain": gain, "street": STREET, "transmitters_xy_m": masts_xy} | changes)
    return path


def test_a_map_sums_two_transmitters_nearby_and_leaves_out_the_buildings(tmp_path):
    save(tmp_path, "train", (1e-9, 3e-9, 1), (0, 150, 5000))
    for level_dbm in RayTraced(tmp_path).draw_many(np.random.default_rng(0), 10):
        assert level_dbm[np.isfinite(level_dbm)] == pytest.approx(30 - 90 + 10 * np.log10(4))
        assert np.isnan(level_dbm).mean() == 25 / 64
        task = SyntheticPatch(level_dbm, 0).task("rmse_g_all", 50)
        assert (len(task.xy), len(task.hidden_xy), len(task.buildings_xy)) == (50, 624, 400)
        assert not set(map(tuple, task.buildings_xy)) & set(map(tuple, task.hidden_xy))


def test_the_study_scores_the_test_town(tmp_path):
    save(tmp_path, "train")
    rough = 10 ** (np.random.default_rng(0).normal(-90, 6, STREET.shape) / 10) * STREET
    save(tmp_path, "test", gain=[rough, rough])
    rows = radiosurvey.benchmark("ray-traced", tmp_path, ["knn"], patches=10, tuning_patches=2)
    assert 5.5 < rows[-1]["error_db"] < 7


def test_bad_scenes_are_named(tmp_path):
    def refused(message):
        with pytest.raises(InputError, match=message):
            RayTraced(tmp_path).draw(np.random.default_rng(0))

    refused("ray_traced_maps.py")
    for changes, message in [
        ({"gains": (-90, -80)}, "not in dB"),
        ({"gains": (1, 1, 1)}, "each of the transmitters"),
        ({"transmitters_xy_m": np.zeros((2, 3))}, "each of the transmitters"),
        ({"gains": (0, 0)}, "more rays"),
    ]:
        path = save(tmp_path, "train", **changes)
        refused(message)
    path.write_bytes(path.read_bytes()[:-50])
    refused("cut short")
