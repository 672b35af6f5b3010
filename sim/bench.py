"""What the simulated devices share across processes: time, the true track and the air.

All of it is memory-mapped from a folder, so a program joins the simulation by naming that folder.
"""

import json
import math
import os
import threading
import time
from collections.abc import Generator
from enum import IntEnum, auto
from pathlib import Path
from typing import IO, Literal, Self

import numpy as np
from pydantic import BaseModel

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError, OverwriteError, RadioSurveyError
from radiosurvey.acquisition.core.files import write_errors, write_text
from radiosurvey.acquisition.kinds import build_survey
from radiosurvey.acquisition.outputs.output import Files, Output, begins_with
from radiosurvey.acquisition.receivers.soapy.settings import SoapySettings
from radiosurvey.acquisition.survey.settings import StoredSurvey
from radiosurvey.sim.faults import Fault
from radiosurvey.sim.world.settings import Scene

STEP_S = 0.005
AIR_SAMPLES = 2**23  # The transmitted samples are kept for 1.7 s at 5 MS/s.
MODEM_PORT, GNSS_PORT = "modem", "gnss"  # In the folder: links to the pseudo-terminals.
TRUTH, VEHICLE_LOG = "truth.jsonl", "vehicle.log"
TRUE_WORLD, TRUE_ANTENNA = "truth.json", "true_antenna.csv"
Triple = tuple[float, float, float]
_TRACK_STEPS = 4096
_SETUP, _STATE, _TRACK, _AIR = "simulator.json", "state.bin", "track.bin", "air.bin"
_HOLD_WALL_S = 5.0  # A busy computer takes some seconds to start the radio's process.
_LEAD_S = 0.2  # How far time may run ahead of a program that has stalled.
HOST_BOOT_S = 4321.0  # The host's clock at the start.
_MOST_PPM = 60.0  # The worst of the RTL-SDRs in our recordings.


class Setup(BaseModel):
    """Fixed for one run of the simulator."""

    survey: StoredSurvey
    seed: int = 0
    scene: Scene = Scene()
    speed: float = 1.0
    wind_m_s: float = 2.0
    faults: tuple[Fault, ...] = ()
    px4_version: Literal["1.14", "1.15", "1.18"] = "1.15"
    parameters: dict[str, float] | None = None  # Beyond PX4's defaults. None: the survey's.
    gnss_lag_s: float = 0.0  # How far the reported positions run ahead of the true ones.
    modem_lag_s: float = 0.5  # The age of a modem's levels.
    receiver_ppm: float | None = None  # Its oscillator's error. None: drawn for its kind of radio.
    pace_m_s: float = 1.4  # Of a walk.
    gnss_rate_hz: int = 1  # Of a walk's receiver.
    port: int = 0
    autopilot_url: str | None = None  # Of a real autopilot's true track, which replaces our PX4.

    def clock_error(self, device: str) -> float:
        """Each oscillator's fractional error."""
        rng = np.random.default_rng([self.seed, 2])
        radio = self.survey.receiver
        ppm = min(radio.model.clock_ppm, _MOST_PPM) if isinstance(radio, SoapySettings) else 4
        beacon, receiver, vehicle = rng.choice([-1, 1]) * rng.uniform(0.5, 1, 3) * [4, -ppm, 50]
        receiver = receiver if self.receiver_ppm is None else self.receiver_ppm
        return float({"beacon": beacon, "receiver": receiver, "vehicle": vehicle}[device] * 1e-6)


class Slot(IntEnum):
    """The places in `Bench.state`."""

    TIME_S = 0
    READ_WALL_S = auto()  # All that a real autopilot had sent by then has been read.
    FIRST_ARMED_S = auto()
    IS_RECORDED = auto()  # Some capture has reached the disk.
    RX_HOLD_S = auto()
    RX_HOLD_WALL_S = auto()
    TX_HOLD_S = auto()
    TX_HOLD_WALL_S = auto()
    WATCH_HOLD_S = auto()
    WATCH_HOLD_WALL_S = auto()
    PROGRAM_HOLD_S = auto()
    PROGRAM_HOLD_WALL_S = auto()
    TX_END = auto()  # The index after the last sample on the air.
    TX_RATE_HZ = auto()
    TX_FREQUENCY_HZ = auto()
    TX_GAIN_DB = auto()


_HOLDS = Slot.RX_HOLD_S, Slot.TX_HOLD_S, Slot.WATCH_HOLD_S, Slot.PROGRAM_HOLD_S


