"""The pre-flight checks that are particular to ArduPilot."""

import math
import re
from collections.abc import Iterator, Mapping

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding, finding, required
from radiosurvey.acquisition.core.hardware import wait_for
from radiosurvey.acquisition.platforms.ardupilot.parameters import RULES
from radiosurvey.acquisition.platforms.ardupilot.status import refusals, status
from radiosurvey.acquisition.platforms.mavlink import checks
from radiosurvey.acquisition.platforms.mavlink.link import Link
from radiosurvey.acquisition.platforms.mavlink.parameters import Values
from radiosurvey.acquisition.routes.plan import Plan

_MIN_RATES_HZ = {"GLOBAL_POSITION_INT": 20.0, "ATTITUDE_QUATERNION": 20.0, "GPS_RAW_INT": 1.5}
_CEILING, _CIRCLE, _POLYGON, _FLOOR = 1, 2, 4, 8  # Bits of FENCE_TYPE.
_RUN_ARMING_CHECKS = 401
_OUTSIDE_POLYGON = re.compile(r"vehicle (outside fence|(outside|breaching) polygon)", re.IGNORECASE)
_EMPTY_V, _MOST_V = 2.9, 4.4  # Of a lithium cell.


def check_setup(link: Link, plan: Plan, home_xy: Array) -> Iterator[Finding]:
    """Check the message rates, the clock, the parameters, the fence, the RC and the return."""
    remedy = "Set SERIALn_PROTOCOL to 2 and SERIALn_BAUD to 921 for the companion's port."
    yield from checks.check_telemetry(link, plan, _MIN_RATES_HZ, remedy, remedy)
    yield from checks.with_parameters(
        link,
        lambda actual: (
            checks.check_differences(RULES.differences(plan.survey, actual)),
            check_fence(actual, checks.has_sensor(link, checks.GEOFENCE, "enabled"), plan, home_xy),
            check_failsafe(actual, link.latest("SYS_STATUS") or {}),
            _rc(link, actual),
        ),
        unread="fence",  # Which no user can overrule.
    )
    yield checks.check_return(link)


def check_ready(link: Link) -> Finding:
    """Check that ArduPilot is disarmed, and passes its own arming checks."""
    remedy = "The vehicle must be disarmed and pass its own checks; the ground station lists them."
    if (now := status(link)) is None or now.armed:
        detail = "ArduPilot is armed already" if now else "no heartbeat"
        return Finding("link", "fail", None, detail, remedy)
    if not wait_for(link.clock, lambda: link.latest("SYS_STATUS"), 3):
        return Finding("link", "fail", None, "ArduPilot sends no status", "Check the link.")
    if not checks.has_sensor(link, checks.ARMABLE, "enabled"):
        remedy = "Set ARMING_CHECK to 1, or from 4.7 ARMING_SKIPCHK to 0."
        return Finding("link", "fail", None, "ArduPilot's arming checks are off", remedy)
    if checks.has_sensor(link, checks.ARMABLE, "health") and not now.failsafe:
        return Finding("link", "pass", None, "ArduPilot is ready")
    asked_ns = link.clock.monotonic_ns()
    link.command(_RUN_ARMING_CHECKS)
    wait_for(link.clock, lambda: refusals(link, asked_ns), 2)
    link.clock.sleep(0.5)  # More may follow.
    why = refusals(link, asked_ns)
    if others := [reason for reason in why if not _OUTSIDE_POLYGON.match(reason)]:
        return Finding("link", "fail", None, f"ArduPilot is not ready to arm: {others[0]}", remedy)
    if now.failsafe:
        remedy = "Switch the RC on and connect the ground station. After a low battery, reboot."
        return Finding("link", "fail", None, "ArduPilot is in a failsafe", remedy)
    if why:
        detail = "ArduPilot stands outside the fence that it has stored"
        return Finding("link", "warn", None, detail, "`fly` replaces that, as does an upload.")
    if checks.has_sensor(link, checks.ARMABLE, "health"):  # It has just become so.
        return Finding("link", "pass", None, "ArduPilot is ready")
    return Finding("link", "fail", None, "ArduPilot is not ready to arm", remedy)


def check_fence(actual: Values, is_enabled: bool, plan: Plan, home_xy: Array) -> Finding:
    """Check that the fence is on, and that its circle, ceiling and floor leave room for a plan."""
    kinds, margin_m = int(actual.get("FENCE_TYPE", 0)), actual.get("FENCE_MARGIN", 0)
    if not (is_enabled and kinds & _POLYGON):
        remedy = "`radiosurvey params SURVEY --apply` sets it up. An RC switch may also disable it."
        return Finding("fence", "fail", None, "it is off, or only reports", remedy)
    limits = (  # Each with the least value that will do, or for the floor the greatest.
        (_CIRCLE, "FENCE_RADIUS", 1, plan.reach_m(home_xy)),
        (_CEILING, "FENCE_ALT_MAX", 1, plan.survey.return_height_m),
        (_FLOOR, "FENCE_ALT_MIN", -1, plan.path_xyz[1:, 2].min()),
    )
    for bit, name, sign, flown_m in limits:
        needed_m = sign * flown_m + margin_m
        if kinds & bit and sign * actual.get(name, 0) < needed_m:
            detail = f"{name} is {actual.get(name, 0):g} m, and the flight reaches {flown_m:.0f} m"
            remedy = f"Set it to {sign * math.ceil(needed_m)} or {'more' if sign > 0 else 'less'}."
            return Finding("fence", "fail", None, detail, remedy)
    return Finding("fence", "pass", None, "it is on, and clear of the route")


def check_failsafe(actual: Values, sys_status: Mapping[str, int]) -> Finding:
    """Check that the battery's failsafe can trigger. Its default of 10.5 V suits only 3 cells."""
    low_v, battery_v = actual.get("BATT_LOW_VOLT", 0), sys_status.get("voltage_battery", 0) / 1e3
    if not actual.get("BATT_MONITOR"):
        detail = "no battery is monitored"
        return Finding("failsafe", "fail", None, detail, "Set BATT_MONITOR, and reboot.")
    counts_charge = sys_status.get("battery_remaining", -1) >= 0  # That takes a current sensor.
    low_mah = actual.get("BATT_LOW_MAH", 0) if counts_charge else 0
    by_charge = f", or {low_mah:g} mAh left" if low_mah > 0 else ""
    return finding(
        "failsafe",
        required(low_mah > 0 or low_v > _EMPTY_V * math.ceil(battery_v / _MOST_V)),
        low_v,
        f"the battery has {battery_v:.1f} V, and counts as low at {low_v:.1f} V{by_charge}",
        "It would be empty first. Set BATT_LOW_VOLT, such as 3.5 V a cell, or with a current "
        "sensor BATT_LOW_MAH.",
    )


def _rc(link: Link, actual: Values) -> Finding:
    if not checks.has_sensor(link, checks.RC_RECEIVER, "health"):
        return checks.RC_IS_SILENT
    if not actual.get("FLTMODE_CH"):
        remedy = "On ArduPilot the sticks do not take over. Make sure that some switch does."
        return Finding("rc", "warn", None, "FLTMODE_CH names no mode switch", remedy)
    return checks.RC_IS_HEARD
