"""A whole survey on simulated hardware, by the code that runs in the field."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from radiosurvey.acquisition.core.errors import RadioSurveyError
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.flight.daemon import record
from radiosurvey.acquisition.flight.sortie import Status, checked, fly
from radiosurvey.acquisition.receivers.radio.probe import Probe
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.sim.bench import Bench, Setup, Slot
from radiosurvey.sim.kinds import TRANSMITTERS
from radiosurvey.sim.runner import simulator
from radiosurvey.sim.vehicles.walker import NORTHWARD_M

_PATIENCE_S = 120.0  # Of real time.


@contextmanager
def beacon_on(hardware: Hardware, survey: Survey) -> Iterator[None]:
    """Run the survey's own transmitter, if it has one, for the length of a `with` block."""
    if (transmit := TRANSMITTERS.get(survey.measure.name)) is None:
        yield
        return
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        beacon = pool.submit(transmit, hardware, survey, stop)
        try:
            yield
        finally:
            stop.set()
        beacon.result()


def rehearse(
    setup: Setup,
    bench_folder: Path,
    flight_folder: Path,
    probe: Probe | None,
    progress: Callable[[Status], None] = lambda _: None,
) -> Status:
    """Fly a survey's first sortie. The disk's speed is not checked: time need not be real time."""
    plan = make_plans(setup.survey)[0]
    with (
        simulator(bench_folder, setup) as hardware,
        beacon_on(hardware, setup.survey),
        checked(hardware, plan, flight_folder, probe) as ready,
    ):
        return fly(ready, flight_folder, lambda: True, threading.Event(), progress, ["disk_speed"])


def rehearse_walk(
    setup: Setup,
    bench_folder: Path,
    parent: Path,
    probe: Probe | None,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> None:
    """Record a walk through the whole town into a folder of captures. `progress` gets metres."""
    stop = threading.Event()
    with (
        simulator(bench_folder, setup) as hardware,
        beacon_on(hardware, setup.survey),
        ThreadPoolExecutor(1) as pool,
    ):
        bench = Bench.join(bench_folder)
        recorder = pool.submit(record, hardware, setup.survey, parent, probe, stop)
        try:
            while not recorder.done():
                gone_s = max(bench.time_s - bench.state[Slot.FIRST_ARMED_S], 0)
                if not gone_s and bench.time_s > _PATIENCE_S * setup.speed:
                    raise RadioSurveyError("The simulated walk was not being recorded in time.")
                if (gone_m := gone_s * setup.pace_m_s) >= NORTHWARD_M:
                    break
                progress(int(gone_m), int(NORTHWARD_M))
                bench.sleep(1)
        finally:
            stop.set()
        recorder.result()
