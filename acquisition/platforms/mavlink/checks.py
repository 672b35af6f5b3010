"""The pre-flight checks that are the same on every MAVLink autopilot."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.core.findings import Finding, finding, grade, required
from radiosurvey.acquisition.core.hardware import wait_for
from radiosurvey.acquisition.platforms.base import Difference, Message
from radiosurvey.acquisition.platforms.mavlink.clock import VehicleClock
from radiosurvey.acquisition.platforms.mavlink.link import Link
from radiosurvey.acquisition.platforms.mavlink.mission import rally_points
from radiosurvey.acquisition.platforms.mavlink.parameter_link import read_parameters
from radiosurvey.acquisition.platforms.mavlink.parameters import Values
from radiosurvey.acquisition.routes.plan import Plan

RC_RECEIVER, GEOFENCE, ARMABLE = 1 << 16, 1 << 20, 1 << 28  # Bits of SYS_STATUS.
RC_IS_HEARD = Finding("rc", "pass", None, "the pilot's sticks are heard")
RC_IS_SILENT = Finding("rc", "fail", None, "no RC is heard", "Switch the RC transmitter on.")
_LISTEN_S = 3.0


def has_sensor(link: Link, bit: int, state: str) -> bool:
    """Whether SYS_STATUS has a bit among those "present", "enabled" or in good "health"."""
    status = link.latest("SYS_STATUS")
    return bool(status and status[f"onboard_control_sensors_{state}"] & bit)


def check_telemetry(
    link: Link, plan: Plan, least_hz: Mapping[str, float], if_slow: str, if_absent: str
) -> Iterator[Finding]:
    """Check the clock, and the rates of some messages. The first of them brings the poses."""
    poses = next(iter(least_hz))
    wait_for(link.clock, lambda: link.latest(poses), 5)
    heard: list[Message] = []
    started_ns = link.clock.monotonic_ns()
    link.listen(lambda m: heard.append(m) if m.host_ns >= started_ns else None)
    link.clock.sleep(_LISTEN_S)
    link.listen(None)
    listened_s = (link.clock.monotonic_ns() - started_ns) / 1e9
    rates_hz = {name: sum(m.name == name for m in heard) / listened_s for name in least_hz}
    yield finding(
        "rates",
        required(all(rates_hz[name] >= least for name, least in least_hz.items())),
        rates_hz[poses],
        ", ".join(f"{name} {rate:.0f} Hz" for name, rate in rates_hz.items()),
        if_slow if rates_hz[poses] else if_absent,
    )
    yield _clock(heard, plan)


def with_parameters(
    link: Link, checks: Callable[[Values], Iterable[Finding]], unread: str = "parameters"
) -> Iterable[Finding]:
    """Run some checks on the vehicle's parameters. If none come, the check `unread` fails."""
    try:
        return checks(read_parameters(link))
    except VehicleError as error:
        return [Finding(unread, "fail", None, str(error).rstrip("."))]


def check_differences(found: list[Difference]) -> Finding:
    """Fail if an essential parameter differs from what the survey wants, and warn of others."""
    names = [item.name for item in sorted(found, key=lambda item: not item.essential)]
    return finding(
        "parameters",
        "fail" if any(item.essential for item in found) else "warn" if names else "pass",
        len(names),
        f"{len(names)} differ: {', '.join(names[:6])}" if names else "as the survey wants",
        "`radiosurvey params SURVEY` lists them, and sets them with --apply.",
    )


def check_return(link: Link) -> Finding:
    """Check that a return would go home, and not to a rally point."""
    try:
        count = rally_points(link)
    except VehicleError as error:
        return Finding("return", "fail", None, str(error).rstrip("."), "Check the link.")
    return finding(
        "return",
        required(count == 0),
        count,
        f"{count} rally point(s) on the vehicle" if count else "no rally point diverts it",
        "A return would land at the nearest. In the ground station's Plan view, delete them and "
        "upload, or upload mission.plan from QGroundControl, which has none.",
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
