import csv
import json
import logging
import pickle
import re
import subprocess
import sys
import threading
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

import radiosurvey
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import survey_text
from radiosurvey.api import demonstration
from radiosurvey.cli.terminal import log_to_terminal
from radiosurvey.figures.plan_outputs import plan_figure
from radiosurvey.sim.truth import true_power_dbfs
from tests.builders import contents, lawnmower_xy, make_set, survey, write_sigmf


def test_init_and_plan(cli, tmp_path):
    cli("init", tmp_path)
    cli("init", tmp_path / "survey.toml", error="--force")
    budget = cli("plan", tmp_path / "survey.toml", "-o", tmp_path)
    assert "lines 1-45, 142 items" in budget and re.search(r"1\d\.\d minutes and \d\.\d GB", budget)
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")
    cli("plan", tmp_path / "survey.toml", "-o", tmp_path, error="--force")
    cli("plan", tmp_path / "survey.toml", "-o", tmp_path / "mission.plan", error="is a file")
    text = (tmp_path / "survey.toml").read_text()
    (tmp_path / "survey.toml").write_text(text.replace("# gain_db", "gain_db"))
    cli("beacon", tmp_path / "survey.toml", "--sim", tmp_path, error="waveform.frequency_hz")


def test_planning_again_leaves_no_old_sortie(cli, tmp_path):
    (tmp_path / "s.toml").write_text(
        survey_text(survey(area={"lines": 200}, flight={"battery_minutes": 15}))
    )
    cli("plan", tmp_path / "s.toml", "-o", tmp_path)
    assert len(list(tmp_path.glob("*.plan"))) == 3
    cli("plan", tmp_path / "s.toml", "-o", tmp_path, "--lines", "201", error="no line 201")
    cli("plan", tmp_path / "s.toml", "-o", tmp_path, "--lines", "3,7-8", "--force")
    (only,) = tmp_path.glob("*.plan")
    assert len(json.loads(only.read_text())["mission"]["items"]) == 13


