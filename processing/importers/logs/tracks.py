"""A flight's track from a PX4 log, a ground station's log or a table, to place timed readings."""

import io
import re
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common as mavlink
from pyulog import ULog

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.processing.importers.logs.numbers import numbers
from radiosurvey.processing.importers.logs.places import Named, Places
from radiosurvey.processing.importers.logs.table import MAX_BYTES, open_table
from radiosurvey.processing.importers.logs.times import DAY_S, DateOrder, Times

MAX_GAP_S = 3.0
_ABOVE_HOME = "above the take-off point"
_GNSS_TOPICS = ("vehicle_gps_position", "sensor_gps")
_FRAME_START = re.compile(rb"(?<=\0.{7})[\xfd\xfe]", re.DOTALL)  # A stamp's first byte is 0.
_TLOG_MESSAGES = (mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT, mavlink.MAVLINK_MSG_ID_SYSTEM_TIME)


@dataclass(frozen=True)
class FlightTrack:
    """A vehicle's positions against time, from a file."""

    path: Path
    times: Times  # Rising
    points: Array  # (N, 3): latitude, longitude, height
    height_datum: str

    def locate(self, log: Times, offset_s: float | None) -> Array:
        """Interpolate `points` (N, 3) at a log's times plus an offset; NaN off the track's time."""
        track_s, at_s = self.times.seconds, self._on_own_clock(log, offset_s)
        after = np.clip(np.searchsorted(track_s, at_s), 1, len(track_s) - 1)
        gap_s = track_s[after] - track_s[after - 1]
        share = (at_s - track_s[after - 1]) / gap_s
        known = (share >= 0) & (share <= 1) & ((gap_s <= MAX_GAP_S) | (share % 1 == 0))
        if not known.any():
            apart_s = track_s[0] - np.nanmin(at_s) + (offset_s or 0)
            raise InputError(
                f"The log ({log.describe()}) and {self.path} ({self.times.describe()}) do not "
                f"overlap in time. Their starts are {apart_s:+,.0f} s apart; see --clock-offset."
            )
        step = self.points[after] - self.points[after - 1]
        step[:, 1] = (step[:, 1] + 180) % 360 - 180
        points: Array = self.points[after - 1] + np.where(known, share, np.nan)[:, None] * step
        points[:, 1] -= 360 * np.round(points[:, 1] / 360)
        return points

    def _on_own_clock(self, log: Times, offset_s: float | None) -> Array:
        at_s, since = log.seconds + (offset_s or 0), {log.since, self.times.since}
        if since == {"start"}:
            return at_s
        if "start" in since:
            if offset_s is None:
                raise InputError(
                    f"The log ({log.describe()}) and {self.path} ({self.times.describe()}) have no "
                    "common clock. Pass --clock-offset: the seconds from the track's first "
                    "position to the log's first row."
                )
            return at_s + float(self.times.seconds[0] - np.nanmin(log.seconds))
        if "midnight" in since:
            at_s += DAY_S * np.round((np.median(self.times.seconds) - np.nanmedian(at_s)) / DAY_S)
        return at_s


def read_track(path: Path, order: DateOrder | None) -> FlightTrack:
    """Read a track from a PX4 .ulg, a ground station's .tlog, or a table."""
    require_file(path, "a track (.ulg, .tlog, CSV or .xlsx)", MAX_BYTES)
    if path.suffix.lower() == ".ulg":
        times, points, datum = _of_ulog(path)
    elif path.suffix.lower() == ".tlog":
        times, points, datum = _of_tlog(path)
    else:
        times, points, datum = _of_table(path, order)
    good = np.isfinite(times.seconds + points[:, 0] + points[:, 1]) & points[:, :2].any(axis=1)
    # Rows that share a stamp were taken between it and the next, in their order.
    stamps_s, first, index, count = np.unique(
        np.sort(times.seconds[good]), return_index=True, return_inverse=True, return_counts=True
    )
    if len(stamps_s) < 2:
        raise InputError(f"{path} holds no track: it has no two positions with a time.")
    share = (np.arange(len(index)) - first[index]) / count[index]
    step_s = np.minimum(np.diff(stamps_s, append=np.inf), np.median(np.diff(stamps_s)))
    seconds = stamps_s[index] + share * step_s[index]
    ordered = points[good][np.argsort(times.seconds[good], kind="stable")]
    return FlightTrack(path, Times(seconds, times.since), ordered, datum)


