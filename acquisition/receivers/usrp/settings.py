"""A USRP's settings."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from radiosurvey.acquisition.receivers.radio.settings import RadioSettings, Rates
from radiosurvey.acquisition.survey.settings import Section


class UsrpOptions(Section):
    """What a transmitting and a receiving USRP share."""

    device_args: str = Field(
        default="type=b200",
        description="UHD device arguments. Never empty: UHD would search the network.",
    )
    lo_offset_hz: float = Field(
        default=3e6,
        ge=-8e6,
        le=8e6,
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
        return Rates(100e3, 20e6)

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
