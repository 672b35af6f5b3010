"""A whole survey on simulated hardware, by the code that runs in the field."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.flight.sortie import Status, checked, fly
from radiosurvey.acquisition.receivers.radio.probe import Probe
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.sim.bench import Setup
from radiosurvey.sim.kinds import TRANSMITTERS
from radiosurvey.sim.runner import simulator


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
