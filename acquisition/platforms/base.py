"""What the field code asks of whatever carries the receiver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.core.hardware import Clock, wait_for
from radiosurvey.acquisition.platforms.track import Track
from radiosurvey.acquisition.routes.plan import Plan
from radiosurvey.acquisition.survey.settings import Survey


class Message(NamedTuple):
    """One raw message of a platform, as a capture keeps it. Only that platform reads its fields."""

    host_ns: int  # Arrival, on the companion's clock.
    name: str
    fields: dict[str, Any]


class Position(NamedTuple):
    """Where the platform is now."""

    latitude_deg: float
    longitude_deg: float
    speed_m_s: float  # Horizontal.
    climb_m_s: float
    yaw_deg: float


class Fix(NamedTuple):
    """The state of the GNSS fix. `type` is MAVLink's GPS_FIX_TYPE."""

    type: int
    advice: str = ""  # What the platform knows of a way to a better one.


class Difference(NamedTuple):
    """A parameter of the vehicle that is not as the survey wants it."""

    name: str
    wanted: float
    actual: float | None  # None if the vehicle has no such parameter.
    essential: bool  # Whether flying with it would be unsafe, or would spoil the survey.


class PositionSource(ABC):
    """Says where the receiver is, and when it was there. What is out of date is None."""

    name: ClassVar[str]  # Its key in the table of platforms.
    clock: Clock

    @abstractmethod
    def position(self) -> Position | None:
        """Return the latest position, speed and heading."""

    @abstractmethod
    def fix(self) -> Fix | None:
        """Return the latest state of the GNSS fix."""

    @property
    @abstractmethod
    def in_mission(self) -> bool:
        """Whether it is following the route."""

    @abstractmethod
    def can_place(self) -> bool:
        """Whether a reading of the last second would get a position."""

    @abstractmethod
    def listen(self, listener: Callable[[Message], None] | None) -> None:
        """Pass on the last message of each kind, then every new one. It must not block."""

    @abstractmethod
    def track(self, messages: Iterable[Message]) -> Track:
        """The poses in some of its messages."""

    @abstractmethod
    def tell_pilot(self, text: str, alarm: bool = True) -> None:
        """Show a short text to whoever steers."""

    @abstractmethod
    def starts_recording(self, has_room: bool) -> bool:
        """Whether `record` should begin a capture now. `has_room` is of the disk."""

    @abstractmethod
    def ends_recording(self, has_room: bool, recorded_s: float) -> bool:
        """Whether `record` should close a capture that began so long ago."""

    @abstractmethod
    def describe(self) -> str:
        """Say in a few words how it is doing, for the live display."""

    def check(self) -> Iterator[Finding]:
        """Run the checks that need no plan."""
        return iter(())

    def wait_for(self, condition: Callable[[], object], timeout_s: float) -> bool:
        """Wait until a condition holds, and return whether it did in time."""
        return wait_for(self.clock, condition, timeout_s)


class Mission(Protocol):
    """The orders for one plan. Each raises VehicleError if it is refused."""

    def upload(self) -> None:
        """Store the plan on the vehicle, and make sure that it would be flown."""

    def launch(self) -> None:
        """Arm and start. No other call arms the vehicle."""

    def return_home(self) -> None:
        """Order the vehicle to return to its take-off point and land."""

    def waypoints_passed(self, item: int) -> int:
        """How many of the plan's waypoints lie behind a vehicle that is flying this item."""


class Autopilot(PositionSource):
    """A position source that also takes orders."""

    title: ClassVar[str]  # Its name in a sentence.

    @property
    @abstractmethod
    def armed(self) -> bool | None:
        """Whether the motors are armed; None while the link is down."""

    @property
    @abstractmethod
    def state(self) -> str:
        """What it is doing, in a few words."""

    def starts_recording(self, has_room: bool) -> bool:
        return bool(self.armed)

    def ends_recording(self, has_room: bool, recorded_s: float) -> bool:
        return self.armed is False  # A silent link is no landing.

    def describe(self) -> str:
        return self.state

    @abstractmethod
    def mission_item(self) -> int | None:
        """The number of the mission item that it is flying."""

    @abstractmethod
    def battery_percent(self) -> int | None:
        """Return the charge left, or None if it is not reported."""

    @abstractmethod
    def refresh(self) -> bool:
        """Bring `armed`, `state` and `in_mission` up to date. False if it does not answer."""

    @abstractmethod
    def check_setup(self, plan: Plan, home_xy: Array) -> Iterator[Finding]:
        """Check its link, parameters and failsafes for a plan."""

    @abstractmethod
    def check_ready(self) -> Finding:
        """Check that it is disarmed, and could arm."""

    @abstractmethod
    def differences(self, survey: Survey) -> list[Difference]:
        """Compare its parameters with those that a survey wants."""

    @abstractmethod
    def set_parameters(self, changes: Iterable[Difference]) -> None:
        """Give parameters their wanted values. It must be disarmed."""

    @abstractmethod
    def mission(self, plan: Plan) -> Mission:
        """Return the orders for a plan. Nothing is sent yet."""
