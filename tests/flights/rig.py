"""Flies the field code on simulated hardware, with faults."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pyproj import Geod

from radiosurvey.acquisition.flight import sortie
from radiosurvey.acquisition.kinds import read_header
from radiosurvey.acquisition.receivers.radio.capture import read_capture
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import survey_text
from radiosurvey.processing.batch.campaign import unfinished_lines
from radiosurvey.processing.batch.processing import measure, open_one
from radiosurvey.processing.batch.workers import executor
from radiosurvey.processing.kinds import judge, probe_for
from radiosurvey.processing.measures.base import Request
from radiosurvey.sim.bench import Setup
from radiosurvey.sim.faults import parse_fault
from radiosurvey.sim.rehearsal import beacon_on
from radiosurvey.sim.runner import VEHICLE_LOG, simulator
from radiosurvey.sim.truth import block_truth

SPEED = 12


@dataclass
class Flown:
    folder: Path
    bench: Path

    @cached_property
    def set(self):
        with executor(1) as pool:
            return measure(open_one(self.folder, Request()), pool, lambda *_: None)

    @cached_property
    def capture(self):
        return read_capture(self.folder, read_header(self.folder))

    @cached_property
    def truth(self):
        return block_truth(self.bench, self.capture.tick)

    @cached_property
    def verdict(self):
        return judge(self.set)

    @property
    def troubles(self):
        return {item.name for item in self.verdict.findings if item.status in ("warn", "fail")}

    @property
    def power_error_db(self):
        return self.set.rows["value_db"] - self.truth.power_dbfs

    @property
    def position_error_m(self):
        """As east + 1j * north, for each row."""
        rows, truth = self.set.rows, self.truth
        azimuth, _, distance = Geod(ellps="WGS84").inv(
            truth.longitude_deg, truth.latitude_deg, rows["longitude_deg"], rows["latitude_deg"]
        )
        return distance * np.exp(1j * np.radians(90 - azimuth))


def remaining(folder, survey):
    with executor(1) as pool:
        return unfinished_lines(folder, survey, pool, lambda *_: None)


def rms(values):
    return np.sqrt(np.mean(np.abs(values) ** 2))


def vehicle_log(tmp_path):
    return (tmp_path / "sim" / VEHICLE_LOG).read_text()


def orders(tmp_path):
    return [
        line.split(": order ")[1]
        for line in vehicle_log(tmp_path).splitlines()
        if ": order " in line
    ]


@contextmanager
def bench(tmp_path, survey, *faults, speed=SPEED, beacon=True, **setup):
    """A running simulator, and survey.toml, in tmp_path."""
    (tmp_path / "survey.toml").write_text(survey_text(survey))
    settings = Setup(survey=survey, speed=speed, faults=tuple(map(parse_fault, faults)), **setup)
    with simulator(tmp_path / "sim", settings) as hardware:
        if beacon:
            with beacon_on(hardware, survey):
                yield hardware
        else:
            yield hardware


def arguments(command, tmp_path, *more):
    """A field command on that simulator."""
    if command == "sim":
        return [command, tmp_path / "survey.toml", "-o", tmp_path / "sim", *more]
    output = [] if command in ("params", "beacon") else ["-o", tmp_path / "flights"]
    return [command, tmp_path / "survey.toml", "--sim", tmp_path / "sim", *output, *more]


@contextmanager
def started(command, tmp_path, *more):
    """The same, as a program of its own."""
    line = [sys.executable, "-m", "radiosurvey", *arguments(command, tmp_path, *more)]
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def fly(tmp_path, survey, *faults, abort_if=lambda status: False, **setup):
    abort, plan = threading.Event(), make_plans(survey)[0]

    def watch(status):
        if abort_if(status):
            abort.set()

    with (
        bench(tmp_path, survey, *faults, **setup) as hardware,
        sortie.checked(hardware, plan, tmp_path, probe_for(survey)) as ready,
    ):
        sortie.fly(ready, tmp_path / "flight", lambda: True, abort, watch, ["disk_speed"])
    return Flown(tmp_path / "flight", tmp_path / "sim")
