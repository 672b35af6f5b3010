"""Reads what one NMEA sentence, or one report of gpsd, says about a fix."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time
from typing import Any, NamedTuple

import pynmea2

from radiosurvey.acquisition.platforms.base import Message

NMEA, GPSD = "NMEA", "gpsd"  # The names of the two kinds of message.
NO_FIX, FIX_2D, FIX_3D, DIFFERENTIAL, RTK_FLOAT, RTK_FIXED = range(1, 7)  # As in MAVLink.
_KNOT_M_S = 1852 / 3600
# Whatever these tables lack is no measured position: dead reckoning, typed in, or simulated.
_OF_QUALITY = {1: FIX_3D, 2: DIFFERENTIAL, 3: FIX_3D, 4: RTK_FIXED, 5: RTK_FLOAT, 9: DIFFERENTIAL}
_OF_LETTER = {"A": FIX_3D, "P": FIX_3D, "D": DIFFERENTIAL, "F": RTK_FLOAT, "R": RTK_FIXED}
_OF_GPSD_STATUS = dict.fromkeys((0, 1, 6, 9), FIX_3D) | {
    2: DIFFERENTIAL,
    3: RTK_FIXED,
    4: RTK_FLOAT,
}


class Report(NamedTuple):
    """What one message says."""

    talker: str  # Such as GP or GN, or gpsd.
    kind: str  # Such as GGA or TPV.
    day_s: float | None  # The fix's UTC time of day. Without one, it is about the latest fix.
    fix_type: int | None  # None if the message does not judge the fix.
    values: dict[str, float]  # By the names in `epochs.Epoch`. What is empty is left out.


def is_sentence(text: str) -> bool:
    """Whether a line is a whole NMEA sentence of any kind, with the right checksum."""
    body, _, checksum = text.removeprefix("$").partition("*")
    return text[:1] == "$" and checksum.upper() == f"{pynmea2.NMEASentence.checksum(body):02X}"


def read_report(message: Message) -> Report | None:
    """Read a message. None if it is damaged, or says nothing about the fix."""
    with suppress(ValueError, TypeError, KeyError, AttributeError, OverflowError):
        if message.name == GPSD:
            return _of_gpsd(message.fields)
        text = message.fields["text"]
        if text[1] != "P" and (read := _SENTENCES.get(text[3:6])):
            sentence = pynmea2.parse(text, check=True)
            fix_type, values = read(sentence)
            if fix_type is not None:
                values |= _position(sentence)
            stamp = getattr(sentence, "timestamp", None)
            return _report(sentence.talker, text[3:6], stamp and _day_s(stamp), fix_type, values)
    return None


def _report(
    talker: str, kind: str, day_s: float | None, fix_type: int | None, texts: dict[str, Any]
) -> Report:
    numbers = {name: float(text) for name, text in texts.items() if text not in (None, "")}
    values = {name: number for name, number in numbers.items() if math.isfinite(number)}
    for name in ("hdop", "sigma_m", "eph_m", "satellites"):  # Some receivers write 0 for "unknown".
        if values.get(name, 1) <= 0:
            del values[name]
    north, east = (abs(values.get(name, math.inf)) for name in ("latitude_deg", "longitude_deg"))
    if fix_type is not None and not (north <= 90 and east <= 180 and (north or east)):
        fix_type = NO_FIX
    return Report(talker, kind, day_s, fix_type, values)


def _day_s(stamp: time) -> float:
    return 3600 * stamp.hour + 60 * stamp.minute + stamp.second + stamp.microsecond / 1e6


def _position(sentence: Any) -> dict[str, float]:
    """The library gives 0 for an empty field, and lets minutes pass 60."""
    whole = sentence.lat and sentence.lat_dir in ("N", "S")
    if not (whole and sentence.lon and sentence.lon_dir in ("E", "W")):
        return {}
    if max(float(sentence.lat) % 100, float(sentence.lon) % 100) > 60:
        return {}
    return {"latitude_deg": sentence.latitude, "longitude_deg": sentence.longitude}


_Read = tuple[int | None, dict[str, Any]]


def _gga(sentence: Any) -> _Read:
    values = {"hdop": sentence.horizontal_dil, **_heights(sentence)}
    return _OF_QUALITY.get(sentence.gps_qual, NO_FIX), values


def _gns(sentence: Any) -> _Read:
    """Its mode has a letter for each constellation."""
    types = [_OF_LETTER.get(letter, NO_FIX) for letter in sentence.mode_indicator]
    return max(types, default=NO_FIX), {"hdop": sentence.hdop, **_heights(sentence)}


def _heights(sentence: Any) -> dict[str, Any]:
    return {
        "height_amsl_m": sentence.altitude,
        "geoid_m": sentence.geo_sep,
        "satellites": sentence.num_sats,
    }


def _rmc(sentence: Any) -> _Read:
    knots = sentence.spd_over_grnd
    values = {"speed_m_s": knots and knots * _KNOT_M_S, "course_deg": sentence.true_course}
    return _of_status(sentence.status, sentence.mode_indicator), values


def _gll(sentence: Any) -> _Read:
    return _of_status(sentence.status, sentence.faa_mode), {}


def _of_status(status: str, mode: str) -> int:
    """Before NMEA 2.3 there was no mode."""
    return _OF_LETTER.get(mode or "A", NO_FIX) if status in ("A", "D") else NO_FIX


def _gsa(sentence: Any) -> _Read:
    """Some receivers send one for each constellation, also for one that is not in the fix."""
    used = sentence.mode_fix_type in ("2", "3")
    return None, {"dimensions": sentence.mode_fix_type, "hdop": sentence.hdop} if used else {}


def _gst(sentence: Any) -> _Read:
    sigmas = sentence.std_dev_latitude, sentence.std_dev_longitude
    axes = sentence.std_dev_major, sentence.std_dev_minor
    return None, {"sigma_m": _radial(*sigmas) or _radial(*axes)}


def _radial(one_m: float | None, other_m: float | None) -> float | None:
    return math.hypot(one_m, other_m) if one_m is not None and other_m is not None else None


_SENTENCES: dict[str, Callable[[Any], _Read]] = {
    "GGA": _gga,
    "GNS": _gns,
    "RMC": _rmc,
    "GLL": _gll,
    "GSA": _gsa,
    "GST": _gst,
}


def _of_gpsd(fields: dict[str, Any]) -> Report | None:
    get = fields.get
    day_s = _day_s(datetime.fromisoformat(fields["time"]).time()) if "time" in fields else None
    if fields["class"] == "SKY":
        return _report(GPSD, "SKY", None, None, {"hdop": get("hdop"), "satellites": get("uSat")})
    if fields["class"] == "GST":
        return _report(GPSD, "GST", day_s, None, {"sigma_m": _radial(get("lat"), get("lon"))})
    if fields["class"] != "TPV":
        return None
    values = {
        "latitude_deg": get("lat"),
        "longitude_deg": get("lon"),
        "height_amsl_m": get("altMSL", get("alt")),
        "geoid_m": get("geoidSep"),
        "speed_m_s": get("speed"),
        "course_deg": get("track"),
        "dimensions": fields["mode"],
        "eph_m": get("eph"),
        "bound_m": _radial(get("epx"), get("epy")),  # At 95 %.
    }
    fix_type = _OF_GPSD_STATUS.get(get("status", 1), NO_FIX) if fields["mode"] >= 2 else NO_FIX
    return _report(GPSD, "TPV", day_s, fix_type, values)
