"""The companion's disk: the real one, with faults on request."""

import os
import random
import signal
from typing import IO

from radiosurvey.acquisition.core.hardware import Disk
from radiosurvey.sim.bench import Bench


class FaultyDisk(Disk):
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

    def _cut_power(self) -> None:
        rng = random.Random(self._bench.setup.seed)
        for file, safe in self._synced.items():
            if not file.closed:
                file.truncate(rng.randint(safe, file.tell()))
        os.kill(os.getpid(), signal.SIGKILL)
