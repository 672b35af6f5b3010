"""The go or no-go check: what is measured on the ground, and what each result means."""

import math
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from radiosurvey.acquisition.capture.writer import RESERVE_BYTES
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError, VehicleError
from radiosurvey.acquisition.core.findings import Finding, Status, finding, grade
from radiosurvey.acquisition.core.hardware import Disk
from radiosurvey.acquisition.platforms.mavlink.clock import VehicleClock
from radiosurvey.acquisition.platforms.mavlink.link import Vehicle
from radiosurvey.acquisition.platforms.px4 import events as px4_events
from radiosurvey.acquisition.platforms.px4.mission import rally_points
from radiosurvey.acquisition.platforms.px4.parameter_link import read_parameters
from radiosurvey.acquisition.platforms.px4.parameters import (
    ESSENTIAL,
    Values,
    differences,
    wanted_parameters,
)
from radiosurvey.acquisition.platforms.px4.telemetry import RTK_FIXED, Message
from radiosurvey.acquisition.routes.clearance import require_clear_of_beacon
from radiosurvey.acquisition.routes.plan import Plan

# What a user may overrule. Without the others there is no flight, or no record of it.
IGNORABLE = (
    "rates",
    "clock",
    "rtk",
    "parameters",
    "rc",
    "battery",
    "beacon",
    "headroom",
    "linearity",
    "cell",
    "disk_speed",
)
_LISTEN_S = 3.0
_MIN_RATES_HZ = {"ODOMETRY": 20.0, "GPS_RAW_INT": 1.5}
_RC_RECEIVER, _ARMABLE = 1 << 16, 1 << 28  # Bits of SYS_STATUS.
_WITHOUT_RC = (1, 4)  # Of COM_RC_IN_MODE: a joystick only, or no sticks at all.
_RESERVE_PERCENT = 15  # PX4's low-battery threshold.
_DISK_MARGIN = 1.25


def check_vehicle(vehicle: Vehicle, plan: Plan) -> Iterator[Finding]:
    vehicle.wait_for(lambda: vehicle.latest("ODOMETRY"), 5)
    heard: list[Message] = []
    started_ns = vehicle.clock.monotonic_ns()
    vehicle.listen(lambda m: heard.append(m) if m.host_ns >= started_ns else None)
    vehicle.clock.sleep(_LISTEN_S)
    vehicle.listen(None)
    listened_s = (vehicle.clock.monotonic_ns() - started_ns) / 1e9
    rates_hz = {name: sum(m.name == name for m in heard) / listened_s for name in _MIN_RATES_HZ}
    yield finding(
        "rates",
        _need(all(rates_hz[name] >= least for name, least in _MIN_RATES_HZ.items())),
        rates_hz["ODOMETRY"],
        ", ".join(f"{name} {rate:.0f} Hz" for name, rate in rates_hz.items()),
        "PX4 slows its streams to fit the link: use 921600 baud and MAV_1_RATE 0."
        if rates_hz["ODOMETRY"]
        else "Set MAV_PROTO_VER to 2. Boards with 1 MB of flash lack ODOMETRY, and cannot serve.",
    )
    yield _clock(heard, plan)
    try:
        actual = read_parameters(vehicle)
        yield _parameters(actual, plan, home_xy(vehicle, plan))
        yield _rc(vehicle, actual)
    except VehicleError as error:
        yield Finding("parameters", "fail", None, str(error).rstrip("."))
    yield _return(vehicle)
    yield from check_state(vehicle, plan)


def check_state(vehicle: Vehicle, plan: Plan) -> Iterator[Finding]:
    """What can change in a minute. It is checked again just before arming."""
    status, gps = vehicle.latest("SYS_STATUS"), vehicle.latest("GPS_RAW_INT")
    yield _link(vehicle, status)
    second = vehicle.latest("GPS2_RAW")
    fix_type = gps["fix_type"] if gps else 0
    yield finding(
        "rtk",
        "pass" if fix_type == RTK_FIXED else "fail" if plan.survey.vehicle.require_rtk else "warn",
        fix_type,
        "RTK fixed" if fix_type == RTK_FIXED else f"fix type {fix_type}, and RTK fixed is 6",
        "Only the second GNSS receiver has it. Connect that one to the first GPS port."
        if second and second["fix_type"] == RTK_FIXED
        else "Wait for the base station's corrections, or set vehicle.require_rtk = false.",
    )
    yield _battery(status, plan)
    yield _position(vehicle, plan)


def home_xy(vehicle: Vehicle, plan: Plan) -> Array:
    """Where the vehicle stands, or the planned take-off point while that is not known."""
    if position := vehicle.latest("GLOBAL_POSITION_INT"):
        return plan.frame.to_xy(position["lat"] / 1e7, position["lon"] / 1e7)
    return plan.takeoff_xy


