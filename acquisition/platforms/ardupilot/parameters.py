"""The ArduPilot parameters that a survey wants, in the names and units before and from 4.7."""

from radiosurvey.acquisition.platforms.mavlink.parameters import (
    CEILING_MARGIN_M,
    Rules,
    Values,
    shipped,
)
from radiosurvey.acquisition.routes.route import VERTICAL_M_S
from radiosurvey.acquisition.survey.settings import Survey

# In centimetres up to 4.6, and in metres from 4.7.
_IN_METRES = {
    "RTL_ALT": "RTL_ALT_M",
    "RTL_ALT_FINAL": "RTL_ALT_FINAL_M",
    "WPNAV_RADIUS": "WP_RADIUS_M",
    "WPNAV_SPEED": "WP_SPD",
    "WPNAV_SPEED_DN": "WP_SPD_DN",
    "WPNAV_SPEED_UP": "WP_SPD_UP",
}
_GNSS_PREFIXES = ("GPS1_POS_", "GPS_POS1_")  # From 4.6, and before.
# A vehicle that answers needs none of these, and may have other things on that port.
_OF_THE_PORT = ("SERIAL2_PROTOCOL", "SERIAL2_BAUD", "BRD_SER2_RTSCTS")
# Right by default, and in no shipped file, which would overwrite a user's own tuning or bits.
# A threshold of 0 turns the estimator's failsafe off. Bit 4 of the options passes heights above
# the ellipsoid off as heights above sea level.
_DEFAULTS = {"FS_EKF_THRESH": 0.8, "GPS_DRV_OPTIONS": 0}


def wanted_parameters(survey: Survey) -> Values:
    """The shipped files of all versions, with the survey's own speed, heights and antenna."""
    wanted = {name: v for name, v in shipped("ardupilot").items() if name not in _OF_THE_PORT}
    own = {"WPNAV_SPEED": survey.flight.speed_m_s, "RTL_ALT": survey.return_height_m}
    if survey.flight.profile_spots:
        own |= dict.fromkeys(("WPNAV_SPEED_UP", "WPNAV_SPEED_DN"), VERTICAL_M_S)
    for old, value in own.items():
        wanted |= {old: round(100 * value), _IN_METRES[old]: value}
    wanted["FENCE_ALT_MAX"] = survey.return_height_m + CEILING_MARGIN_M
    if not survey.vehicle.require_rtk:  # Without RTK, the barometer holds a height better.
        wanted["EK3_SRC1_POSZ"] = 1
    for axis, offset_m in zip("XYZ", survey.vehicle.gnss_offset_m or (), strict=False):
        wanted |= {prefix + axis: offset_m for prefix in _GNSS_PREFIXES}
    return wanted | _DEFAULTS


RULES = Rules(
    wanted_parameters,
    essential={
        *("WP_YAW_BEHAVIOR", "AUTO_OPTIONS", "WPNAV_SPEED", "WP_SPD"),
        *("FENCE_ENABLE", "FENCE_TYPE", "FENCE_ACTION", "FENCE_ALT_MAX", "FENCE_ALT_MAX_TP"),
        *("FS_THR_ENABLE", "FS_OPTIONS", "FS_EKF_ACTION", "BATT_FS_LOW_ACT", "BATT_FS_CRT_ACT"),
        *("RTL_ALT", "RTL_ALT_M", "RTL_ALT_FINAL", "RTL_ALT_FINAL_M"),
        *("RTL_ALT_TYPE", "RTL_CONE_SLOPE"),
        *_DEFAULTS,
    },
    renamed=(
        *_IN_METRES.items(),
        *(tuple(prefix + axis for prefix in _GNSS_PREFIXES) for axis in "XYZ"),
    ),
    suffices={
        "BATT_FS_CRT_ACT": lambda action: action == 2,  # Return.
        "FS_EKF_ACTION": lambda action: action in (2, 3),  # Hold the height, or land in any mode.
        "FS_EKF_THRESH": lambda threshold: threshold > 0,
        "RTL_CONE_SLOPE": lambda slope: slope == 0 or slope >= 1,  # As `clearance` assumes.
        "WPNAV_RADIUS": lambda radius_cm: radius_cm < 200,
        "WP_RADIUS_M": lambda radius_m: radius_m < 2,
    },
    masks={
        "AUTO_OPTIONS": 0b1000_0100,
        "FENCE_TYPE": 0b101,
        "FS_OPTIONS": 0b111,
        "GPS_DRV_OPTIONS": 0b1_0000,
    },
    optional={"FENCE_ALT_MAX_TP", *_DEFAULTS},
)
