"""What the report opens with."""

import ast
import html
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import radiosurvey
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.trust import map_findings
from radiosurvey.figures.report import Report
from tests.builders import lawnmower_xy, make_set

XY = lawnmower_xy(lines=9, step_m=0.8)
NOISE_DB = np.random.default_rng(1).normal(size=len(XY))


def mapped(value_db, xy=XY, rows=None, **info):
    survey = make_set(xy, value_db, rows, grid_spacing_m=1.2, **info)
    return survey, radiosurvey.make_maps(survey)


def opening(survey, maps):
    page = (
        Report(MapOptions()).of_set(survey, maps, None).partition("<h2>")[0].partition("</h1>")[2]
    )
    return " ".join(html.unescape(re.sub("<.*?>", "", page)).split())


@pytest.fixture(scope="module")
def sloped():
    return mapped(-60 - XY[:, 1] + NOISE_DB, unit="dBFS")


def test_a_good_map_opens_with_its_error_which_is_the_noise_put_in(sloped):
    text = opening(*sloped)
    error_db = float(re.match(r"This map can be trusted to about ([\d.]+) dB", text)[1])
    assert error_db == pytest.approx(1, abs=0.2)
    for said in ("90 % intervals", "covers 100 %", "not an absolute power", "None was left out"):
        assert said in text
    assert "What to do" not in text


def test_intervals_that_did_not_hold_are_said_to_be_too_small(sloped):
    survey, (radio_map,) = sloped
    narrow = replace(radio_map, held_out=replace(radio_map.held_out, inside_90=0.6))
    assert re.match(
        "Use this map with care.*too small: 60 %.*What to do", opening(survey, [narrow])
    )


def test_a_map_of_mere_noise_or_of_few_readings_is_doubtful():
    assert "little or no better than the average" in opening(*mapped(-60 + 4 * NOISE_DB))
    text = opening(*mapped(-XY[:9, 1], XY[:9]))
    assert re.match("Use this map with care.*too few passes.*What to do: Measure three", text)


def test_bad_data_comes_with_what_to_do():
    text = opening(*mapped(np.full(len(XY), -70.0)))
    assert re.match("Do not rely on this map yet.*are -70 dB. What to do: .*Check --value", text)


def test_the_covered_share_is_that_of_the_outline(sloped):
    survey, (radio_map,) = sloped
    left, right, near, far = radio_map.extent_m
    twice = np.array([(left, near), (left, far), (2 * right - left, far), (2 * right - left, near)])
    found = {f.name: f for f in map_findings([replace(radio_map, clip_xy=twice)], survey)}
    assert found["area"].status == "warn" and found["area"].value == pytest.approx(0.5, abs=0.01)


def test_every_check_that_can_warn_or_fail_has_a_remedy():
    package, checked = Path(radiosurvey.__file__).parent, 0
    for path in [*(package / "processing").rglob("*.py"), *(package / "estimation").rglob("*.py")]:
        if "core.findings import" not in (code := path.read_text()):
            continue
        for call in ast.walk(ast.parse(code)):
            if not (isinstance(call, ast.Call) and ast.unparse(call.func).lower() == "finding"):
                continue
            _, status, _, _, *remedy = map(ast.unparse, call.args)
            checked += 1
            assert status in ("'pass'", "'untested'") or remedy not in ([], ["''"]), path
    assert checked > 40


def test_a_fault_that_the_map_allows_for_is_only_a_doubt():
    xy = lawnmower_xy(lines=6, step_m=0.3)
    dropped = np.random.default_rng(2).random(len(xy)) < 0.2
    value_db = -60 - xy[:, 1] + np.random.default_rng(3).normal(0, 0.3, len(xy)) - 10 * dropped

    def published(every):  # Only every so many readings get a new position.
        stale = xy[np.arange(len(xy)) // every * every]
        return make_set(stale, value_db, grid_spacing_m=1.2, origin="published")

    survey = published(2)
    assert {f.name for f in radiosurvey.inspect(survey).findings if f.status == "fail"} == {
        "dropouts",
        "repeated_positions",
    }
    maps = radiosurvey.make_maps(survey)
    text = opening(survey, maps)
    assert re.match(r"Use this map with care[^:]*, or 0\.\d+ dB without the dropouts", text)
    assert "stale by up to about 0.6 m" in text and "The data is bad" in text
    plain = opening(survey, radiosurvey.make_maps(survey, estimator="knn"))
    assert re.match("Do not rely on this map yet. The data failed a check.*auto", plain)
    coarse = [replace(maps[0], measurements=published(8))]
    assert opening(coarse[0].measurements, coarse).startswith("Do not rely")