def check_disk(disk: Disk, folder: Path, plan: Plan) -> Iterator[Finding]:
    existing = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        detail = f"{existing} is not a folder that this user may write to"
        yield Finding("disk_space", "fail", None, detail, "Choose another with -o.")
        return
    free, needed = disk.free_bytes(existing), _DISK_MARGIN * plan.capture_bytes + RESERVE_BYTES
    yield finding(
        "disk_space",
        _need(free >= needed),
        free,
        f"{free / 1e9:.1f} GB free, {needed / 1e9:.1f} GB needed",
        "Copy old flights off and delete them, or choose another folder.",
    )
    if free < needed:
        return
    wanted = plan.survey.bytes_per_s
    second = np.random.default_rng(0).bytes(round(wanted))  # Zeros might be compressed.
    with tempfile.TemporaryFile(dir=existing) as file:
        started_s = time.monotonic()
        for _ in range(3):
            file.write(second)
            disk.sync(file)
        speed = 3 * len(second) / (time.monotonic() - started_s)
    yield finding(
        "disk_speed",
        grade(wanted / speed, 0.5, 1 / _DISK_MARGIN),
        speed,
        f"{speed / 1e6:.1f} MB/s, {wanted / 1e6:.2g} MB/s needed",
        "Use a faster card, or a USB solid-state disk.",
    )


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


def _link(vehicle: Vehicle, status: dict[str, Any] | None) -> Finding:
    remedy = "The vehicle must be disarmed and pass its own checks; QGroundControl lists them."
    if vehicle.armed is not False:
        detail = "PX4 is armed already" if vehicle.armed else "no heartbeat"
        return Finding("link", "fail", None, detail, remedy)
    # The status speaks of the present flight mode, and `fly` arms in Hold.
    armable = status and status["onboard_control_sensors_health"] & _ARMABLE
    if armable or px4_events.can_arm_holding(report := vehicle.arming_report()):
        return Finding("link", "pass", None, "PX4 is ready")
    why = [reason for reason in px4_events.reasons(report) if reason != px4_events.NO_MISSION]
    return Finding("link", "fail", None, ": ".join(["PX4 is not ready to arm", *why[:1]]), remedy)


def _rc(vehicle: Vehicle, actual: Values) -> Finding:
    """PX4 arms for a mission with the RC off, and then has no failsafe for its loss."""
    status = vehicle.latest("SYS_STATUS")
    if status and status["onboard_control_sensors_present"] & _RC_RECEIVER:
        return Finding("rc", "pass", None, "the pilot's sticks are heard")
    if actual.get("COM_RC_IN_MODE") in _WITHOUT_RC:
        detail = "PX4 is set up without an RC, and hears no joystick"
        return Finding("rc", "warn", None, detail, "Only the ground station can take over.")
    return Finding("rc", "fail", None, "no RC is heard", "Switch the RC transmitter on.")


def _return(vehicle: Vehicle) -> Finding:
    try:
        count = rally_points(vehicle)
    except VehicleError as error:
        return Finding("return", "fail", None, str(error).rstrip("."), "Check the link.")
    return finding(
        "return",
        _need(count == 0),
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
    names = sorted((item.name for item in found), key=lambda name: name not in ESSENTIAL)
    return finding(
        "parameters",
        "fail" if ESSENTIAL & set(names) else "warn" if names else "pass",
        len(names),
        f"{len(names)} differ: {', '.join(names[:6])}" if names else "as the survey wants",
        "`radiosurvey params SURVEY` lists them, and sets them with --apply.",
    )


def _battery(status: dict[str, Any] | None, plan: Plan) -> Finding:
    left = status["battery_remaining"] if status else -1
    share = plan.duration_s / (60 * plan.survey.flight.battery_minutes)
    # A charged battery seldom reads 100 %.
    needed = min(90, _RESERVE_PERCENT + (100 - _RESERVE_PERCENT) * share)
    return finding(
        "battery",
        "warn" if left < 0 else _need(left >= needed),
        left,
        "not reported" if left < 0 else f"{left} %, {needed:.0f} % needed",
        "Fit a charged battery, and calibrate the power module.",
    )


def _position(vehicle: Vehicle, plan: Plan) -> Finding:
    position = vehicle.latest("GLOBAL_POSITION_INT")
    if not (position and vehicle.wait_for(vehicle.can_place, 3)):
        return Finding("position", "fail", None, "PX4 gives none yet", "Wait for a GNSS fix.")
    xy = home_xy(vehicle, plan)
    try:
        require_clear_of_beacon(plan.survey, plan.route_from(xy))
    except InputError as error:
        return Finding("position", "fail", None, f"From where it stands: {error}".rstrip("."))
    distance_m = math.dist(xy, plan.takeoff_xy)
    return finding(
        "position",
        _need(plan.encloses(xy)),
        distance_m,
        f"{distance_m:,.0f} m from the planned take-off",
        "That is outside the geofence. Check the [area], or set flight.takeoff_latitude_deg = "
        f"{position['lat'] / 1e7:.7f} and takeoff_longitude_deg = {position['lon'] / 1e7:.7f}.",
    )


def _need(met: bool) -> Status:
    return "pass" if met else "fail"
