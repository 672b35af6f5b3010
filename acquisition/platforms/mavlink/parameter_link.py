"""Reads and sets a connected vehicle's parameters."""

import threading
from collections.abc import Iterable

import mavsdk
from mavsdk.plugins.param import Param

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.platforms.base import Difference
from radiosurvey.acquisition.platforms.mavlink.link import Link
from radiosurvey.acquisition.platforms.mavlink.parameters import Values

_SILENT_S = 10.0


def read_parameters(link: Link) -> Values:
    """Read all parameters: asking for a name that the vehicle lacks would look like a dead link."""
    plugin, values = Param(link.system), Values()

    def read() -> None:
        found = plugin.get_all_params()
        values.update({item.name: item.value for item in (*found.int_params, *found.float_params)})

    # If the link dies halfway, MAVSDK asks for the rest for ever.
    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    while reader.is_alive() and link.latest("HEARTBEAT", _SILENT_S):
        reader.join(0.05)
    if not values:
        raise VehicleError("The vehicle did not send its parameters; check the link and try again.")
    return values


def write_parameters(link: Link, changes: Iterable[Difference]) -> None:
    """Set parameters to their wanted values, each in the vehicle's type, and read them back."""
    plugin = Param(link.system)
    for name, value, actual, _ in changes:
        try:
            if isinstance(actual, int):
                plugin.set_param_int(name, round(value))
                stored = plugin.get_param_int(name)
            else:
                plugin.set_param_float(name, float(value))
                stored = plugin.get_param_float(name)
        except mavsdk.MavsdkError as error:
            raise VehicleError(f"Setting {name} failed ({error.result.name}).") from None
        if abs(stored - value) > 1e-6 * max(abs(value), 1):
            raise VehicleError(f"{name} was set to {value:g} but reads {stored:g}.")