@pytest.mark.parametrize("lines", [50, 130])
def test_the_plans_legend_names_every_sortie_by_its_colour(lines):
    plans = make_plans(
        survey(area={"lines": lines, "line_spacing_m": 0.3}, flight={"battery_minutes": 1.7})
    )
    (legend,) = (figure := plan_figure(plans)).legends
    colours = {
        int(number): handle.get_color()
        for text, handle in zip(legend.texts, legend.legend_handles, strict=True)
        for number in re.findall(r"\d+", text.get_text())
    }
    drawn = [line.get_color() for line in figure.axes[0].lines[: 2 * len(plans) : 2]]
    assert len(plans) > 8 and colours == dict(enumerate(drawn, start=1))


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("init a -o b", "give one of them"),
        ("beacon s.toml --force", "--force has no effect"),
        ("beacon --save frame --sim here", "--sim has no effect"),
        ("params s.toml --file p --sim here", "--sim has no effect"),
        ("fly s.toml --ignore cell --sim here", "not cell"),
        ("sim s.toml --modem-lag 1", "--modem-lag has no effect"),
        ("sim s.toml --fault modem_hang", "modem_hang has no effect"),
        ("process a -o out --survey-route", "--survey-route has no effect"),
        ("process a -o out -j2 --scheduler tcp://127.0.0.1:1", "--jobs has no effect"),
        ("process a.sigmf-meta -o out -j1 --join", "--join cannot"),
        ("map a.h5 -o out --estimator knn --threshold -50", "--threshold has no effect"),
        ("benchmark combining -e knn", "--estimator has no effect"),
        ("benchmark combining --seed 1", "--seed has no effect"),
        ("benchmark distance --metric rmse_g", "--metric has no effect"),
        ("benchmark gudmundson --data here", "--data has no effect"),
        ("benchmark -e knn --minutes 1", "--minutes has no effect"),
        ("benchmark -e auto --tuning-patches 5", "--tuning-patches has no effect"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(cli, tmp_path, monkeypatch, line, error):
    monkeypatch.chdir(tmp_path)
    for name in ("s.toml", "a.sigmf-meta"):
        good_file(tmp_path / name)
    before = contents(tmp_path)
    cli(*line.split(), error=error)
    assert contents(tmp_path) == before


def test_a_real_flight_becomes_a_map(cli, data, tmp_path):
    cli("import", next(data.glob("published/usrp/017*")), "-o", tmp_path / "017.h5")
    cli("map", tmp_path / "017.h5", "-o", tmp_path / "map")
    assert {"map.png", "report.html"} <= {path.name for path in (tmp_path / "map").iterdir()}
    assert not (tmp_path / "map/map.tif").exists()
    assert "9,824 readings" in (tmp_path / "map/report.html").read_text()
    cli("map", tmp_path / "017.h5", "-o", tmp_path / "map", error="--force")


def test_names_stay_text_in_the_report_and_values_survive_export(cli, tmp_path):
    xy = lawnmower_xy(lines=4)
    make_set(xy, -xy[:, 1] / 3, source="<script>$\\x$</script>").save(tmp_path / "s.h5")
    cli("map", tmp_path / "s.h5", "-o", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;$" in page and "<script>$" not in page
    assert not re.search(r"""(src|href)=["'](?!data:|#)""", page)
    cli("export", tmp_path / "s.h5", "-o", tmp_path / "s.csv")
    with (tmp_path / "s.csv").open() as file:
        table = [
            [float(row[key]) for key in ("x_m", "y_m", "z_m", "value_db")]
            for row in csv.DictReader(file)
        ]
    np.testing.assert_array_equal(table, np.c_[xy, np.full(len(xy), 7), -xy[:, 1] / 3])


def good_file(path):
    xy = lawnmower_xy(lines=4)
    match path.suffix:
        case ".toml":
            path.write_text(survey_text(survey()))
        case ".h5":
            make_set(xy, xy[:, 0]).save(path)
        case ".pickle":
            path.write_bytes(
                pickle.dumps({"m_meas_loc": np.c_[xy, xy[:, 0]], "m_dB_power": xy[:, :1]})
            )
        case ".sigmf-meta":
            write_sigmf(path, np.zeros((2, 20_000), np.complex64))


@pytest.mark.parametrize(
    "fault", ["missing", "empty", "truncated", "binary", "other HDF5", "folder"]
)
@pytest.mark.parametrize(
    ("command", "suffix"),
    [
        *(
            (command, ".toml")
            for command in ("plan", "beacon", "params", "check", "fly", "record", "sim")
        ),
        *((command, ".h5") for command in ("map", "export", "inspect")),
        *((command, ".sigmf-meta") for command in ("process", "inspect")),
        ("import", ".pickle"),
    ],
)
def test_a_bad_file_gets_one_line(cli, tmp_path, monkeypatch, command, suffix, fault):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / f"input{suffix}"
    match fault:
        case "empty":
            path.touch()
        case "truncated":
            good_file(path)
            path.write_bytes(path.read_bytes()[:200])
        case "binary":
            path.write_bytes(bytes(range(255, 0, -1)))
        case "other HDF5":
            h5py.File(path, "w").close()
        case "folder":
            path.mkdir()
    output = ["-o", "out"] if command in ("map", "export", "process", "import") else []
    cli(command, path, *output, error=path.name)
    assert not (tmp_path / "out").exists()


def test_field_commands_import_no_heavy_library():
    modules = "flight.sortie", "flight.daemon", "beacon.transmitter", "survey_file"
    code = "".join(f"import radiosurvey.acquisition.{name}; " for name in modules)
    code += "import radiosurvey.api.planning; "
    code += (
        "import sys, radiosurvey.cli, radiosurvey.processing.batch.campaign; print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"matplotlib", "sklearn", "pandas", "torch", "h5py", "rasterio", "xarray"}
    assert not loaded & {"scipy.signal", "scipy.stats"}  # Half a second for every worker.


def test_a_map_waits_for_no_library_that_it_does_not_use(tmp_path):
    xy = lawnmower_xy()
    make_set(xy, -60 + np.sin(xy[:, 0])).save(tmp_path / "set.h5")
    code = "import sys, radiosurvey; radiosurvey.make_maps('set.h5', 'out'); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)
    assert (tmp_path / "out" / "report.html").exists()
    assert not set(printed.split()) & {"sklearn", "pandas", "scipy.stats", "torch"}


WITHOUT_LINUX = """
import sys

for name in ("fcntl", "mavsdk", "pty", "termios", "tty"):
    sys.modules[name] = None
from radiosurvey import *
from radiosurvey.cli import main

for line in sys.argv[1:]:
    try:
        main(line.split(), standalone_mode=False)
    except Exception as error:
        print("REFUSED", line.split()[0], error)
"""


def test_offline_commands_need_none_of_the_modules_that_windows_lacks(released, tmp_path):
    (tmp_path / "old").symlink_to(released)
    lines = (
        "init",
        "firmware",
        "plan survey.toml",
        "process old/usrp-flight old/modem-flight -o . -j1",
        "inspect modem-flight.h5",
        "import old/exported.csv -o log.h5",
        "export log.h5 -o log.nc",
        "map log.h5 -o map --estimator knn",
        "check survey.toml --sim nowhere",
    )
    command = sys.executable, "-c", WITHOUT_LINUX, *lines
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert re.findall("REFUSED (.{30})", output) == ["check This command needs Linux"], output
    assert (tmp_path / "map/report.html").exists() and (tmp_path / "mission.plan").exists()


def test_a_stalled_terminal_does_not_block_logging(monkeypatch):
    resumed, written = threading.Event(), []
    stalled = SimpleNamespace(
        write=lambda text: resumed.wait(30) and written.append(text), flush=list
    )
    monkeypatch.setattr(sys, "stderr", stalled)
    with log_to_terminal():
        for _ in range(2000):
            logging.getLogger("radiosurvey.test").warning("trouble")
        assert written == []
        resumed.set()
    assert "trouble" in written


def test_the_demo(cli, tmp_path):
    output = cli("demo", "-o", tmp_path)
    names = "survey.toml mission.plan flight measurements.h5 map.png map.tif report.html"
    assert set(names.split()) <= {path.name for path in tmp_path.iterdir()}
    power_db, position_m, map_db = map(float, re.findall(r"([\d.]+) \w+ RMS", output))
    assert 0 < power_db < 0.1 and 0 < position_m < 0.05 and 0 < map_db < 1.5
    assert f"{position_m:.3f} m RMS" in (tmp_path / "report.html").read_text()
    flight = radiosurvey.load(tmp_path / "measurements.h5")
    assert flight.info.transmitter_xyz_m[1:] == pytest.approx((-12, 0.5), abs=0.02)
    between = np.column_stack(
        [np.repeat(np.arange(0.6, 10, 1.2), 7), np.tile(np.arange(2, 15, 2), 8)]
    )
    truth_db = true_power_dbfs(flight.info.survey, 0, *flight.info.frame.to_wgs84(between))
    model = radiosurvey.estimator().fit(flight.xyz, flight.value_db)
    assert np.sqrt(np.mean((model.predict(between) - truth_db) ** 2)) < min(0.8, truth_db.std() / 2)

    written = {name for name, text in contents(tmp_path).items() if text is not None}
    assert set(demonstration._output(tmp_path, force=True).earlier) == written

    header = tmp_path / "flight/flight.json"
    header.write_text(header.read_text().replace("SIMULATED", "31AB0C1"))
    cli("demo", "-o", tmp_path, "--force", error="never overwritten")
