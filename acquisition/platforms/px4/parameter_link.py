"""Reads and sets a connected vehicle's parameters."""

import threading

import mavsdk
from mavsdk.plugins.param import Param

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.platforms.mavlink.link import Vehicle
from radiosurvey.acquisition.platforms.px4.parameters import Values

_SILENT_S = 10.0


def read_parameters(vehicle: Vehicle) -> Values:
    """All of them: asking for a name that the vehicle lacks would look like a dead link."""
    plugin, values = Param(vehicle.system), Values()

    def read() -> None:
        found = plugin.get_all_params()
        values.update({item.name: item.value for item in (*found.int_params, *found.float_params)})

    # If the link dies halfway, MAVSDK asks for the rest for ever.
    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    while reader.is_alive() and vehicle.latest("HEARTBEAT", _SILENT_S):
        reader.join(0.05)
    if not values:
        raise VehicleError("The vehicle did not send its parameters; check the link and try again.")
    return values


def write_parameters(vehicle: Vehicle, changes: Values, actual: Values) -> None:
    """Set each in the type that the vehicle has for it, and read it back."""
    vehicle.wait_for(lambda: vehicle.armed is not None, 3)
    if vehicle.armed is not False:
        raise VehicleError("Parameters are set only on a disarmed vehicle.")
    plugin = Param(vehicle.system)
    for name, value in changes.items():
        try:
            if isinstance(actual[name], int):
                plugin.set_param_int(name, round(value))
                stored = plugin.get_param_int(name)
            else:
                plugin.set_param_float(name, float(value))
                stored = plugin.get_param_float(name)
        except mavsdk.MavsdkError as error:
            raise VehicleError(f"Setting {name} failed ({error.result.name}).") from None
        if abs(stored - value) > 1e-6 * max(abs(value), 1):
            raise VehicleError(f"{name} was set to {value:g} but reads {stored:g}.")
