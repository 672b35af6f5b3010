"""The faults and events that the simulator makes on request."""

import math
import re
from typing import NamedTuple

from radiosurvey.acquisition.core.errors import InputError


class Kind(NamedTuple):
    """A kind of fault: its default start and duration, and what it does."""

    start_s: float
    duration_s: float
    effect: str


# Times count from the first arming, or a walk's start. One of 0 or less is "from the beginning".
KINDS = {
    "kill": Kind(20, 1, "the recording program gets SIGKILL"),
    "power_cut": Kind(20, 3, "as kill, and its files lose what was not yet synced"),
    "disk_full": Kind(20, math.inf, "the disk has no space left"),
    "disk_stall": Kind(20, 3, "the disk accepts nothing"),
    "overflow": Kind(20, 0.5, "receive bursts break off, or the stream overflows"),
    "silent_loss": Kind(20, 0.5, "a SoapySDR radio's samples go missing, and nothing says so"),
    "late": Kind(20, 0.5, "receive commands arrive late"),
    "radio_unplug": Kind(20, 4, "the receiver, radio or modem, leaves USB"),
    "driver_abort": Kind(20, 2, "the driver aborts, as UHD can when the radio leaves USB"),
    "blocker": Kind(20, 8, "a carrier outside the band, of -34 dBm, saturates the converter"),
    "wide_blocker": Kind(20, 8, "the same with a noise-like signal, which also raises the noise"),
    "beacon_unplug": Kind(20, 6, "the transmitter leaves USB"),
    "beacon_stall": Kind(20, 10, "the transmitter underflows again and again"),
    "overload": Kind(20, 5, "the signal arrives 50 dB stronger"),
    "modem_search": Kind(20, 5, "the modem finds no cell"),
    "modem_missing": Kind(20, 10, "half of its values are dashes or -32768"),
    "modem_chatter": Kind(20, 10, "unsolicited lines break into every reply"),
    "modem_slow": Kind(20, 8, "its replies take 0.5 to 2.5 s"),
    "modem_partial": Kind(20, 8, "its replies break off"),
    "modem_freeze": Kind(20, 12, "it repeats its last replies"),
    "modem_hang": Kind(20, 6, "it answers nothing"),
    "clock_jump": Kind(20, math.inf, "the Pi's wall clock jumps back by a day"),
}
# These need our own PX4.
OF_VEHICLE = {
    "link_loss": Kind(20, 5, "no MAVLink passes in either direction"),
    "slow_link": Kind(0, math.inf, "MAVLink takes 20 to 200 ms each way"),
    "no_clock_reply": Kind(0, math.inf, "PX4 answers neither TIMESYNC nor PING"),
    "pose_loss": Kind(20, 6, "PX4 sends no ODOMETRY"),
    "reboot": Kind(20, 4, "PX4 restarts, disarmed and with a new clock and origin"),
    "ekf_reset": Kind(20, 1, "the estimator resets, and its new origin is not announced"),
    "rtk_loss": Kind(20, 5, "the fix falls to RTK float"),
    "yaw_drift": Kind(20, 8, "the vehicle turns 30 degrees off its heading"),
    "rc_off": Kind(0, math.inf, "the RC transmitter is switched off"),
    "no_ground_station": Kind(0, math.inf, "QGroundControl is not connected, so PX4 will not arm"),
    "rally_point": Kind(0, math.inf, "the vehicle has a rally point from another site"),
    "mission_refused": Kind(0, math.inf, "PX4 accepts the upload, then finds it infeasible"),
    "low_battery": Kind(20, math.inf, "the battery turns critical"),
    "takeover": Kind(20, 15, "the pilot holds position, then lands"),
    "qgc_flight": Kind(0, math.inf, "a ground station flies the plan once the recorder is ready"),
}
# These need a walk.
OF_WALK = {
    "no_fix": Kind(20, 10, "the GNSS receiver's fixes are void, and hold its last position"),
    "canyon": Kind(20, 30, "between tall houses, its error is four times as large"),
    "gnss_silent": Kind(20, 6, "it sends nothing"),
    "gnss_unplug": Kind(20, 4, "it leaves USB"),
    "gnss_garbled": Kind(20, 10, "a third of its sentences have a wrong character"),
}
KINDS |= OF_VEHICLE | OF_WALK
_OF_USRP, _OF_RADIOS = ("late", "blocker", "wide_blocker"), ("overflow", "driver_abort", "overload")
OF_BEACON = "beacon_unplug", "beacon_stall"
# The faults that need one of some kinds of receiver.
RECEIVERS_OF = {
    **dict.fromkeys((*_OF_RADIOS, *OF_BEACON), ("usrp", "soapy")),
    **dict.fromkeys(_OF_USRP, ("usrp",)),
    "silent_loss": ("soapy",),
    **{name: ("modem",) for name in KINDS if name.startswith("modem_")},
}


class Fault(NamedTuple):
    """One requested fault. Its start counts from the first arming."""

    name: str
    start_s: float
    duration_s: float


def parse_fault(text: str) -> Fault:
    """Parse NAME, NAME@START or NAME@START+DURATION, with times in seconds."""
    match = re.fullmatch(
        r"([a-z_]+)(?:@(\d+\.?\d*)(?:\+(\d+\.?\d*))?)?", text.lower().replace("-", "_")
    )
    if not match or match[1] not in KINDS:
        raise InputError(f"{text!r} is not NAME[@START[+SECONDS]] with one of: {', '.join(KINDS)}.")
    kind = KINDS[match[1]]
    duration_s = min(float(match[3] or kind.duration_s), 1e9)  # JSON has no infinity.
    return Fault(match[1], float(match[2] or kind.start_s), duration_s)
