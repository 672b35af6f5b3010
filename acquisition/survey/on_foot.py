"""The settings of a survey on foot or by car: the section [walk]."""

from typing import NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from radiosurvey.acquisition.survey.settings import PlatformSettings, Section

_GPSD_HOST, _GPSD_PORT = "127.0.0.1", 2947


class GpsdAddress(NamedTuple):
    """Where gpsd listens, and which of its receivers is wanted."""

    host: str
    port: int
    device: str  # Empty for the first that has a fix.


def gpsd_address(gnss: str) -> GpsdAddress | None:
    """Parse "gpsd" or "gpsd://HOST[:PORT][/DEVICE]". None for a serial port. Raises ValueError."""
    parts = urlsplit("gpsd:" if gnss.lower() == "gpsd" else gnss)
    if parts.scheme == "gpsd" and (parts.netloc or not parts.path or parts.path[0] == "/"):
        device = parts.path if parts.path != "/" else ""
        return GpsdAddress(parts.hostname or _GPSD_HOST, parts.port or _GPSD_PORT, device)
    if not gnss.startswith("/"):
        raise ValueError(
            'must be "gpsd", "gpsd://HOST:PORT", or a serial port such as /dev/ttyACM0'
        )
    return None


class Walk(Section):
    """On foot or by car, with a plain GNSS receiver. Nothing is planned or flown."""

    correctable = ("delay_s", "max_error_m", "height_m", "spacing_m")

    gnss: str = Field(
        default="gpsd",
        description='"gpsd" on this computer, "gpsd://HOST:PORT", or a port like "/dev/ttyACM0".',
    )
    baud: int | None = Field(
        default=None,
        ge=1200,
        le=4_000_000,
        description="Of a serial port. Unset: the usual rates are tried.",
        examples=[9600],
    )
    delay_s: float | None = Field(
        default=None,
        ge=0,
        le=2,
        description="From a fix to its first sentence; `check` can measure it. Unset: 0.25 +- 0.2.",
        examples=[0.1],
    )
    max_error_m: float = Field(
        default=50.0, gt=0, le=10_000, description="A fix with a larger error counts as none."
    )
    height_m: float = Field(
        default=1.5, ge=0, le=500, description="Of the antenna, above the ground."
    )
    spacing_m: float = Field(
        default=10.0,
        ge=0.2,
        le=1000,
        description="Of the map's grid. The map reaches about 2.5 times as far from the track.",
    )

    @field_validator("gnss")
    @classmethod
    def _is_an_address(cls, gnss: str) -> str:
        gpsd_address(gnss)
        return gnss

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.baud and gpsd_address(self.gnss):
            raise ValueError("baud is for a serial port; gpsd finds the rate by itself")
        return self


class OnFoot(PlatformSettings):
    """Someone carries or drives the receiver, with a GNSS receiver beside it."""

    name = "walk"

    walk: Walk = Walk()

    @property
    def frame(self) -> None:
        return None

    @property
    def spacing_m(self) -> float:
        return self.walk.spacing_m

    @property
    def require_rtk(self) -> bool:
        return False

    @property
    def layout(self) -> object:
        return self.walk.height_m