class Bench:
    """The simulation's shared state. It also serves as the companion computer's `Clock`."""

    def __init__(self, folder: Path, setup: Setup, create: bool) -> None:
        def shared(name: str, dtype: type, *shape: int) -> Array:
            if create:  # Writing to a sparse mapped file on a full disk would kill the process.
                with write_errors(folder / name), (folder / name).open("wb") as file:
                    os.posix_fallocate(
                        file.fileno(), 0, math.prod(shape) * np.dtype(dtype).itemsize
                    )
            return np.asarray(np.memmap(folder / name, dtype, "r+", shape=shape))

        self.folder, self.setup = folder, setup
        self._lock: IO[bytes] | None = None
        self._pulse: threading.Thread | None = None
        self.state = shared(_STATE, np.float64, len(Slot))
        self._track = shared(_TRACK, np.float64, _TRACK_STEPS, 7)
        self._air = shared(_AIR, np.complex64, AIR_SAMPLES)

    @classmethod
    def create(cls, folder: Path, setup: Setup) -> Self:
        """Start a simulation in a folder, unless one is running there."""
        try:
            cls.join(folder)
        except InputError:
            _refuse_others_files(folder)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                bench = cls(folder, setup, create=True)
                bench.keep_alive()
                bench.state[Slot.FIRST_ARMED_S] = math.inf
                write_text(folder / _SETUP, json.dumps(setup.model_dump(), indent=2))
            except BaseException:
                _remove_shared(folder)
                raise
            return bench
        raise InputError(f"A simulator is running in {folder} already.")

    @classmethod
    def join(cls, folder: Path) -> Self:
        """Attach to the simulation that is running in a folder."""
        try:
            fields = json.loads((folder / _SETUP).read_bytes())
            bench = cls(folder, Setup(**fields | {"survey": build_survey(fields["survey"])}), False)
            if bench.alive:
                return bench
        except (OSError, ValueError):
            pass
        raise InputError(f"No simulator is running in {folder}; start `radiosurvey sim` first.")

    def __reduce__(self) -> tuple[object, ...]:
        """Another process joins the same folder."""
        return Bench.join, (self.folder.resolve(),)

    def close(self) -> None:
        """End the simulation, and delete its shared files."""
        self.let_go()
        _remove_shared(self.folder)

    # Time

    def keep_alive(self) -> None:
        """Count as running until this process lets go or dies, however busy the computer is."""
        import fcntl

        self._lock = (self.folder / _STATE).open("rb")
        fcntl.flock(self._lock, fcntl.LOCK_SH)

    def let_go(self) -> None:
        """Undo this process's `keep_alive`."""
        if self._lock:
            self._lock.close()

    @property
    def alive(self) -> bool:
        """Whether any process keeps it alive."""
        import fcntl  # Not at the top: `help(radiosurvey)` imports this module on any system.

        try:
            with (self.folder / _STATE).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    @property
    def time_s(self) -> float:
        """The simulated time since the start."""
        return float(self.state[Slot.TIME_S])

    def faulty(self, name: str, time_s: float | None = None) -> bool:
        """Whether a fault is in force, now or at another time."""
        flown_s = (self.time_s if time_s is None else time_s) - self.state[Slot.FIRST_ARMED_S]
        return any(
            fault.name == name
            and (fault.start_s <= 0 or fault.start_s <= flown_s)
            and flown_s < fault.start_s + fault.duration_s
            for fault in self.setup.faults
        )

    def time(self) -> float:
        return time.time() - 86_400 * self.faulty("clock_jump")

    def monotonic_ns(self) -> int:
        if self.setup.autopilot_url:  # Or a message could arrive before it was stamped.
            asked_s = time.monotonic()
            while self.state[Slot.READ_WALL_S] < asked_s and self.alive:
                time.sleep(0.0005)
        return round((self.time_s + HOST_BOOT_S) * 1e9)

    def sleep(self, seconds: float, /) -> None:
        self.wait_until(self.time_s + seconds)

    def ticks(self, period_s: float, /) -> Generator[None, None, None]:
        """Time waits for the watcher, so that no fault passes unseen between two of its looks."""
        try:
            while True:
                due_s = self.time_s + period_s
                self.hold(Slot.WATCH_HOLD_S, due_s + period_s / 4)
                yield
                self.wait_until(due_s)
        finally:
            self.hold(Slot.WATCH_HOLD_S, math.inf)

    def wait_until(self, time_s: float) -> None:
        """Wait for a simulated time. Raises an error if the simulator stops first."""
        while (remaining_s := time_s - self.time_s) > 0:
            if not self.alive:
                raise RadioSurveyError("The simulator has stopped.")
            time.sleep(max(remaining_s / self.setup.speed, 0.001))

    def note_arming(self) -> None:
        """Note the time of the first arming, or of a walk's start, from which faults are timed."""
        self.state[Slot.FIRST_ARMED_S] = min(self.state[Slot.FIRST_ARMED_S], self.time_s)

    def hold(self, slot: Slot, until_s: float) -> None:
        """Keep time from passing `until_s`, when it runs faster than real time.

        A busy computer then slows the simulation, instead of causing faults that no real
        computer would have at that load. The hold of a program that has died lapses.
        """
        self.state[slot], self.state[slot + 1] = until_s, time.monotonic()

    def wait_for_this_program(self) -> None:
        """From now on, hold time whenever this process stalls, as in a collection of garbage.

        At 40 times real time, a stall of 0.3 s would otherwise be 12 s without a message.
        """
        if self.setup.speed > 1 and not self._pulse:
            self._pulse = threading.Thread(target=self._beat)
            self._pulse.start()

    def _beat(self) -> None:
        while self.alive and threading.main_thread().is_alive():
            self.hold(Slot.PROGRAM_HOLD_S, self.time_s + _LEAD_S)
            time.sleep(_LEAD_S / 3 / self.setup.speed)
        self.hold(Slot.PROGRAM_HOLD_S, math.inf)

    def is_held(self) -> bool:
        """Whether a `hold` keeps time from advancing now."""
        return self.setup.speed > 1 and any(
            self.state[slot] <= self.time_s
            and time.monotonic() - self.state[slot + 1] < _HOLD_WALL_S
            for slot in _HOLDS
        )

    # The true track

    def advance(
        self, step: int, antenna: Triple, motors_on: bool, attitude_rad: Triple = (0, 0, 0)
    ) -> None:
        """Move time to a step, and store the antenna's pose there."""
        self.put_on_track(step, antenna, motors_on, attitude_rad)
        self.state[Slot.TIME_S] = step * STEP_S

    def put_on_track(
        self, step: int, antenna: Triple, motors_on: bool, attitude_rad: Triple
    ) -> None:
        """Store the antenna's east, north and height at a step, with roll, pitch and yaw."""
        self._track[step % _TRACK_STEPS] = (*antenna, *attitude_rad, motors_on)

    def track(self, times_s: Array) -> tuple[Array, bool]:
        """The antenna's positions (N, 3) in the recent past, and whether the motors ran."""
        rows = self._between_steps(times_s)
        return rows[:, :3], bool(rows[:, 6].any())

    def poses(self, times_s: Array) -> Array:
        """The antenna's positions with roll, pitch and yaw in radians: (N, 6).

        A moment ahead of now, they carry on as they were going.
        """
        known_s = np.minimum(times_s, self.time_s)
        there, before = self._between_steps(np.stack([known_s, 2 * known_s - times_s]))[..., :6]
        poses: Array = 2 * there - before
        return poses

    def _between_steps(self, times_s: Array) -> Array:
        steps = times_s.clip(0, self.time_s) / STEP_S
        before = np.floor(steps).astype(int)
        first, second = self._track[before % _TRACK_STEPS], self._track[(before + 1) % _TRACK_STEPS]
        change = second - first
        change[..., 3:6] = (change[..., 3:6] + np.pi) % (2 * np.pi) - np.pi
        rows: Array = first + (steps - before)[..., None] * change
        return rows

    # The air

    def put_on_air(self, first: int, samples: Array) -> None:
        """Store samples from the transmitter's index `first` on, after silence if it paused."""
        end = int(self.state[Slot.TX_END])
        silence = min(first - end, AIR_SAMPLES)
        if silence > 0:
            self._store(first - silence, np.zeros(silence, np.complex64))
        self._store(first, samples)
        self.state[Slot.TX_END] = first + len(samples)

    def on_air(self, first: int, count: int) -> Array:
        """Return transmitted complex64 samples from index `first` on; 0 where none are kept."""
        end = int(self.state[Slot.TX_END])
        start = first % AIR_SAMPLES
        head = self._air[start : start + count]
        samples = np.concatenate([head, self._air[: count - len(head)]])
        samples[max(0, end - first) :] = 0
        samples[: max(0, end - AIR_SAMPLES - first)] = 0
        return samples

    def _store(self, first: int, samples: Array) -> None:
        start = first % AIR_SAMPLES
        head, tail = samples[: AIR_SAMPLES - start], samples[AIR_SAMPLES - start :]
        self._air[start : start + len(head)] = head
        self._air[: len(tail)] = tail


def _refuse_others_files(folder: Path) -> None:
    """A new simulation takes the place of an earlier one's files, and of no others."""
    is_setup = begins_with(r'(?s)\{\s+"survey": .*"px4_version"', 20_000_000)
    files = [
        Files(_SETUP, is_setup),
        Files(f"{_STATE}|{_TRACK}|{_AIR}", lambda _: is_setup(folder / _SETUP)),
        Files(TRUTH, begins_with(r'\{"simulated_s": |\[([-+.\de]+, ){4}')),
        Files(TRUE_WORLD, begins_with(r'\{\s+"format": "radiosurvey-truth"')),
        Files(TRUE_ANTENNA, begins_with("azimuth_deg,elevation_deg,true_gain_dbi")),
        Files(VEHICLE_LOG, begins_with(r"\d+\.\d s: ")),
    ]
    Output(folder, "a simulator's file", files, force=True)
    if (port := folder / MODEM_PORT).exists() and not port.is_char_device():
        raise OverwriteError(f"{port} exists, and is not the simulator's; choose another -o.")


def _remove_shared(folder: Path) -> None:
    for name in (_STATE, _TRACK, _AIR, MODEM_PORT, GNSS_PORT, _SETUP):
        (folder / name).unlink(missing_ok=True)
