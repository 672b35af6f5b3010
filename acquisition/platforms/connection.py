"""Opens the link to a vehicle, and makes sure that it is one that we can work with."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import mavsdk

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.core.hardware import Clock
from radiosurvey.acquisition.platforms.mavlink.link import Vehicle

_ONBOARD_COMPUTER_COMPONENT = 191
_PX4, _ARDUPILOT = 12, 3
_MULTICOPTERS = (2, 3, 13, 14, 15, 29, 35, 43)  # Of MAV_TYPE.


@contextmanager
def connect(url: str, clock: Clock, timeout_s: float = 10.0) -> Iterator[Vehicle]:
    """A PX4 multicopter at a MAVSDK address. Any other vehicle is an error that names it."""
    mavsdk.log_subscribe(lambda *_: True)  # True keeps the library off the console.
    with _exclusive(url), ExitStack() as stack:
        system = stack.enter_context(_autopilot(url, 1, timeout_s))
        # QGroundControl shows our messages only if they bear the vehicle's own system id.
        if (system_id := system.get_system_id()) != 1:
            stack.close()
            system = stack.enter_context(_autopilot(url, system_id, timeout_s))
        vehicle, stop = Vehicle(system, clock), threading.Event()
        _require_supported(vehicle, url)
        thread = threading.Thread(target=vehicle.maintain, args=(stop,), daemon=True)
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
                "check power, wiring, baud rate and MAV_1_CONFIG."
            )
        yield system


def _require_supported(vehicle: Vehicle, url: str) -> None:
    """Modes, parameters and missions mean other things to another autopilot."""
    vehicle.await_heartbeat()
    vehicle.wait_for(lambda: vehicle.latest("HEARTBEAT"), 10)
    heartbeat = vehicle.latest("HEARTBEAT")
    if heartbeat is None:
        raise VehicleError(f"The autopilot on {url} has fallen silent; check power and wiring.")
    if (autopilot := heartbeat["autopilot"]) != _PX4:
        name = "ArduPilot" if autopilot == _ARDUPILOT else f"autopilot {autopilot} of MAV_AUTOPILOT"
        problem = f"runs {name}, which is not supported"
    elif heartbeat["type"] not in _MULTICOPTERS:
        problem = f"is of MAV_TYPE {heartbeat['type']}, which is not supported"
    else:
        return
    raise VehicleError(f"The vehicle on {url} {problem}; radiosurvey needs a PX4 multicopter.")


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
