"""Runs the simulation's clock and its PX4 or walker, and lets other programs join it."""

import cmath
import itertools
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.sim.bench import STEP_S, VEHICLE_LOG, Bench, Setup, Slot
from radiosurvey.sim.hardware import SimulatedHardware
from radiosurvey.sim.kinds import STEPPED, SteppedDevice
from radiosurvey.sim.true_world import begin_truth
from radiosurvey.sim.vehicles.events import Events
from radiosurvey.sim.vehicles.gnss import SimulatedGnss
from radiosurvey.sim.vehicles.link import Link, free_port
from radiosurvey.sim.vehicles.px4 import Px4
from radiosurvey.sim.vehicles.true_track import TrueTrack, loopback_address
from radiosurvey.sim.vehicles.walker import Walker
from radiosurvey.sim.world.site import site_of


@contextmanager
def opened(folder: Path, setup: Setup) -> Iterator[Bench]:
    """Create a bench in a folder for the length of a `with` block. `run` advances its time."""
    if setup.autopilot_url:
        schemes = "udpin", "udpout", "tcpin", "tcpout"
        loopback_address(setup.survey.vehicle.url, "With --autopilot, vehicle.url", schemes)
    setup = setup.model_copy(update={"port": setup.port or free_port()})
    with closing(Bench.create(folder, setup)) as bench:
        begin_truth(folder, setup)
        yield bench


def run(
    bench: Bench, stopped: Callable[[], bool], show: Callable[[str], None] = lambda _: None
) -> None:
    """Advance the simulation until `stopped`. `show` gets each line of the vehicle's log."""
    own = _RUNS[bench.setup.survey.platform.name]
    (_follow_autopilot if bench.setup.autopilot_url else own)(bench, stopped, show)


def _stepped_device(bench: Bench, stack: ExitStack) -> SteppedDevice | None:
    make = STEPPED.get(bench.setup.survey.receiver.name)
    return stack.enter_context(closing(make(bench))) if make else None


def _follow_autopilot(
    bench: Bench, stopped: Callable[[], bool], show: Callable[[str], None]
) -> None:
    with ExitStack() as stack:
        track, heard = stack.enter_context(closing(TrueTrack(bench))), False
        device = _stepped_device(bench, stack)
        while not stopped():
            began_s = time.monotonic()
            track.follow(0.002)
            bench.state[Slot.READ_WALL_S] = began_s
            if track.heard and not heard:
                show("Following the autopilot's true track.")
            heard = track.heard
            if track.armed:
                bench.note_arming()
            if device:
                device.step()


def _run_px4(bench: Bench, stopped: Callable[[], bool], show: Callable[[str], None]) -> None:
    px4, setup = Px4(bench.setup), bench.setup
    antenna_offset_m = setup.survey.receiver.antenna_offset_m
    pace, events = _Pace(bench, stopped), Events(bench, px4)
    with ExitStack() as stack:
        link = stack.enter_context(closing(Link(bench)))
        log = stack.enter_context((bench.folder / VEHICLE_LOG).open("w", buffering=1))
        device = _stepped_device(bench, stack)
        for step in itertools.count():
            antenna = px4.airframe.point(*antenna_offset_m)
            bench.advance(step, antenna, px4.navigator.armed, px4.airframe.attitude_rad)
            link.deliver(step)
            if device:
                device.step()
            if not pace.wait(device):
                return
            for request in link.receive(step):
                for reply in px4.answer(request):
                    link.send(step, reply)
            events.step()
            for message in px4.step():
                link.send(step + 1, message)
            while px4.log:
                line = f"{bench.time_s:.1f} s: {px4.log.pop(0)}"
                print(line, file=log)
                show(line)


def _run_walk(bench: Bench, stopped: Callable[[], bool], show: Callable[[str], None]) -> None:
    """The walker sets off once something is being recorded."""
    survey, walker, pace = bench.setup.survey, Walker(bench.setup.pace_m_s), _Pace(bench, stopped)
    forward_m, right_m, down_m = survey.receiver.antenna_offset_m
    height_m = site_of(survey).height_m - down_m
    with ExitStack() as stack:
        gnss = stack.enter_context(closing(SimulatedGnss(bench, walker)))
        device = _stepped_device(bench, stack)
        for step in itertools.count():
            if bench.state[Slot.IS_RECORDED]:
                if not walker.velocity:
                    bench.note_arming()
                    show(f"{bench.time_s:.1f} s: the walker sets off")
                walker.go(STEP_S)
            antenna = walker.position + walker.heading * complex(forward_m, -right_m)
            facing = 0.0, 0.0, cmath.phase(1j / walker.heading)
            bench.advance(step, (antenna.real, antenna.imag, height_m), False, facing)
            gnss.step()
            if device:
                device.step()
            if not pace.wait(gnss, device):
                return


_RUNS = {"flight": _run_px4, "walk": _run_walk}  # By the name of the survey's platform.


class _Pace:
    """Keeps the simulation at its speed. Time lost to a busy computer is not made up in a rush."""

    def __init__(self, bench: Bench, stopped: Callable[[], bool]) -> None:
        self._bench, self._stopped, self._due_s = bench, stopped, time.monotonic()

    def wait(self, *devices: SteppedDevice | None) -> bool:
        """Wait until the next step is due, and nothing holds it. False if it is to stop instead."""
        bench = self._bench
        self._due_s = max(self._due_s + STEP_S / bench.setup.speed, time.monotonic() - 0.002)
        while not self._stopped():
            now_s, holds = time.monotonic(), (d.holds_time() for d in devices if d)
            if now_s >= self._due_s and not (bench.is_held() or any(holds)):
                return True
            time.sleep(max(self._due_s - now_s, 0.0005))
        return False


@contextmanager
def simulator(folder: Path, setup: Setup) -> Iterator[Hardware]:
    """Run the simulator in a process of its own for the length of a `with` block."""
    with opened(folder, setup) as bench:
        process = multiprocessing.get_context("spawn").Process(
            target=_child, args=(folder, os.getpid()), daemon=True
        )
        process.start()
        try:
            while bench.time_s < STEP_S and process.is_alive():
                time.sleep(0.01)
            bench.let_go()  # From here on it is alive for as long as that process.
            bench.wait_until(STEP_S)
            yield SimulatedHardware(folder)
        finally:
            process.terminate()
            process.join()


def _child(folder: Path, parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the program that is flying.
    bench = Bench.join(folder)
    bench.keep_alive()
    run(bench, lambda: os.getppid() != parent_pid)
