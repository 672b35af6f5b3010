"""What every command may replace, and what it leaves on a full disk."""

import resource
import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import radiosurvey
from radiosurvey.acquisition.core.errors import OverwriteError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.survey_file import survey_text
from radiosurvey.api import demonstration
from tests.builders import contents, lawnmower_xy, make_set, survey, write_sigmf
from tests.turns import turned

STUDY = "benchmark own --train set.h5 --test set.h5 --side 3 --observations 3 -e knn --metric rmse"
# Each command, with "@" for the folder that it writes in.
COMMANDS = {
    "init": "init @",
    "plan": "plan survey.toml -o @",
    "frame": "beacon --save @/frame",
    "process": "process a.sigmf-meta b.sigmf-meta -o @ --blocks-csv @/all.csv -j1",
    "import": "import log.csv -o @/log.h5",
    "cells": "import log.csv -o @",
    **{kind: f"export set.h5 -o @/set.{kind}" for kind in ("csv", "nc", "mat", "gpkg")},
    "map": "map set.h5 -o @ --estimator knn",
    "spectrum": "spectrum set.h5 -o @ --estimator knn",
    "figure": "map set.h5 -o @/fig.pdf --estimator knn",
    "preview": "plan survey.toml -o @/fig.svg",
    "compare": "compare set.h5 set.h5 -o @ --estimator knn",
    "pattern": "pattern turns.h5 -o @",
    "propagation": "propagation set.h5 -o @",
    "benchmark": f"{STUDY} --patches 2 --tuning-patches 2 -j1 -o @",
}


def write_log(path, *cells):
    x_m, y_m = lawnmower_xy(4, 20, 5, 5).T
    rows = [{"x": x_m, "y": y_m, "rsrp": -70 - cell - x_m, "pci": cell} for cell in cells]
    pd.concat(map(pd.DataFrame, rows)).to_csv(path, index=False)


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Run a command line in a folder of small inputs."""
    monkeypatch.chdir(tmp_path)
    xy, blocks = lawnmower_xy(5, 6), np.zeros((2, 20_000), np.complex64)
    bands = {"subband_hz": (9e8, 9.1e8), "subband_width_hz": (1e7, 1e7)}
    about = {"frame": LocalFrame(47, 8), "grid_spacing_m": 1.2, **bands}
    make_set(xy, -xy[:, 1], {"subband_db": xy}, **about).save("set.h5")
    turned().save("turns.h5")
    write_log("log.csv", 1, 2)
    Path("survey.toml").write_text(survey_text(survey()))
    place = {"core:geolocation": {"type": "Point", "coordinates": [8, 47, 1]}}
    write_sigmf(Path("a.sigmf-meta"), blocks, segment=lambda n: place)
    write_sigmf(Path("b.sigmf-meta"), blocks)
    return lambda line, folder="out", **kw: cli(*line.replace("@", folder).split(), **kw)


@contextmanager
def files_limited_to(size):
    """A write past this size fails, as on a full disk. Python ignores the signal."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        with patch("sys.dont_write_bytecode", True):  # Python would store it cut short.
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def visible(folder):
    """`process` keeps finished chunks in a hidden folder, to resume from."""
    return {n: text for n, text in contents(Path(folder)).items() if not n.startswith(".partial")}


