"""Opens the link to a vehicle, and makes sure that it is one that we can work with."""

import fcntl
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import mavsdk

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.core.hardware import Clock, wait_for
from radiosurvey.acquisition.platforms.ardupilot.autopilot import ArduPilot
from radiosurvey.acquisition.platforms.base import Autopilot
from radiosurvey.acquisition.platforms.mavlink.link import Link
from radiosurvey.acquisition.platforms.px4.autopilot import Px4

_ONBOARD_COMPUTER_COMPONENT = 191
_BY_MAV_AUTOPILOT: dict[int, Callable[[Link], Autopilot]] = {12: Px4, 3: ArduPilot}
_MULTICOPTERS = (2, 3, 13, 14, 15, 29, 35, 43)  # Of MAV_TYPE.


@contextmanager
def connect(url: str, clock: Clock, timeout_s: float = 10.0) -> Iterator[Autopilot]:
    """Connect to the multicopter at a MAVSDK address. An unsupported one is an error."""
    mavsdk.log_subscribe(lambda *_: True)  # True keeps the library off the console.
    with _exclusive(url), ExitStack() as stack:
        system = stack.enter_context(_autopilot(url, 1, timeout_s))
        # QGroundControl shows our messages only if they bear the vehicle's own system id.
        if (system_id := system.get_system_id()) != 1:
            stack.close()
            system = stack.enter_context(_autopilot(url, system_id, timeout_s))
        link, stop = Link(system, clock), threading.Event()
        vehicle = _recognised(link, url)
        thread = threading.Thread(target=link.maintain, args=(stop,), daemon=True)
        thread.start()
        try:
            yield vehicle
        finally:
            stop.set()
            thread.join()


@contextmanager
def _autopilot(url: str, own_system_id: int, timeout_s: float) -> Iterator[Any]:
    # As a ground station we would count as the data link, and mask its loss.
    config = mavsdk.Configuration.create_with_component_type(
        mavsdk.ComponentType.COMPANION_COMPUTER
    )
    config.system_id, config.component_id = own_system_id, _ONBOARD_COMPUTER_COMPONENT
    with mavsdk.Mavsdk(config) as sdk:
        result = sdk.add_any_connection(url)  # Returns its error instead of raising it.
        if result != mavsdk.ConnectionResult.SUCCESS:
            raise VehicleError(
                f"Cannot open {url} ({result.name}); check vehicle.url, "
                "and that no other program has the port."
            )
        system = sdk.first_autopilot(timeout_s)
        if system is None:
            raise VehicleError(
                f"No autopilot answered on {url} in {timeout_s:g} s; "
                "check power, wiring, baud rate, and "
                "MAV_1_CONFIG (PX4) or SERIAL2_PROTOCOL (ArduPilot)."
            )
        yield system


def _recognised(link: Link, url: str) -> Autopilot:
    """The autopilot that the heartbeat names."""
    link.await_heartbeat()
    wait_for(link.clock, lambda: link.latest("HEARTBEAT"), 10)
    heartbeat = link.latest("HEARTBEAT")
    if heartbeat is None:
        raise VehicleError(f"The autopilot on {url} has fallen silent; check power and wiring.")
    if (autopilot := heartbeat["autopilot"]) not in _BY_MAV_AUTOPILOT:
        problem = f"runs autopilot {autopilot} of MAV_AUTOPILOT, which is not supported"
    elif heartbeat["type"] not in _MULTICOPTERS:
        problem = f"is of MAV_TYPE {heartbeat['type']}, which is not supported"
    else:
        return _BY_MAV_AUTOPILOT[autopilot](link)
    raise VehicleError(
        f"The vehicle on {url} {problem}; radiosurvey needs a PX4 or ArduPilot multicopter."
    )


@contextmanager
def _exclusive(url: str) -> Iterator[None]:
    """Two readers of one serial port would each get a part of the bytes."""
    scheme, _, address = url.partition("://")
    if not scheme.startswith("serial"):
        yield
        return
    port = address.rpartition(":")[0] or address
    try:
        descriptor = os.open(port, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
    except OSError as error:
        raise VehicleError(
            f"Cannot open {port}: {error.strerror}; check vehicle.url and the dialout group."
        ) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise VehicleError(
                f"Another program has {port}. Try: sudo systemctl stop radiosurvey-record"
            ) from None
        yield
    finally:
        os.close(descriptor)
