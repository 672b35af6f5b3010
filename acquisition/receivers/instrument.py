"""A receiver as the field commands see it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from radiosurvey.acquisition.capture.recording import Recording
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.platforms.base import PositionSource


class Instrument(Protocol):
    """An open receiver. Every fault of the device is a `RadioError`."""

    def responds(self) -> bool:
        """Whether it is still there."""

    def check(self) -> Iterator[Finding]:
        """Try it on the ground."""

    def recording(self, vehicle: PositionSource, folder: Path) -> Recording:
        """A recording into a new folder, which runs for the length of a `with` block."""

    def close(self) -> None: ...
