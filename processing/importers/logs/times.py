"""Times as loggers write them."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal

import numpy as np
import pandas as pd

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.importers.logs.numbers import numbers

DAY_S = 86_400
_SECONDS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_EPOCH_S = 9e8, 4.2e9  # From 1998 to 2103.
_EXCEL_DAYS, _EXCEL_1970 = (36_000, 75_000), 25_569
_TIME = re.compile(
    r"(?:(.*?\w)(?:T|[ _,]+))?(\d{1,2})[:.](\d\d)(?:[:.](\d\d)(?:[.,:](\d+))?)?"
    r"\s?(?:([AP])\.?M\.?)? ?(?:Z|UTC|GMT)? ?(?:([+-]\d\d):?(\d\d)?)?"
)
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")

DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class Times:
    """The times of N rows, and what they count from."""

    seconds: Array  # NaN where there is none.
    since: Literal["1970", "midnight", "start"]  # A date without a zone counts as UTC.

    def describe(self) -> str:
        """Give the first and last time as text, for a message."""
        ends_s = np.nanmin(self.seconds), np.nanmax(self.seconds)
        if self.since == "start":
            return "{:,.1f} to {:,.1f} s".format(*ends_s)
        form = "%Y-%m-%d %H:%M:%S" if self.since == "1970" else "%H:%M:%S"
        return " to ".join(datetime.fromtimestamp(end_s, UTC).strftime(form) for end_s in ends_s)


def read_times(
    texts: Sequence[str], unit: str, order: DateOrder | None, dated: bool, column: str
) -> Times:
    """Parse a column of times, written as numbers or as dates. `column` names it in errors.

    `dated` says that the date itself matters, not only the differences between times.
    """
    sample = [text for text in texts[:: len(texts) // 200 + 1] if re.search(r"\d", text)]
    if np.isfinite(numbers(sample)).sum() > len(sample) / 2:
        return _of_numbers(numbers(texts, column), unit)
    if sample and re.match(r"\d{4}-\d\d-\d\d.\d\d:", sample[len(sample) // 2]):  # The quick way.
        stamps = pd.to_datetime(pd.Series(texts), format="ISO8601", utc=True, errors="coerce")
        seconds = (
            (stamps - pd.Timestamp(0, tz=UTC).as_unit("s")).dt.total_seconds().to_numpy(copy=True)
        )
        rest = np.flatnonzero(np.isnan(seconds))
        others = [texts[n] for n in rest.tolist()]
        seconds[rest] = _spelled(others, order, dated, column, "1970").seconds
        return Times(seconds, "1970")
    return _spelled(texts, order, dated, column)


def _of_numbers(values: Array, unit: str) -> Times:
    typical = np.nanmedian(values)
    for scale in (1, *_SECONDS.values()):
        if _EPOCH_S[0] < typical * scale < _EPOCH_S[1] and _SECONDS.get(unit, scale) == scale:
            seconds = values * scale
            return Times(np.where(abs(seconds - typical * scale) < 1e9, seconds, np.nan), "1970")
    if not unit and _EXCEL_DAYS[0] < typical < _EXCEL_DAYS[1]:
        steps = np.diff(np.unique(values[np.isfinite(values)]))
        if len(steps) and np.median(steps) < 1e-3:  # A spreadsheet's days.
            return Times(((values - _EXCEL_1970) * DAY_S).round(3), "1970")
    return Times(values * _SECONDS.get(unit, 1), "start")


def _spelled(
    texts: Sequence[str], order: DateOrder | None, dated: bool, column: str, since: str = ""
) -> Times:
    index, unique = pd.factorize(np.array(texts, object))
    split = [_split(text) for text in unique]
    of_day_s, dates = np.array([s for _, s in split], float), {day for day, _ in split} - {""}
    if dates or since:
        midnights = _midnights(dates, order, dated, column)
        return Times((of_day_s + [midnights.get(day, np.nan) for day, _ in split])[index], "1970")
    seconds = of_day_s[index]
    known = np.isfinite(seconds)
    seconds[known] = np.unwrap(seconds[known], period=DAY_S)  # The log may pass midnight.
    return Times(seconds, "midnight")


def _split(text: str) -> tuple[str, float]:
    """The date as written, and seconds from its midnight in UTC."""
    if not (match := _TIME.fullmatch(text[:60].strip().upper())):
        return "", math.nan
    day, hour, minute, second, fraction, half, zone_h, zone_min = match.groups("")
    hours = int(hour) % 12 + 12 * (half == "P") if half else int(hour)
    seconds = 3600 * hours + 60 * int(minute) + float(f"{second or 0}.{fraction}")
    if zone_h:
        seconds -= 3600 * int(zone_h) + 60 * int(zone_h[0] + (zone_min or "0"))
    return (day, seconds) if hours < 24 and int(minute) < 60 else ("", math.nan)


def _midnights(
    dates: set[str], order: DateOrder | None, dated: bool, column: str
) -> dict[str, float]:
    day_first, month_first = (
        {day: seconds for day in dates if (seconds := _midnight_s(day, way)) is not None}
        for way in ("dmy", "mdy")
    )
    if order or len(day_first) != len(month_first):
        is_day_first = order == "dmy" if order else len(day_first) > len(month_first)
        return day_first if is_day_first else month_first
    unsure = sorted(day for day in day_first if day_first[day] != month_first.get(day))
    if unsure and (dated or len(day_first) > 1):
        raise InputError(
            f"In {column}, {unsure[0]} could begin with the day or the month; "
            "say which with --date-order dmy or mdy."
        )
    return day_first


def _midnight_s(text: str, order: str) -> float | None:
    parts = re.findall(r"\d+", text)
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [text[:4], text[4:6], text[6:]]
    if month := next((n for n, name in enumerate(_MONTHS, 1) if name in text), 0):
        parts, order = [*parts[:1], str(month), *parts[1:]], "dmy"
    if len(parts) != 3:
        return None
    order = "ymd" if len(parts[0]) == 4 else "dmy" if "." in text else order
    year, month, day = (int(parts[order.index(letter)]) for letter in "ymd")
    with suppress(ValueError, OverflowError):
        return (date(year + 2000 * (year < 100), month, day) - date(1970, 1, 1)).days * DAY_S
    return None