@pytest.mark.parametrize("line", COMMANDS.values(), ids=COMMANDS)
def test_force_replaces_only_what_the_command_wrote_and_a_full_disk_changes_nothing(run, line):
    run(line)
    names = sorted(visible("out"))
    Path("out/notes.txt").write_text("mine")
    run(line, error="--force")
    run(f"{line} --force")
    before = visible("out")
    assert sorted(before) == sorted([*names, "notes.txt"])

    with files_limited_to(max(map(len, before.values())) // 2):
        run(f"{line} --force", error="Cannot write out/")
    assert visible("out") == before

    for name in names:
        Path("out", name).write_text("x_m,y_m,z_m,value_db\n1,2,3,4\n")
        mine = visible("out")
        run(f"{line} --force", error="not even --force")
        assert visible("out") == mine
        Path("out", name).write_bytes(before[name])


@pytest.mark.parametrize("line", [*COMMANDS.values(), "demo -o @", "dataset -o @ --from ."])
def test_nothing_is_written_in_a_capture(run, line):
    Path("flight").mkdir()
    for name in ("flight.json", "blocks.jsonl"):
        Path("flight", name).write_text("{}")
    Path("link").symlink_to("flight")
    for folder in ("flight", "link/results"):
        run(f"{line} --force", folder, error="would change the capture")
    assert len(contents(Path("flight"))) == 2


def test_a_full_disk_leaves_no_new_folder(run):
    for line in (COMMANDS["cells"], COMMANDS["nc"], "firmware -o @"):
        with files_limited_to(1000):
            run(line, "new/deep", error="Cannot write new/deep/")
        assert not Path("new").exists()
    with files_limited_to(1000):
        run("sim survey.toml -o @", error="Cannot write out/")
    assert not visible("out")


def test_no_command_takes_an_input_or_another_kind_for_its_output(run):
    run(COMMANDS["csv"], ".")
    run("process a.sigmf-meta -o . -j1")
    run("map set.h5 -o . --estimator knn")
    Path("link.csv").symlink_to("set.h5")
    Path("hard.nc").hardlink_to("set.h5")
    before = contents(Path())
    for line, error in [
        ("export set.h5 -o link.csv", "also an input"),
        ("export set.h5 -o out/../hard.nc", "also an input"),
        ("export set.h5 -o set.h5", "must end in"),
        ("export set.h5 -o log.csv", "not even --force"),
        ("export set.h5 -o map.csv", "not even --force"),
        ("import log.csv -o a.h5", "not even --force"),
        ("process a.sigmf-meta -o out --blocks-csv a.sigmf-data", "not even --force"),
        ("process a.sigmf-meta -o out --blocks-csv set.csv", "not even --force"),
        ("process a.sigmf-meta -o out --blocks-csv out/a.h5", "capture's own result"),
        ("beacon --save a.sigmf-meta", "not even --force"),
        ("init", "not an unedited example"),
        ("demo -o .", "survey.toml exists"),
    ]:
        run(f"{line} --force", error=error)
        assert contents(Path()) == before


def test_a_demo_takes_nothing_of_a_users_plan_or_example(run):
    for line, folder in (("init @", "example"), ("plan survey.toml -o @", "plan")):
        run(line, folder)
        run("demo -o @ --force", folder, error="not part of a demo")


def test_the_released_demos_survey_is_known_until_it_is_edited(tmp_path):
    """Earlier releases had other comments, and no key for the check line or the position."""
    lines = survey_text(demonstration.SURVEY).splitlines()
    lacking = "#", "check_line", "position"
    text = "\n".join([lines[0], *(n for n in lines if not n.startswith(lacking))])
    (tmp_path / "survey.toml").write_text(text)
    assert demonstration._output(tmp_path, force=True).earlier == ["survey.toml"]
    (tmp_path / "survey.toml").write_text(text.replace("58.34", "58.35"))
    with pytest.raises(OverwriteError):
        demonstration._output(tmp_path, force=True)


def test_a_second_import_leaves_no_old_cell_and_keeps_other_sets(run):
    run("import log.csv -o out")
    shutil.copy(min(Path("out").iterdir()), "out/kept.h5")
    shutil.copy("set.h5", "out")
    write_log("other.csv", 3)
    run("import other.csv -o out", error="--force")
    run("import other.csv -o out --force")
    names = visible("out").keys() - {"kept.h5", "set.h5"}
    assert len(visible("out")) == 3 and "3" in radiosurvey.load(Path("out", *names)).info.cell


def test_an_import_into_a_folder_replaces_the_set_of_its_name(cli, released, tmp_path):
    """The set keeps the name of its first source, which is not that of the exported table."""
    command = "import", released / "exported.csv", "-o", tmp_path / "sets"
    cli(*command)
    cli(*command, error="pass --force")
    cli(*command, "--force")
    assert len(list((tmp_path / "sets").iterdir())) == 1


def test_no_import_adds_to_the_cells_of_a_flight(cli, released, tmp_path):
    radiosurvey.process(released / "modem-flight", tmp_path)
    before, cells = contents(tmp_path), tmp_path / "modem-flight-cells"
    cli("import", released / "exported.csv", "-o", cells, "--force", error="cells from `process`")
    assert contents(tmp_path) == before


def test_an_import_refuses_a_date_order_without_times(run):
    run("import log.csv -o out --date-order dmy", error="no times for --date-order")


def test_a_folder_of_sets_that_a_kill_has_torn_gives_no_map(run):
    run("import log.csv -o out")
    Path("out/.killed.part/old").mkdir(parents=True)
    run("map out -o map", error="cut short")


def test_a_second_map_leaves_nothing_of_the_first(run):
    run("map set.h5 -o . --estimator knn")
    run("import log.csv -o log.h5")
    run("map log.h5 -o . --estimator knn --force")
    assert not {*Path().glob("map.[tk]*")} and len([*Path().glob("cells/*/map.png")]) == 2
    run("map set.h5 -o . --estimator knn --force")
    assert Path("map.tif").exists() and not Path("cells").exists()


def test_a_picture_of_an_earlier_release_is_known_beside_its_table(run):
    run(COMMANDS["plan"])
    Figure().savefig("out/plan.png")
    run(f"{COMMANDS['plan']} --force", error="not even --force")
    Figure().savefig("out/plan.png", dpi=110)
    run(f"{COMMANDS['plan']} --force")


def test_the_first_releases_files_are_replaced(run, released):
    shutil.copytree(released, "out", ignore=shutil.ignore_patterns("*-flight"))
    Path("out/modem-cells").rename("out/modem-flight-cells")
    Path("old").symlink_to(released)
    before = visible("out")
    run("export set.h5 -o out/exported.csv --force")
    run("import log.csv -o out/imported.h5 --force")
    run("process old/modem-flight -o out -j1 --force")
    same = [name for name, text in before.items() if text and visible("out").get(name) == text]
    assert not [name for name in same if name.startswith(("modem-flight", "exported", "imported"))]


def test_saving_a_set_replaces_only_a_set(run):
    flight = radiosurvey.load("set.h5")
    flight.save("set.h5")
    run("export set.h5 -o theirs.nc")
    with pytest.raises(OverwriteError):
        flight.save(Path("theirs.nc").rename("theirs.h5"))


@pytest.mark.parametrize(
    "name", ["truth.jsonl", "truth.json", "true_antenna.csv", "vehicle.log", "state.bin", "modem"]
)
def test_the_simulator_takes_no_file_of_the_users(run, name):
    Path(name).write_text("mine")
    run("sim survey.toml -o .", error=f"{name} exists")
    assert Path(name).read_text() == "mine"
