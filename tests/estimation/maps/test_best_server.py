import numpy as np
import pytest

from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.estimation.maps.best_server import map_cells
from radiosurvey.estimation.maps.fitting import MapOptions
from tests.builders import make_set

XY = np.stack(np.meshgrid(np.arange(0, 41, 4.0), np.arange(0, 21, 4.0)), -1).reshape(-1, 2)
FRAME, KRIGING = LocalFrame(47, 8), MapOptions("kriging")


def cell(name, xy, value_db, height_m=7.0, frame=FRAME):
    rows = {"z_m": np.zeros(len(xy)) + height_m}
    value_db = np.zeros(len(xy)) + value_db
    return make_set(xy, value_db, rows, cell=name, metric="rsrp", grid_spacing_m=4, frame=frame)


def winner(best, x_m, y_m):
    return best.cells[int(best.sample(best.server, np.array([x_m, y_m])))]


def test_the_strongest_cell_that_was_heard_nearby_wins():
    other = LocalFrame(47.001, 8, 40)
    sets = [
        cell("lte-west", XY, -80 - XY[:, 0] / 2),
        cell("lte-east", other.to_xy(*FRAME.to_wgs84(XY)), -100 + XY[:, 0] / 2, frame=other),
        cell("lte-once", np.array([[40.0, 20]]), -50),
        cell("nr-everywhere", XY, -40),
    ]
    cells, (best,) = map_cells(sets, KRIGING)
    assert [len(c.maps) for c in cells] == [1, 1, 0, 1]
    places = (17, 8), (23, 8), (40, 20), (40, 12)
    assert [winner(best, *xy)[4:] for xy in places] == ["west", "east", "once", "east"]
    assert best.share("lte-west") == pytest.approx(0.5, abs=0.03) and not best.share(
        "nr-everywhere"
    )
    assert best.sample(best.margin_db, np.array([8.0, 8])) == pytest.approx(12, abs=1)


def test_it_predicts_and_converts_like_any_map():
    sets = [cell("west", XY, -80 - XY[:, 0] / 2), cell("east", XY, -102 + XY[:, 0] / 2)]
    (best,) = map_cells(sets, KRIGING)[1]
    assert best.predict([[8, 8, 7], [36, 8, 7]]) == pytest.approx([-84, -84], abs=0.1)
    both = best.predict(best.points, return_std=True)
    np.testing.assert_allclose(both, [best.value_db.ravel(), best.std_db.ravel()])
    pixel = best.to_xarray().sel(x=36, y=8, method="nearest")
    assert (pixel.cell, pixel.server) == ("east", 1)
    assert pixel.margin_db.item() == pytest.approx(14, abs=0.7)
    table = best.to_dataframe()
    assert set(table.cell[table.x_m < 21]) == {"west"} and set(table.cell[table.x_m > 23]) == {
        "east"
    }


def test_sparing_the_weak_cells_changes_neither_winner_nor_margin():
    rng = np.random.default_rng(0)
    levels_db = rng.integers(-95, -60, (8, 1)) + rng.normal(0, 0.2, (8, 2)) @ XY.T
    cells, (best,) = map_cells([cell(f"c{n}", XY, v) for n, v in enumerate(levels_db)], KRIGING)
    every_db = np.array([each.maps[0].value_db for each in cells])
    second_db, first_db = np.sort(every_db, axis=0)[-2:]
    np.testing.assert_allclose([best.value_db, best.margin_db], [first_db, first_db - second_db])
    names = np.array(best.cells)[best.server.astype(int)]
    np.testing.assert_array_equal(names, np.char.add("c", every_db.argmax(axis=0).astype(str)))


def test_a_few_scattered_readings_do_not_fill_the_blank_beside_a_road():
    along_m = np.arange(0, 1000, 10.0)
    road = np.vstack([np.c_[along_m, 0 * along_m], np.c_[0 * along_m, along_m]])
    scattered = np.array([[990.0, 0], [600, 0], [0, 990], [0, 400]])
    sets = [
        make_set(xy, value_db, cell=name, metric="rssi")
        for name, xy, value_db in (
            ("all along", road, -85 + np.sin(road.sum(axis=1) / 30)),
            ("scattered", scattered, np.array([-60.0, -80, -84, -62])),
        )
    ]
    cells, (best,) = map_cells(sets, KRIGING)
    own, on_road, beside = cells[1].maps[0], [[980.0, 0]], [[600.0, 150]]
    assert own.predict(beside) > -80 and np.isnan(best.predict(beside))
    assert best.predict(on_road) == pytest.approx(own.predict(on_road))


def test_each_height_has_its_own_best_server():
    xy, height_m = np.vstack([XY, XY]), np.repeat([10.0, 30], len(XY))
    sets = [cell("low", xy, -60 - height_m, height_m), cell("high", xy, -100 + height_m, height_m)]
    assert [best.cells for best in map_cells(sets, KRIGING)[1]] == [["low"], ["high"]]


def test_a_log_of_several_cells_at_once_is_mapped_by_cell(cli, tmp_path):
    rows = [f"{x},{y},{-80 - x},<b>$_\\x$\n{x},{y},{x - 120},=b" for x, y in XY[:22]]
    (tmp_path / "a.csv").write_text("\n".join(["x_m,y_m,rssi,cell", *rows]))
    cli("import", tmp_path / "a.csv", "-o", tmp_path / "a.h5")
    cli("map", tmp_path / "a.h5", "-o", tmp_path, "--metric", "sinr", error="only rssi")
    assert "2 of 2 cells" in cli("map", tmp_path / "a.h5", "-o", tmp_path, "--estimator", "knn")
    page = (tmp_path / "report.html").read_text()
    assert (
        "&lt;b&gt;" in page and "<b>" not in page and ",'=b," in (tmp_path / "map.csv").read_text()
    )
    assert 'href="cells/b-rssi/report.html"' in page
    assert (tmp_path / "cells/b-rssi/map.png").exists()
