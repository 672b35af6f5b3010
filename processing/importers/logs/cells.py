"""Names each row's cell, from the columns that identify it."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.importers.logs.service import matching

_SHOWN_AS_5G = re.compile(r"5G\W*|.*NSA.*", re.I)
_NO_CELL = {"", "-", "--", "n/a", "na", "nan", "null", "none", "#n/a", "-1", "2147483647"}


def _tidy_name(label: str) -> str:
    """A spreadsheet may write cell 11016972 as 11,016,972 or 11016972.0."""
    name = " ".join(unicodedata.normalize("NFKC", label[:60]).split())
    number = re.fullmatch(r"(-?\d+|\d{1,3}(?:[ ,.]\d{3})+)(?:[.,]00?)?", name)
    return re.sub(r"[ ,.]", "", number[1]) if number else name


def cell_names(parts: list[list[str]]) -> Array:
    """Join some columns into a name for each row (N,), as bytes.

    It is empty where the last part is unknown. None begins with a digit, as a date would.
    """
    index, names = np.zeros(len(parts[0]), np.int64), [""]
    for part in parts:
        codes, labels = pd.factorize(np.array(part, object))
        index, pairs = pd.factorize(index * len(labels) + codes)
        tidy = [_tidy_name(label) for label in labels]
        last = [tidy[pair % len(labels)] for pair in pairs]
        names = [f"{names[p // len(labels)]}-{n}" for p, n in zip(pairs, last, strict=True)]
    names = [
        "" if own.lower() in _NO_CELL else f"cell{name}" if name[1].isdigit() else name[1:]
        for name, own in zip(names, last, strict=True)
    ]
    encoded: Array = np.array([name.encode() for name in names], "S")[index]
    return encoded


def lte_anchors(names: Array, labels: Sequence[str]) -> Array:
    """Mark the rows (N,) labelled as 5G that name an LTE cell, by an identity such as the ECI.

    On non-standalone 5G a phone shows "5G", and reports the identity and level of its LTE anchor.
    """
    distinct, index = np.unique(names, return_inverse=True)
    numbers = (name.rpartition(b"-")[2] for name in distinct)
    fits = np.array([not number.isdigit() or int(number) < 1 << 28 for number in numbers])
    anchors: Array = fits[index] & matching(labels, _SHOWN_AS_5G)
    return anchors


def by_technology(names: Array, is_lte: Array, is_nr: Array) -> Array:
    """Put "lte-" or "nr-" before the names (N,) of the rows of those technologies."""
    labels, index = np.unique(names, return_inverse=True)
    own = np.array([label.removeprefix(b"cell-") or b"unknown" for label in labels], "S")[index]
    return np.where(is_lte | is_nr, np.char.add(np.where(is_nr, b"nr-", b"lte-"), own), names)
