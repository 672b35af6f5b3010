"""The go or no-go check: what is measured on the ground, and what each result means."""

import math
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.capture.writer import RESERVE_BYTES
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError, RadioError, VehicleError
from radiosurvey.acquisition.core.findings import Finding, finding, grade, required
from radiosurvey.acquisition.core.hardware import Disk, Hardware
from radiosurvey.acquisition.kinds import open_instrument, open_platform
from radiosurvey.acquisition.platforms.base import Autopilot, Fix, PositionSource
from radiosurvey.acquisition.platforms.track import RTK_FIXED
from radiosurvey.acquisition.receivers.radio.probe import Probe
from radiosurvey.acquisition.routes.clearance import require_clear_of_mast
from radiosurvey.acquisition.routes.plan import Plan
from radiosurvey.acquisition.survey.settings import Survey

# What a user may overrule. Without the others there is no flight, or no record of it.
_IGNORABLE = ("rates", "clock", "rtk", "parameters", "failsafe", "rc", "battery", "disk_speed")
_RESERVE_PERCENT = 15  # PX4's low-battery threshold.
_DISK_MARGIN = 1.25
_LEAST_HOURS = 0.1


def check_unplanned(
    hardware: Hardware, survey: Survey, folder: Path, probe: Probe | None
) -> Iterator[Finding]:
    """Check the position source, the receiver and the disk, for a survey that has no plan."""
    try:
        with open_platform(hardware, survey) as source:
            yield from source.check()
    except VehicleError as error:
        yield Finding("link", "fail", None, str(error).rstrip("."))
    try:
        with closing(open_instrument(hardware, survey, probe)) as receiver:
            yield from receiver.check()
    except RadioError as error:
        yield Finding("radio", "fail", None, str(error).rstrip("."))
    yield from check_disk(hardware.disk, folder, survey.receiver.bytes_per_s, None)


def ignorable(survey: Survey) -> tuple[str, ...]:
    """Name the checks of a survey that a user may overrule."""
    return (*_IGNORABLE, *survey.measure.ignorable, *survey.receiver.ignorable)


def check_vehicle(vehicle: Autopilot, plan: Plan) -> Iterator[Finding]:
    """Check the autopilot's set-up, and then its present state."""
    vehicle.wait_for(vehicle.position, 5)
    if vehicle.name != (planned := plan.survey.vehicle.autopilot):
        yield Finding(
            "autopilot",
            "warn",
            None,
            f'it is {vehicle.title}, and the survey has "{planned}"',
            "`fly` works, but the files and times of `plan` do not suit it. "
            f'Set vehicle.autopilot = "{vehicle.name}".',
        )
    yield from vehicle.check_setup(plan, home_xy(vehicle, plan))
    yield from check_state(vehicle, plan)


def check_state(vehicle: Autopilot, plan: Plan) -> Iterator[Finding]:
    """Check what can change in a minute. This is done again just before arming."""
    yield vehicle.check_ready()
    fix = vehicle.fix() or Fix(0)
    yield finding(
        "rtk",
        "pass" if fix.type == RTK_FIXED else "fail" if plan.survey.vehicle.require_rtk else "warn",
        fix.type,
        "RTK fixed" if fix.type == RTK_FIXED else f"fix type {fix.type}, and RTK fixed is 6",
        fix.advice
        or "Wait for the base station's corrections, or set vehicle.require_rtk = false.",
    )
    yield _battery(vehicle.battery_percent(), plan)
    yield _position(vehicle, plan)


def home_xy(vehicle: PositionSource, plan: Plan) -> Array:
    """Where the vehicle stands, or the planned take-off point while that is not known."""
    position = vehicle.position()
    return plan.frame.to_xy(*position[:2]) if position else plan.takeoff_xy


def check_disk(
    disk: Disk, folder: Path, bytes_per_s: float, planned_s: float | None
) -> Iterator[Finding]:
    """Check that a folder has the space and the speed for a capture, of a planned length or any."""
    existing = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        detail = f"{existing} is not a folder that this user may write to"
        yield Finding("disk_space", "fail", None, detail, "Choose another with -o.")
        return
    free, wanted = disk.free_bytes(existing), bytes_per_s
    if planned_s is None:
        hours = max(free - RESERVE_BYTES, 0) / bytes_per_s / 3600
        status, enough = grade(-hours, -1, -_LEAST_HOURS), f"enough for {hours:,.1f} hours"
    else:
        needed = _DISK_MARGIN * planned_s * bytes_per_s + RESERVE_BYTES
        status, enough = required(free >= needed), f"{needed / 1e9:.1f} GB needed"
    yield finding(
        "disk_space",
        status,
        free,
        f"{free / 1e9:.1f} GB free, {enough}",
        "Copy old captures off and delete them, or choose another folder.",
    )
    if status == "fail":
        return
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


def _battery(left: int | None, plan: Plan) -> Finding:
    share = plan.duration_s / (60 * plan.survey.flight.battery_minutes)
    # A charged battery seldom reads 100 %.
    needed = min(90, _RESERVE_PERCENT + (100 - _RESERVE_PERCENT) * share)
    return finding(
        "battery",
        "warn" if left is None else required(left >= needed),
        left,
        "not reported" if left is None else f"{left} %, {needed:.0f} % needed",
        "Fit a charged battery, and calibrate the power module.",
    )


def _position(vehicle: PositionSource, plan: Plan) -> Finding:
    if not (vehicle.wait_for(vehicle.can_place, 3) and (position := vehicle.position())):
        return Finding("position", "fail", None, "the vehicle gives none", "Wait for a GNSS fix.")
    xy = home_xy(vehicle, plan)
    try:
        require_clear_of_mast(plan.survey, plan.path_from(xy))
    except InputError as error:
        return Finding("position", "fail", None, f"From where it stands: {error}".rstrip("."))
    distance_m = math.dist(xy, plan.takeoff_xy)
    return finding(
        "position",
        required(plan.encloses(xy)),
        distance_m,
        f"{distance_m:,.0f} m from the planned take-off",
        "That is outside the geofence. Check the [area], or set flight.takeoff_latitude_deg = "
        f"{position.latitude_deg:.7f} and takeoff_longitude_deg = {position.longitude_deg:.7f}.",
    )
