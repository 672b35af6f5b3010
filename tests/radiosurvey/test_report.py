import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from radiosurvey.acquisition.core.frame import LocalFrame
from tests.builders import lawnmower_xy, make_set

CHROMIUM = shutil.which("chromium")


@pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="chromium is not on PATH")
def test_the_report_reads_out_values_under_the_pointer_offline(cli, tmp_path):
    xy = np.tile(lawnmower_xy(lines=12), (2, 1))
    z_m = np.repeat([7.0, 12.0], len(xy) // 2)
    value_db = -60 + xy[:, 0] - 0.5 * xy[:, 1] - z_m
    info = {"unit": "</script>", "grid_spacing_m": 1.2, "frame": LocalFrame(47, 8, 30)}
    make_set(xy, value_db, {"z_m": z_m}, **info).save(tmp_path / "s.h5")
    cli("map", tmp_path / "s.h5", "-o", tmp_path, "--threshold", -70)
    made = {path.name for path in tmp_path.glob("map*")}
    assert made == {
        stem + end for stem in ("map", "map-12m") for end in (".png", ".csv", ".tif", ".kmz")
    }

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        troubles = []
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or troubles.append(r.url))
        page.goto((tmp_path / "report.html").as_uri())
        for explorer, height_m in zip(page.locator(".explorer").all(), (7, 12), strict=True):
            box = explorer.locator("canvas").bounding_box()
            for across, down, likely in ((0.2, 0.1, 0), (0.9, 0.9, 100)):
                explorer.locator("canvas").hover(
                    position={"x": across * box["width"], "y": down * box["height"]}
                )
                text = explorer.locator("output").inner_text()
                x_m, y_m, level_db, std_db, percent, _ = map(float, re.findall(r"-?[\d.]+", text))
                assert (x_m, y_m) == pytest.approx(
                    (14.4 * across - 0.6, 24.6 - 25.2 * down), abs=0.3
                )
                assert level_db == pytest.approx(-60 + x_m - 0.5 * y_m - height_m, abs=0.2)
                assert std_db < 0.5 and percent == likely and "</script>" in text
        assert troubles == []
