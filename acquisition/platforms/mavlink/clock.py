"""Puts the autopilot's time stamps on the companion's clock.

Every stamped message was stamped before it arrived. Two kinds were also stamped after a time that
we know: a TIMESYNC reply, and whatever the autopilot stamps as it sends after it has answered a
PING. PX4 up to 1.16 addresses its TIMESYNC replies at random, so those may never arrive.
"""

import math
from array import array
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.clock_fit import fit_clock
from radiosurvey.acquisition.platforms.base import Message

# Message: the field with the time since boot, and its unit in seconds.
_STAMPS = {
    "ODOMETRY": ("time_usec", 1e-6),
    "GLOBAL_POSITION_INT": ("time_boot_ms", 1e-3),
    "ATTITUDE_QUATERNION": ("time_boot_ms", 1e-3),
    "GPS_RAW_INT": ("time_usec", 1e-6),
    "SYSTEM_TIME": ("time_boot_ms", 1e-3),
    "TIMESYNC": ("ts1", 1e-9),
}
_STAMPED_AS_SENT = ("SYSTEM_TIME", "TIMESYNC")
_NEIGHBOURS = 9
_JUMP_S = 1.0  # One stamp this far from its neighbours is false. If all step back, it is a reboot.


@dataclass(frozen=True)
class Stamps:
    """One row for each stamped message, in order of arrival."""

    host_s: Array  # NaN where the stamp is false, or is on another clock such as UTC.
    error_s: Array
    one_way: Array  # See `ClockFit`.
    boot: Array  # How often the autopilot has restarted before it.


class VehicleClock:
    """Fits the autopilot's clock to the companion's. `len` counts the stamped messages."""

    def __init__(self) -> None:
        self._bounds = array("d")
        self._pinged_s = math.nan

    def __len__(self) -> int:
        return len(self._bounds) // 3

    def add(self, message: Message) -> None:
        """Note the time stamp of a message, if it has one. Add them in order of arrival."""
        name, fields, arrived_s = message.name, message.fields, message.host_ns / 1e9
        if name == "PING":
            self._pinged_s = fields["time_usec"] / 1e6
        elif name == "TIMESYNC" and fields["tc1"]:
            self._bounds.extend((fields["ts1"] / 1e9, fields["tc1"] / 1e9, arrived_s))
        elif name in _STAMPS and _STAMPS[name][0] in fields:
            (field, unit_s), asked_s = _STAMPS[name], math.nan
            if name in _STAMPED_AS_SENT:
                asked_s, self._pinged_s = self._pinged_s, math.nan
            self._bounds.extend((asked_s, fields[field] * unit_s, arrived_s))

    def stamps(self) -> Stamps:
        """Fit the clock anew for each boot, and return the host time of every stamp."""
        bounds = np.array(self._bounds).reshape(-1, 3)
        vehicle_s = bounds[:, 1]
        typical_s = median_filter(vehicle_s, _NEIGHBOURS, mode="mirror")
        sound = np.flatnonzero(np.abs(vehicle_s - typical_s) < _JUMP_S)
        restarted = np.zeros(len(bounds), bool)
        restarted[sound[1:]] = np.diff(vehicle_s[sound]) < -_JUMP_S
        host_s, error_s, one_way = np.full((3, len(bounds)), np.nan)
        for rows in np.split(sound, np.flatnonzero(restarted[sound])) if len(sound) else ():
            fit, times_s = fit_clock(bounds[rows]), vehicle_s[rows]
            host_s[rows], error_s[rows] = fit.to_host_s(times_s), fit.error_at(times_s)
            one_way[rows] = fit.one_way_at(times_s)
        return Stamps(host_s, error_s, one_way, np.cumsum(restarted))
