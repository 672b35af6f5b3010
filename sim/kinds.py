"""The tables of simulated devices. A new one is a new module and one line here."""

import threading
from collections.abc import Callable
from typing import Protocol

from radiosurvey.acquisition.beacon.transmitter import transmit
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.sim.bench import Bench
from radiosurvey.sim.modem.quectel import SimulatedModem
from radiosurvey.sim.radios.soapy import soapy_module
from radiosurvey.sim.radios.usrp import uhd_module


class SteppedDevice(Protocol):
    """A device that runs in the simulator's own process."""

    def step(self) -> None:
        """Do what is due by the bench's present time."""

    def holds_time(self) -> bool:
        """Whether simulated time should wait for the program that uses the device."""

    def close(self) -> None:
        """Remove the device."""


# By the name of the driver's module. These run in the program that opens them.
DRIVERS: dict[str, Callable[[Bench], object]] = {"uhd": uhd_module, "SoapySDR": soapy_module}
# By the name of the survey's receiver.
STEPPED: dict[str, Callable[[Bench], SteppedDevice]] = {"modem": SimulatedModem}
# By the name of the survey's measure: what the user would run on the ground.
TRANSMITTERS: dict[str, Callable[[Hardware, Survey, threading.Event], object]] = {
    "beacon": transmit
}
