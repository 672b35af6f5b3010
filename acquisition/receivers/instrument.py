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
        """Whether the device still answers."""

    def check(self) -> Iterator[Finding]:
        """Run the receiver's pre-flight checks."""

    def recording(self, vehicle: PositionSource, folder: Path) -> Recording:
        """A recording into a new folder, which runs for the length of a `with` block."""

    def close(self) -> None:
        """Release the device."""