def _of_ulog(path: Path) -> tuple[Times, Array, str]:
    """The fused position, put on UTC by the GNSS receiver's reports."""
    try:
        with redirect_stdout(io.StringIO()), path.open("rb") as file:
            log = ULog(file, ["vehicle_global_position", "home_position", *_GNSS_TOPICS])
        topics = {topic.name: topic.data for topic in log.data_list if topic.multi_id == 0}
    except Exception:  # pyulog raises nearly anything on a damaged file.
        raise InputError(f"{path} is damaged, or is no PX4 log.") from None
    if not (fused := topics.get("vehicle_global_position")):
        raise InputError(f"{path} holds no track: PX4 never had a global position.")
    times = Times(fused.get("timestamp_sample", fused["timestamp"]) / 1e6, "start")
    gnss: dict[str, Array] = next((topics[name] for name in _GNSS_TOPICS if name in topics), {})
    if (utc_s := gnss.get("time_utc_usec", np.zeros(0)) / 1e6).any():
        boot_s = gnss["timestamp"] / 1e6 + gnss.get("timestamp_time_relative", 0) / 1e6
        times = Times(times.seconds + np.median((utc_s - boot_s)[utc_s > 0]), "1970")
    home = topics.get("home_position")
    points = np.column_stack([fused["lat"], fused["lon"], fused["alt"]])
    points[:, 2] -= home["alt"][0] if home else 0
    return times, points, _ABOVE_HOME if home else "above sea level"


def _of_tlog(path: Path) -> tuple[Times, Array, str]:
    """Timed by arrival. Where the vehicle tells its UTC, that corrects the laptop's clock."""
    positions, errors_s = [], []
    for stamp_s, message in _tlog_messages(path.read_bytes()):
        if message.get_type() == "GLOBAL_POSITION_INT":
            place = message.lat / 1e7, message.lon / 1e7, message.relative_alt / 1e3
            positions.append((message.get_srcSystem(), stamp_s, *place))
        elif message.time_unix_usec > 1e15:
            errors_s.append(message.time_unix_usec / 1e6 - stamp_s)
    table = np.array(positions).reshape(-1, 5)
    if len(np.unique(table[:, 0])) > 1:
        raise InputError(f"{path} follows several vehicles; use the one vehicle's own .ulg.")
    return Times(table[:, 1] + np.median(errors_s or 0), "1970"), table[:, 2:], _ABOVE_HOME


def _tlog_messages(raw: bytes) -> Iterator[tuple[float, Any]]:
    """Each frame follows its time of arrival. Only the wanted ones are decoded."""
    codec, at = mavlink.MAVLink(None), 8
    while at + 12 <= len(raw):
        if raw[at] == mavlink.PROTOCOL_MARKER_V2:
            end = at + 12 + raw[at + 1] + 13 * (raw[at + 2] & 1)  # With its signature, if any.
            number, component = int.from_bytes(raw[at + 7 : at + 10], "little"), raw[at + 6]
        elif raw[at] == mavlink.PROTOCOL_MARKER_V1:
            end, number, component = at + 8 + raw[at + 1], raw[at + 5], raw[at + 4]
        else:  # Damage: look for the next frame.
            at = found.start() if (found := _FRAME_START.search(raw, at)) else len(raw)
            continue
        if number in _TLOG_MESSAGES and component == mavlink.MAV_COMP_ID_AUTOPILOT1:
            try:
                message = codec.decode(bytearray(raw[at:end]))
                yield int.from_bytes(raw[at - 8 : at], "big") / 1e6, message
            except mavlink.MAVError:
                pass
        at = end + 8


def _of_table(path: Path, order: DateOrder | None) -> tuple[Times, Array, str]:
    table = open_table(path)
    places = Places(table.headings, Named())
    if not {"latitude", "time"} <= places.found.keys():
        raise InputError(
            f"{path} needs columns named time, latitude and longitude to serve as a track; "
            f"it has {table.headings.listed()}."
        )
    counters = [n for n in table.headings.with_keys("time") if table.headings[n].unit == "ms"]
    texts = table.columns([*places.found.values(), *counters])
    if (times := places.times(texts, order, dated=True)) is None:
        raise InputError(f"{path} holds no track: none of its times can be read.")
    if counters and places.found["time"] not in counters:
        # Airdata gives UTC in whole seconds, and milliseconds since the start beside it.
        elapsed_s = numbers(texts[counters[0]]) / 1e3
        start_s = np.nanpercentile(times.seconds - elapsed_s, 98)
        times = Times(elapsed_s + start_s, times.since)
    points = np.column_stack([places.wgs84(texts), places.height_m(texts)])
    return times, points, places.height_datum
