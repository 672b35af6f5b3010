"""The true track of a real autopilot's own simulator, which then also sets the bench's time.

PX4's simulator sends it as HIL_STATE_QUATERNION, and ArduPilot's as SIM_STATE. Their clocks run
slower on a busy computer, so the simulated radios and the companion's clock follow theirs.
"""

import ipaddress
import math
import select
import socket
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from pymavlink.dialects.v20 import common as mavlink
from scipy.spatial.transform import Rotation

from radiosurvey.acquisition.core.errors import InputError, RadioSurveyError
from radiosurvey.sim.bench import STEP_S, Bench, Slot
from radiosurvey.sim.world.earth import Field

_SILENT_WALL_S, _ASK_WALL_S = 10.0, 1.0
_OWN_COMPONENT = 199
_REBOOT_S = 1.0
# By MAV_AUTOPILOT: the message with the true state, and the rate in Hz at which it can come.
# ArduPilot, and PX4 up to 1.15, leave it unstamped, so the attitude is asked for beside it.
_TRUE_STATES = {
    mavlink.MAV_AUTOPILOT_PX4: (mavlink.MAVLINK_MSG_ID_HIL_STATE_QUATERNION, 500),
    mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA: (mavlink.MAVLINK_MSG_ID_SIM_STATE, 200),
}


def loopback_address(url: str, what: str, schemes: tuple[str, ...]) -> tuple[str, int]:
    """Return a URL's host and port. Refuse any but loopback, which could be a real vehicle."""
    parts = urlsplit(url)
    try:
        host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""
        if parts.scheme in schemes and ipaddress.IPv4Address(host).is_loopback and parts.port:
            return host, parts.port
    except ValueError:
        pass
    raise InputError(
        f"{what} must be on this computer, as in {schemes[0]}://127.0.0.1:PORT; not {url}."
    )


class TrueTrack:
    """Copies a real autopilot's simulated track and time to the bench.

    Listens at the setup's `autopilot_url`. It asks for messages, and gives no order.
    """

    def __init__(self, bench: Bench) -> None:
        self._bench, self._url = bench, str(bench.setup.autopilot_url)
        area = bench.setup.survey.area
        self._field = Field(area.latitude_deg, area.longitude_deg)
        self._codec = mavlink.MAVLink(None, srcSystem=1, srcComponent=_OWN_COMPONENT)
        self._codec.robust_parsing = True
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind(loopback_address(self._url, "--autopilot", ("udpin",)))
        except OSError as error:
            self._socket.close()
            raise InputError(f"Cannot listen at {self._url}: {error.strerror}.") from None
        self.armed, self.heard = False, False
        self._heard_wall_s, self._asked_wall_s = time.monotonic(), -math.inf
        self._boot_s = self._zero_s = self._ground_m = math.nan
        self._last = np.zeros(4)  # Bench time, east, north and height.

    def close(self) -> None:
        """Close the socket."""
        self._socket.close()

    def follow(self, wait_s: float) -> None:
        """Bring the bench up to what has arrived, waiting a moment if nothing has."""
        while select.select([self._socket], [], [], wait_s)[0]:
            (data, peer), wait_s = self._socket.recvfrom(65536), 0.0
            for message in self._codec.parse_buffer(data) or ():
                if message.get_srcComponent() == mavlink.MAV_COMP_ID_AUTOPILOT1:
                    self._take(message, peer)
        if time.monotonic() - self._heard_wall_s > _SILENT_WALL_S:
            raise RadioSurveyError(
                f"No true track has arrived at {self._url} for {_SILENT_WALL_S:g} s. The "
                "autopilot's simulator must send one there; PX4's uses udpin://127.0.0.1:19410."
            )

    def _take(self, message: Any, peer: Any) -> None:
        match message.get_type():
            case "HEARTBEAT" if message.autopilot in _TRUE_STATES:
                self.armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
                self._ask(message.get_srcSystem(), peer, *_TRUE_STATES[message.autopilot])
            case "ATTITUDE":
                self._note_time(message.time_boot_ms / 1e3)
            case "HIL_STATE_QUATERNION":
                if message.time_usec:
                    self._note_time(message.time_usec / 1e6)
                self._move(message.attitude_quaternion, message.lat, message.lon, message.alt / 1e3)
            case "SIM_STATE":
                quaternion = message.q1, message.q2, message.q3, message.q4
                self._move(quaternion, message.lat_int, message.lon_int, message.alt)

    def _ask(self, system: int, peer: Any, true_state: int, rate_hz: int) -> None:
        """Until the track comes, and again after a reboot."""
        if self.heard or time.monotonic() - self._asked_wall_s < _ASK_WALL_S:
            return
        self._asked_wall_s = time.monotonic()
        for number in (mavlink.MAVLINK_MSG_ID_ATTITUDE, true_state):
            command = mavlink.MAVLink_command_long_message(
                system, 1, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, 0, number, 1e6 / rate_hz, *[0] * 5
            )
            self._socket.sendto(command.pack(self._codec), peer)

    def _note_time(self, boot_s: float) -> None:
        if not boot_s > self._boot_s - _REBOOT_S:  # The bench's time runs on.
            self._boot_s, self._zero_s = boot_s, boot_s - self._last[0] - STEP_S
            self.heard, self._asked_wall_s = False, -math.inf
        self._boot_s = max(self._boot_s, boot_s)

    def _move(self, quaternion: Sequence[float], lat_e7: int, lon_e7: int, amsl_m: float) -> None:
        if not (math.isfinite(self._boot_s) and any(quaternion)):
            return
        self.heard, self._heard_wall_s = self._asked_wall_s > -math.inf, time.monotonic()
        if math.isnan(self._ground_m):
            self._ground_m = amsl_m
        w, *xyz = quaternion
        attitude = Rotation.from_quat([*xyz, w])
        arm = attitude.apply(self._bench.setup.survey.receiver.antenna_offset_m)
        roll, pitch, yaw = attitude.as_euler("xyz")
        east, north = self._field.east_north(lat_e7 / 1e7, lon_e7 / 1e7)
        up = amsl_m - self._ground_m
        now = np.array([self._boot_s - self._zero_s, east + arm[1], north + arm[0], up - arm[2]])
        if now[0] <= self._last[0]:
            return
        before = self._last if self._last[0] else np.append(0, now[1:])
        # The step after now is written too, and again once it has passed.
        for step in range(math.ceil(before[0] / STEP_S), math.floor(now[0] / STEP_S) + 2):
            share = min((step * STEP_S - before[0]) / (now[0] - before[0]), 1)
            _, east, north, up = before + share * (now - before)
            self._bench.put_on_track(step, (east, north, up), self.armed, (roll, pitch, yaw))
        self._last, self._bench.state[Slot.TIME_S] = now, now[0]
