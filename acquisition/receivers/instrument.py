"""The receiver that a survey names, as the field commands see it: a USRP or a modem."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from radiosurvey.acquisition.capture.recording import Recording
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.platforms.mavlink.link import Vehicle
from radiosurvey.acquisition.receivers.modem.instrument import ModemInstrument
from radiosurvey.acquisition.receivers.radio.instrument import UsrpInstrument
from radiosurvey.acquisition.receivers.radio.probe import Probe
from radiosurvey.acquisition.survey.settings import Survey


class Instrument(Protocol):
    def responds(self) -> bool: ...

    def check(self) -> Iterator[Finding]: ...

    def recording(self, vehicle: Vehicle, folder: Path) -> Recording: ...

    def close(self) -> None: ...


def open_instrument(hardware: Hardware, survey: Survey, probe: Probe) -> Instrument:
    if survey.modem:
        return ModemInstrument(hardware, survey, survey.modem)
    return UsrpInstrument(hardware, survey, probe)
