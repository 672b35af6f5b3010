"""The pre-flight checks that are particular to PX4."""

from collections.abc import Iterator

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.core.findings import Finding, finding, grade, required
from radiosurvey.acquisition.core.hardware import wait_for
from radiosurvey.acquisition.platforms.base import Message
from radiosurvey.acquisition.platforms.mavlink.clock import VehicleClock
from radiosurvey.acquisition.platforms.mavlink.link import Link
from radiosurvey.acquisition.platforms.px4.events import (
    NO_MISSION,
    arming_report,
    can_arm_holding,
    reasons,
)
from radiosurvey.acquisition.platforms.px4.mission import rally_points
from radiosurvey.acquisition.platforms.px4.parameter_link import read_parameters
from radiosurvey.acquisition.platforms.px4.parameters import Values, differences, wanted_parameters
from radiosurvey.acquisition.routes.plan import Plan

_LISTEN_S = 3.0
_MIN_RATES_HZ = {"ODOMETRY": 20.0, "GPS_RAW_INT": 1.5}
_RC_RECEIVER, _ARMABLE = 1 << 16, 1 << 28  # Bits of SYS_STATUS.
_WITHOUT_RC = (1, 4)  # Of COM_RC_IN_MODE: a joystick only, or no sticks at all.


def check_setup(link: Link, plan: Plan, home_xy: Array) -> Iterator[Finding]:
    """Check the message rates, the clock, the parameters, the RC and the return."""
    wait_for(link.clock, lambda: link.latest("ODOMETRY"), 5)
    heard: list[Message] = []
    started_ns = link.clock.monotonic_ns()
    link.listen(lambda m: heard.append(m) if m.host_ns >= started_ns else None)
    link.clock.sleep(_LISTEN_S)
    link.listen(None)
    listened_s = (link.clock.monotonic_ns() - started_ns) / 1e9
    rates_hz = {name: sum(m.name == name for m in heard) / listened_s for name in _MIN_RATES_HZ}
    yield finding(
        "rates",
        required(all(rates_hz[name] >= least for name, least in _MIN_RATES_HZ.items())),
        rates_hz["ODOMETRY"],
        ", ".join(f"{name} {rate:.0f} Hz" for name, rate in rates_hz.items()),
        "PX4 slows its streams to fit the link: use 921600 baud and MAV_1_RATE 0."
        if rates_hz["ODOMETRY"]
        else "Set MAV_PROTO_VER to 2. Boards with 1 MB of flash lack ODOMETRY, and cannot serve.",
    )
    yield _clock(heard, plan)
    try:
        actual = read_parameters(link)
        yield _parameters(actual, plan, home_xy)
        yield _rc(link, actual)
    except VehicleError as error:
        yield Finding("parameters", "fail", None, str(error).rstrip("."))
    yield _return(link)


def _clock(heard: list[Message], plan: Plan) -> Finding:
    clock = VehicleClock()
    for message in heard:
        clock.add(message)
    stamps = clock.stamps()
    if not np.isfinite(stamps.error_s).any():
        return Finding("clock", "fail", None, "no message has a time stamp", "Check the link.")
    error_s, one_way = np.nanmax(stamps.error_s), np.nanmax(stamps.one_way) > 0
    error_m = error_s * plan.survey.flight.speed_m_s
    return finding(
        "clock",
        grade(error_m, 0.0 if one_way else 0.1, 1.0),
        error_m,
        f"tied within {error_s * 1e3:.0f} ms, or {error_m:.2f} m"
        + (", by arrival times alone" if one_way else ""),
        "Use a wired link in both directions; a slow one makes positions less certain.",
    )


def check_ready(link: Link, armed: bool | None) -> Finding:
    """Check that PX4 is disarmed, and passes its own arming checks."""
    status = link.latest("SYS_STATUS")
    remedy = "The vehicle must be disarmed and pass its own checks; QGroundControl lists them."
    if armed is not False:
        detail = "PX4 is armed already" if armed else "no heartbeat"
        return Finding("link", "fail", None, detail, remedy)
    # The status speaks of the present flight mode, and `fly` arms in Hold.
    armable = status and status["onboard_control_sensors_health"] & _ARMABLE
    if armable or can_arm_holding(report := arming_report(link)):
        return Finding("link", "pass", None, "PX4 is ready")
    why = [reason for reason in reasons(report) if reason != NO_MISSION]
    return Finding("link", "fail", None, ": ".join(["PX4 is not ready to arm", *why[:1]]), remedy)


def _rc(link: Link, actual: Values) -> Finding:
    """PX4 arms for a mission with the RC off, and then has no failsafe for its loss."""
    status = link.latest("SYS_STATUS")
    if status and status["onboard_control_sensors_present"] & _RC_RECEIVER:
        return Finding("rc", "pass", None, "the pilot's sticks are heard")
    if actual.get("COM_RC_IN_MODE") in _WITHOUT_RC:
        detail = "PX4 is set up without an RC, and hears no joystick"
        return Finding("rc", "warn", None, detail, "Only the ground station can take over.")
    return Finding("rc", "fail", None, "no RC is heard", "Switch the RC transmitter on.")


def _return(link: Link) -> Finding:
    try:
        count = rally_points(link)
    except VehicleError as error:
        return Finding("return", "fail", None, str(error).rstrip("."), "Check the link.")
    return finding(
        "return",
        required(count == 0),
        count,
        f"{count} rally point(s) on the vehicle" if count else "no rally point diverts it",
        "A return would land at the nearest. In QGroundControl's Plan view, delete them and "
        "upload, or upload mission.plan, which has none.",
    )


def _parameters(actual: Values, plan: Plan, home: Array) -> Finding:
    if 0 < (limit_m := actual.get("GF_MAX_HOR_DIST", 0)) < (reach_m := plan.reach_m(home)):
        detail = f"GF_MAX_HOR_DIST is {limit_m:g} m, and the route reaches {reach_m:.0f} m"
        return Finding("parameters", "fail", None, detail, "Raise it, or set it to 0.")
    found = differences(wanted_parameters(plan.survey), actual)
    names = [item.name for item in sorted(found, key=lambda item: not item.essential)]
    return finding(
        "parameters",
        "fail" if any(item.essential for item in found) else "warn" if names else "pass",
        len(names),
        f"{len(names)} differ: {', '.join(names[:6])}" if names else "as the survey wants",
        "`radiosurvey params SURVEY` lists them, and sets them with --apply.",
    )
