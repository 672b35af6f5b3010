"""The simulated PX4's parameters, with the defaults of a multicopter whose TELEM2 is in use."""

import struct
from collections.abc import Iterator
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

_INT32, _REAL32 = 6, 9
_DEFAULTS: dict[str, float] = {  # An int is an INT32, a float a REAL32.
    "COM_DISARM_LAND": 2.0,
    "COM_DISARM_PRFLT": 10.0,
    "COM_LOW_BAT_ACT": 0,
    "COM_RC_IN_MODE": 3,
    "COM_RCL_EXCEPT": 0,
    "EKF2_GPS_P_NOISE": 0.5,
    "EKF2_GPS_V_NOISE": 0.3,
    "EKF2_HGT_REF": 1,
    "GF_ACTION": 2,
    "GF_MAX_HOR_DIST": 0.0,
    "GF_MAX_VER_DIST": 0.0,
    "MAV_0_FORWARD": 1,
    "MAV_1_CONFIG": 102,
    "MAV_1_FLOW_CTRL": 2,
    "MAV_1_FORWARD": 0,
    "MAV_1_MODE": 2,
    "MAV_1_RATE": 0,
    "MAV_PROTO_VER": 0,
    "MIS_DIST_1WP": 900.0,
    "MIS_YAW_ERR": 12.0,
    "MPC_ACC_HOR": 3.0,
    "MPC_JERK_AUTO": 4.0,
    "MPC_XY_CRUISE": 5.0,
    "MPC_XY_VEL_MAX": 12.0,
    "MPC_Z_V_AUTO_DN": 1.5,
    "MPC_Z_V_AUTO_UP": 3.0,
    "NAV_DLL_ACT": 0,
    "NAV_MC_ALT_RAD": 0.8,
    "NAV_RCL_ACT": 2,
    "RTL_RETURN_ALT": 30.0,
    "RTL_TYPE": 0,
    "SER_TEL2_BAUD": 921600,
    "UXRCE_DDS_CFG": 0,
}
_BEFORE_1_18 = {"NAV_ACC_RAD": 2.0, "COM_RC_OVERRIDE": 1, "EKF2_GPS_DELAY": 110.0} | {
    f"EKF2_GPS_POS_{axis}": 0.0 for axis in "XYZ"
}
_FROM_1_18 = {"NAV_ACC_RAD": 10.0, "MAN_OVERRIDE_SPD": 1.0, "SENS_GPS0_DELAY": 110} | {
    f"SENS_GPS0_OFF{axis}": 0.0 for axis in "XYZ"
}


def stored(version: str, changes: dict[str, float]) -> dict[str, float]:
    """A version's defaults, with those changes that it has a name for."""
    values = _DEFAULTS | (_FROM_1_18 if version == "1.18" else _BEFORE_1_18)
    return {name: type(value)(changes.get(name, value)) for name, value in values.items()}


def answer(values: dict[str, float], request: Any) -> Iterator[Any]:
    """Reply to a PARAM_* message. An unknown name or a wrong type gets no reply."""
    names = list(values)
    match request.get_type():
        case "PARAM_REQUEST_LIST":
            yield from (_report(values, name) for name in names)
            yield mavlink.MAVLink_param_value_message(b"_HASH_CHECK", 0.0, 5, len(names), 65535)
        case "PARAM_REQUEST_READ" if 0 <= request.param_index < len(names):
            yield _report(values, names[request.param_index])
        case "PARAM_REQUEST_READ" if request.param_id in values:
            yield _report(values, request.param_id)
        case "PARAM_SET" if request.param_id in values:
            name, value = request.param_id, request.param_value
            if request.param_type == _type(values[name]):
                is_int = request.param_type == _INT32
                values[name] = struct.unpack("<i", struct.pack("<f", value))[0] if is_int else value
                yield _report(values, name)


def _type(value: float) -> int:
    return _INT32 if isinstance(value, int) else _REAL32


def _report(values: dict[str, float], name: str) -> Any:
    value = values[name]
    # An integer travels as its four bytes inside the float field.
    wire = struct.unpack("<f", struct.pack("<i", value))[0] if isinstance(value, int) else value
    index = list(values).index(name)
    return mavlink.MAVLink_param_value_message(
        name.encode(), wire, _type(value), len(values), index
    )
