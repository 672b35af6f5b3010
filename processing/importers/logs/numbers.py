"""Numbers as people and their spreadsheets write them. What is no number becomes NaN."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError

_TIDY = str.maketrans({"\u2212": "-", "\u2013": "-", **dict.fromkeys(" \t'\u2019")})
_NUMBER = re.compile(
    r"(\()?([+-]?[\d.,]+(?:e[+-]?\d+)?)(?(1)\)|(-)?)(?:db|dbm|dbfs|m|°)?", re.I | re.ASCII
)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}
_PART = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(
    rf"([NSEW+-]?) ?{_PART}(?: ?[°º\ufffd d] ?(?:{_PART} ?['\u2032 ]? ?"
    rf"(?:{_PART} ?(?:\"|''|\u2033)?)?)?)? ?([NSEW]?)"
)


def numbers(texts: Sequence[str], thousands_of: str = "") -> Array:
    """Parse texts as numbers (N,), with NaN for what is none.

    A comma is a decimal mark, unless `thousands_of` names a column that may reach 1,000.
    """
    with suppress(ValueError):
        if not (thousands_of and _may_be_grouped(set(texts[:1000]), ".")):
            return _finite(np.array([text or "nan" for text in texts], float))
    bare = {text: _bare(text) for text in set(texts)}
    mark = _thousands_mark(set(bare.values()) - {""}, thousands_of) if thousands_of else "_"
    return _each(texts, lambda text: float(bare[text].replace(mark, "").replace(",", ".")))


def degrees(texts: Sequence[str]) -> Array:
    """Parse texts as angles in degrees (N,), also such as 51°56'08.2"N and 8.39 W."""
    values = numbers(texts)
    rest = np.flatnonzero(np.isnan(values))
    values[rest] = _each([texts[n] for n in rest.tolist()], _angle)
    return values


def _bare(text: str) -> str:
    """Sign, digits and marks alone; empty if it is no number."""
    if not (match := _NUMBER.fullmatch(text[:60])):
        match = _NUMBER.fullmatch(unicodedata.normalize("NFKC", text[:60]).translate(_TIDY))
    if not match:
        return ""
    return f"-{match[2]}" if match[1] or match[3] else match[2]


def _angle(text: str) -> float:
    match = _ANGLE.fullmatch(text.strip().upper()[:60])
    if not match or (match[1] and match[5]):
        return math.nan
    parts = [float(part.replace(",", ".")) for part in match.groups("0")[1:4]]
    size = parts[0] + parts[1] / 60 + parts[2] / 3600 if max(parts[1:]) < 60 else math.nan
    return -size if match[1] + match[5] in ("S", "W", "-") else size


def _thousands_mark(spellings: set[str], column: str) -> str:
    """Any one number that can be read only one way settles it for the column."""
    decimal = set()
    for text in spellings:
        last = max(".,", key=text.rfind)
        if last in text and not _GROUPED[last].fullmatch(text):
            decimal.add(last)
    if len(decimal) == 1:
        return "," if "." in decimal else "."
    if unsure := _may_be_grouped(spellings, ",") or _may_be_grouped(spellings, "."):
        raise InputError(
            f"In {column}, {unsure} could be a fraction or thousands; "
            "save the file without thousands separators."
        )
    return "_"


def _may_be_grouped(spellings: set[str], mark: str) -> str:
    """An example, if three digits follow every mark and whole hundreds stand among them."""
    marked = [text for text in spellings if mark in text]
    grouped = marked and all(map(_GROUPED[mark].fullmatch, marked))
    return min(marked) if grouped and any(re.fullmatch(r"-?\d{3}", t) for t in spellings) else ""


def _each(texts: Sequence[str], read: Callable[[str], float]) -> Array:
    values = dict.fromkeys(texts, math.nan)
    for text in values:
        try:
            values[text] = read(text)
        except ValueError:
            continue
    return _finite(np.array([values[text] for text in texts], float))


def _finite(values: Array) -> Array:
    values[np.isinf(values)] = np.nan
    return values
