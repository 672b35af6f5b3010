"""A modem's settings."""

from typing import Any

from pydantic import Field

from radiosurvey.acquisition.survey.settings import MeasureSettings, ReceiverSettings

_BYTES_PER_S = 30e3  # Nearly all of it is telemetry.
_READINGS_PER_POINT = 5


class ModemSettings(ReceiverSettings):
    """A Quectel RM5xx modem is the receiver, and the base stations are the transmitters."""

    name = section = "modem"
    ignorable = ("cell",)
    correctable = (*ReceiverSettings.correctable, "lte_sinr_scale")

    port: str = Field(
        default="/dev/radiosurvey-modem",
        min_length=1,
        description="Its AT port. The Pi set-up makes this name; otherwise often /dev/ttyUSB2.",
    )
    baud: int = Field(default=115_200, ge=9600, le=4_000_000)
    readings_per_s: float = Field(
        default=1.5, ge=0.2, le=10, description="A reading may take the modem 0.6 s."
    )
    timeout_s: float = Field(
        default=1.0, ge=0.3, le=5, description="A reply that takes longer is given up."
    )
    lte_sinr_scale: tuple[float, float] | None = Field(
        default=None,
        description="Slope and offset from the modem's SINR to dB. Unset: [2, -20] on an RM5xx.",
        examples=[(2.0, -20.0)],
    )

    @property
    def slots_per_s(self) -> float:
        return self.readings_per_s

    @property
    def bytes_per_s(self) -> float:
        return _BYTES_PER_S

    @property
    def scale(self) -> object:
        return self.name

    @classmethod
    def upgraded(cls, table: dict[str, Any]) -> dict[str, Any]:
        """Move `readings_per_point` from [modem] to [flight], and default it to a hover grid."""
        flight, own = table.get("flight", {}), table[cls.section]
        if not ("area" in table and isinstance(flight, dict) and isinstance(own, dict)):
            return table
        own, key = dict(own), "readings_per_point"
        if key in own and flight.get(key, own[key]) != own[key]:
            raise ValueError(f"flight.{key} and modem.{key} differ; keep the first")
        flight = {key: own.pop(key, _READINGS_PER_POINT), **flight}
        return {**table, "flight": flight, cls.section: own}


class ModemReplies(MeasureSettings):
    """The levels that a modem reports for the cells around it."""

    name = "modem"
