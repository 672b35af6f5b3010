"""The settings of the link: the sections [link] and [transmitter]."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PlainSerializer, PlainValidator

from radiosurvey.acquisition.link.antenna import Antenna, Pattern, restored_pattern
from radiosurvey.acquisition.link.pattern_files import read_pattern
from radiosurvey.acquisition.survey.settings import MastClearance, MastPosition, Section, Survey

ANTENNA_KEYS = ("transmit_antenna", "receive_antenna")
_MOUNTING = "bearing", "downtilt", "roll"
# A capture or a set stores the gains themselves, so it stays whole when their file is gone.
_Pattern = Annotated[Pattern, PlainValidator(restored_pattern), PlainSerializer(Pattern.stored)]


class Link(Section):
    """What turns levels into path loss. It can also be given afterwards, to `process --survey`."""

    transmit_power_dbm: float | None = Field(
        default=None,
        ge=-100,
        le=90,
        description="The mean power that you measure at the transmitter's port. It sets nothing.",
        examples=[0.0],
    )
    transmit_cable_loss_db: float = Field(
        default=0.0, ge=0, le=150, description="From that port to the antenna."
    )
    transmit_antenna: _Pattern | None = Field(
        default=None,
        description='"dipole", "monopole", "isotropic", a gain as "3 dBi", or a CSV or MSI file.',
        examples=["dipole"],
    )
    transmit_bearing_deg: float | None = Field(
        default=None,
        ge=-360,
        le=360,
        description="Where its azimuth 0 points, from true north. A directional antenna needs it.",
        examples=[120.0],
    )
    transmit_downtilt_deg: float = Field(
        default=0.0, ge=-90, le=90, description="Mechanical: how far that is tipped down."
    )
    transmit_roll_deg: float = Field(
        default=0.0, ge=-180, le=180, description="Clockwise about it. 180 is upside down."
    )
    receive_cable_loss_db: float = Field(
        default=0.0,
        ge=-60,
        le=150,
        description="From the antenna to where the calibration was fed in, less any amplifier.",
    )
    receive_antenna: _Pattern | None = Field(default=None, examples=["dipole"])
    receive_bearing_deg: float = Field(
        default=0.0,
        ge=-360,
        le=360,
        description="The same three angles, from the vehicle's nose.",
    )
    receive_downtilt_deg: float = Field(default=0.0, ge=-90, le=90)
    receive_roll_deg: float = Field(default=0.0, ge=-180, le=180)

    @property
    def transmitting(self) -> Antenna | None:
        """The antenna on the mast, if it is given. Without a bearing it points north."""
        bearing_deg = self.transmit_bearing_deg or 0.0
        angles_deg = bearing_deg, self.transmit_downtilt_deg, self.transmit_roll_deg
        return Antenna(self.transmit_antenna, *angles_deg) if self.transmit_antenna else None

    @property
    def receiving(self) -> Antenna | None:
        """The antenna on the vehicle, if it is given."""
        angles_deg = self.receive_bearing_deg, self.receive_downtilt_deg, self.receive_roll_deg
        return Antenna(self.receive_antenna, *angles_deg) if self.receive_antenna else None

    def stated_keys(self) -> set[str]:
        """An antenna is named with its mounting, so it never inherits that of an earlier one."""
        keys = super().stated_keys()
        ends = [key.removesuffix("_antenna") for key in ANTENNA_KEYS if key in keys]
        return keys | {f"{end}_{angle}_deg" for end in ends for angle in _MOUNTING}

    @property
    def is_given(self) -> bool:
        """Whether any key differs from its default."""
        return dict(self) != dict(Link())


Link.correctable = tuple(Link.model_fields)


class Transmitter(Section):
    """A transmitter of your own, if there is one."""

    correctable = ("position", "channel")

    position: MastPosition = None
    clearance_m: MastClearance = 5.0
    channel: str | None = Field(
        default=None,
        description="The name of the channel in which it sends without a pause, if there are more.",
        examples=["ism-433"],
    )


def link_of(survey: Survey | None) -> Link | None:
    """Return a survey's [link], if its measure has one."""
    link = survey.sections().get("link") if survey else None
    return link if isinstance(link, Link) else None


def given_link(survey: Survey | None) -> Link | None:
    """Return a survey's [link], if the user has set any of it."""
    return link if (link := link_of(survey)) and link.is_given else None


def with_patterns(keys: Any, folder: Path) -> Any:
    """Return the keys of a [link] with the patterns that they name read, from a folder."""
    if not isinstance(keys, dict):
        return keys
    named = (key for key in ANTENNA_KEYS if isinstance(keys.get(key), str | Path))
    return keys | {key: read_pattern(keys[key], folder) for key in named}
