"""A USRP's settings."""

import math
import re
from typing import Any, Literal

from pydantic import Field, field_validator

from radiosurvey.acquisition.receivers.radio.settings import Band, RadioSettings, Rates
from radiosurvey.acquisition.survey.settings import Section

MAX_RATE_HZ = 56e6  # A B205mini's widest analogue filter, and the fastest master clock that we use.
_MAX_LO_OFFSET_HZ = 8e6


def master_clock_hz(rate_hz: float) -> float:
    """Return the master clock for a sample rate: a power of two times that rate.

    Such a decimation uses the half-band filters. An odd one droops by 4.5 dB or more.
    """
    return float(rate_hz * 2 ** int(math.log2(MAX_RATE_HZ / rate_hz)))


def lo_offset_for(band: Band) -> float:
    """Return an LO offset that puts leakage and images beside a signal, or else 0, its centre."""
    clear_hz = 1e6 * max(3, math.ceil(1.1 * band.used_hz / 2e6))
    return clear_hz if clear_hz <= _MAX_LO_OFFSET_HZ else 0.0


class UsrpOptions(Section):
    """What a transmitting and a receiving USRP share."""

    device_args: str = Field(
        default="type=b200",
        description="UHD device arguments. Never empty: UHD would search the network.",
    )
    lo_offset_hz: float = Field(
        default=3e6,
        ge=-_MAX_LO_OFFSET_HZ,
        le=_MAX_LO_OFFSET_HZ,
        description="Keeps oscillator leakage and IQ images off the signal.",
    )

    @field_validator("device_args")
    @classmethod
    def _names_a_device(cls, text: str) -> str:
        if not re.search(r"\w+\s*=\s*\w+", text) or re.search(r"\bdriver\s*=", text, re.IGNORECASE):
            raise ValueError(
                "must name a USRP, as type=b200 does; only [receiver] takes another radio, as in "
                "driver=rtlsdr"
            )
        return text

    def require_room_for(self, band: Band, section: str) -> None:
        """Raise ValueError if the LO offset pushes a signal out of an undecimated band."""
        rate_hz = band.sample_rate_hz
        most_hz = (rate_hz - band.used_hz) / 2
        if master_clock_hz(rate_hz) == rate_hz and abs(self.lo_offset_hz) > most_hz:
            raise ValueError(
                f"{section}.lo_offset_hz moves the signal out of the radio's band at "
                f"{rate_hz / 1e6:g} MS/s; set it to 0"
            )


class UsrpSettings(UsrpOptions, RadioSettings):
    """The radio on the vehicle."""

    name = "usrp"
    # It clips before its filters, which hide the evidence. OFDM peaks lie 10 dB above the mean.
    max_dbfs = -10.0

    gain_db: float = Field(default=40.0, ge=0, le=76)
    antenna: Literal["RX2", "TX/RX"] = Field(
        default="RX2", description='The port: "RX2" or "TX/RX".'
    )
    lead_in_samples: int = Field(
        default=2000,
        ge=0,
        le=100_000,
        description="Dropped before each block while the radio settles.",
    )

    @property
    def rates(self) -> Rates:
        return Rates(100e3, MAX_RATE_HZ)

    @property
    def usable_share(self) -> float:
        return 0.6

    @property
    def gains_db(self) -> range:
        return range(77)

    @property
    def burst_samples(self) -> int:
        return self.lead_in_samples + self.block_samples

    @property
    def oscillator_offset_hz(self) -> float:
        return self.lo_offset_hz

    @field_validator("antenna", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.upper() if isinstance(value, str) else value
