"""The PX4 parameters that a survey wants."""

from collections.abc import Callable

from radiosurvey.acquisition.platforms.mavlink.parameters import (
    CEILING_MARGIN_M,
    Rules,
    Values,
    shipped,
)
from radiosurvey.acquisition.routes.route import VERTICAL_M_S
from radiosurvey.acquisition.survey.settings import Survey

# Without these the vehicle is unsafe or the survey is spoiled. The others are advice.
_ESSENTIAL = frozenset(
    {
        "COM_LOW_BAT_ACT",
        "COM_RC_OVERRIDE",
        "COM_RCL_EXCEPT",
        "GF_ACTION",
        "GF_MAX_VER_DIST",
        "MAN_OVERRIDE_SPD",
        "MPC_XY_CRUISE",
        "NAV_RCL_ACT",
        "RTL_RETURN_ALT",
        "RTL_TYPE",
    }
)
# Where more values than the shipped one will do.
_SUFFICES: dict[str, Callable[[float], bool]] = {
    "COM_RC_OVERRIDE": lambda bits: int(bits) & 1 == 1,  # The sticks end automatic modes.
    "COM_RCL_EXCEPT": lambda bits: int(bits) & 3 == 0,  # Neither Mission nor Hold is exempt.
    "MAN_OVERRIDE_SPD": lambda speed: speed > 0,
}
_GNSS_PREFIXES = ("EKF2_GPS_POS_", "SENS_GPS0_OFF", "SENS_GNSS0_OFF")
# One setting under the names of different PX4 versions. A vehicle has one of each group.
_RENAMED = (
    ("COM_RC_OVERRIDE", "MAN_OVERRIDE_SPD"),
    *(tuple(prefix + axis for prefix in _GNSS_PREFIXES) for axis in "XYZ"),
)


def wanted_parameters(survey: Survey) -> Values:
    """The shipped files of all versions, with the survey's own speed, heights and antenna."""
    wanted = shipped("px4")
    wanted["MPC_XY_CRUISE"] = survey.flight.speed_m_s
    wanted["RTL_RETURN_ALT"] = survey.return_height_m
    wanted["GF_MAX_VER_DIST"] = survey.return_height_m + CEILING_MARGIN_M
    if survey.flight.profile_spots:
        wanted |= dict.fromkeys(("MPC_Z_V_AUTO_UP", "MPC_Z_V_AUTO_DN"), VERTICAL_M_S)
    for axis, offset_m in zip("XYZ", survey.vehicle.gnss_offset_m or (), strict=False):
        wanted |= {prefix + axis: offset_m for prefix in _GNSS_PREFIXES}
    return wanted


RULES = Rules(wanted_parameters, _ESSENTIAL, _RENAMED, _SUFFICES)
