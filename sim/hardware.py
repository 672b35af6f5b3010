"""The simulator's devices, in the place of the real ones."""

import os
import random
import signal
from pathlib import Path
from typing import IO

from radiosurvey.acquisition.capture.folder import JOURNAL
from radiosurvey.acquisition.core.hardware import Disk, Hardware
from radiosurvey.sim.bench import GNSS_PORT, MODEM_PORT, Bench, Slot
from radiosurvey.sim.kinds import DRIVERS
from radiosurvey.sim.vehicles.link import LOOPBACK


class SimulatedHardware(Hardware):
    """The devices of the simulator that runs in a folder."""

    def __init__(self, folder: Path) -> None:
        self._bench = Bench.join(folder)
        self.clock, self.disk = self._bench, FaultyDisk(self._bench)

    def __reduce__(self) -> tuple[object, ...]:
        return SimulatedHardware, (self._bench.folder.resolve(),)

    def driver(self, name: str) -> object:
        return DRIVERS[name](self._bench)

    def vehicle_url(self, wanted: str) -> str:
        self._bench.wait_for_this_program()
        setup = self._bench.setup
        return (
            setup.survey.vehicle.url if setup.autopilot_url else f"udpin://{LOOPBACK}:{setup.port}"
        )

    def gnss_address(self, wanted: str) -> str:
        self._bench.wait_for_this_program()
        return str(self._bench.folder.absolute() / GNSS_PORT)

    def serial_port(self, wanted: str) -> str:
        return str(self._bench.folder / MODEM_PORT)


class FaultyDisk(Disk):
    """The companion's disk: the real one, with faults on request."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._synced: dict[IO[bytes], int] = {}

    def free_bytes(self, path: os.PathLike[str]) -> int:
        return 0 if self._bench.faulty("disk_full") else super().free_bytes(path)

    def sync(self, file: IO[bytes]) -> None:
        while self._bench.faulty("disk_stall"):
            self._bench.sleep(0.05)
        if self._bench.faulty("power_cut"):
            self._cut_power()
        if self._bench.faulty("kill"):
            os.kill(os.getpid(), signal.SIGKILL)
        super().sync(file)
        self._synced[file] = file.tell()
        if str(file.name).endswith(JOURNAL):
            self._bench.state[Slot.IS_RECORDED] = True

    def _cut_power(self) -> None:
        rng = random.Random(self._bench.setup.seed)
        for file, safe in self._synced.items():
            if not file.closed:
                file.truncate(rng.randint(safe, file.tell()))
        os.kill(os.getpid(), signal.SIGKILL)
