"""The pre-flight checks that are particular to PX4."""

from collections.abc import Iterator

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.platforms.mavlink import checks
from radiosurvey.acquisition.platforms.mavlink.link import Link
from radiosurvey.acquisition.platforms.mavlink.parameters import Values
from radiosurvey.acquisition.platforms.px4.events import arming_report, can_arm_holding, causes
from radiosurvey.acquisition.platforms.px4.parameters import RULES
from radiosurvey.acquisition.routes.plan import Plan

_MIN_RATES_HZ = {"ODOMETRY": 20.0, "GPS_RAW_INT": 1.5}
_WITHOUT_RC = (1, 4)  # Of COM_RC_IN_MODE: a joystick only, or no sticks at all.


def check_setup(link: Link, plan: Plan, home_xy: Array) -> Iterator[Finding]:
    """Check the message rates, the clock, the parameters, the RC and the return."""
    yield from checks.check_telemetry(
        link,
        plan,
        _MIN_RATES_HZ,
        "PX4 slows its streams to fit the link: use 921600 baud and MAV_1_RATE 0.",
        "Set MAV_PROTO_VER to 2. Boards with 1 MB of flash lack ODOMETRY, and cannot serve.",
    )
    yield from checks.with_parameters(
        link, lambda actual: (_parameters(actual, plan, home_xy), _rc(link, actual))
    )
    yield checks.check_return(link)


def check_ready(link: Link, armed: bool | None) -> Finding:
    """Check that PX4 is disarmed, and passes its own arming checks."""
    remedy = "The vehicle must be disarmed and pass its own checks; QGroundControl lists them."
    if armed is not False:
        detail = "PX4 is armed already" if armed else "no heartbeat"
        return Finding("link", "fail", None, detail, remedy)
    # The status speaks of the present flight mode, and `fly` arms in Hold.
    armable = checks.has_sensor(link, checks.ARMABLE, "health")
    if armable or can_arm_holding(report := arming_report(link)):
        return Finding("link", "pass", None, "PX4 is ready")
    detail = ": ".join(["PX4 is not ready to arm", *causes(report)[:1]])
    return Finding("link", "fail", None, detail, remedy)


def _rc(link: Link, actual: Values) -> Finding:
    """PX4 arms for a mission with the RC off, and then has no failsafe for its loss."""
    if checks.has_sensor(link, checks.RC_RECEIVER, "present"):
        return checks.RC_IS_HEARD
    if actual.get("COM_RC_IN_MODE") in _WITHOUT_RC:
        detail = "PX4 is set up without an RC, and hears no joystick"
        return Finding("rc", "warn", None, detail, "Only the ground station can take over.")
    return checks.RC_IS_SILENT


def _parameters(actual: Values, plan: Plan, home: Array) -> Finding:
    if 0 < (limit_m := actual.get("GF_MAX_HOR_DIST", 0)) < (reach_m := plan.reach_m(home)):
        detail = f"GF_MAX_HOR_DIST is {limit_m:g} m, and the route reaches {reach_m:.0f} m"
        return Finding("parameters", "fail", None, detail, "Raise it, or set it to 0.")
    return checks.check_differences(RULES.differences(plan.survey, actual))
