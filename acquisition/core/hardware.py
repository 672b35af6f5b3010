"""The seam between field code and its devices. The simulator supplies its own."""

import importlib
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, Protocol

import numpy as np

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.survey.settings import Survey


class Clock(Protocol):
    """The companion computer's clocks, as in the `time` module. The wall clock is only a label."""

    def time(self) -> float: ...

    def monotonic_ns(self) -> int: ...

    def sleep(self, seconds: float, /) -> None: ...


class SystemClock:
    """The `time` module's clocks, in a form that can be sent to the radio's process."""

    def time(self) -> float:
        return time.time()

    def monotonic_ns(self) -> int:
        return time.monotonic_ns()

    def sleep(self, seconds: float, /) -> None:
        time.sleep(seconds)


class Disk:
    """Where captures go."""

    def free_bytes(self, path: os.PathLike[str]) -> int:
        return shutil.disk_usage(path).free

    def sync(self, file: IO[bytes]) -> None:
        file.flush()
        os.fsync(file.fileno())


@dataclass(frozen=True)
class Hardware:
    """`load_uhd` and `clock` are sent to the radio's process, so they must pickle."""

    load_uhd: Callable[[], Any]  # Gives the `uhd` module. Every UHD type is taken from it.
    clock: Clock
    disk: Disk
    vehicle_url: str
    modem_port: str = ""


def real_hardware(survey: Survey) -> Hardware:
    modem_port = survey.modem.port if survey.modem else ""
    return Hardware(_import_uhd, SystemClock(), Disk(), survey.vehicle.url, modem_port)


def _import_uhd() -> Any:
    try:
        uhd = importlib.import_module("uhd")
    except ImportError as error:
        raise RadioError(
            f"UHD's Python module did not load ({error}). Install python3-uhd and make the "
            "virtual environment with --system-site-packages, or rehearse with --sim."
        ) from None
    # Builds too old to state their version predate NumPy 2: they import, then crash in recv().
    if not hasattr(uhd, "__version__") and int(np.__version__.partition(".")[0]) >= 2:
        raise RadioError("This UHD build crashes with NumPy 2; run: pip install 'numpy<2'.")
    return uhd
