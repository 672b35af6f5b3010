"""Each row's radio technology. Levels of different technologies never share a map."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.importers.logs.names import METRIC_OF, Heading
from radiosurvey.processing.importers.logs.service import NO_NETWORK, NO_SERVICE
from radiosurvey.processing.importers.logs.table import Table

TECHNOLOGIES = {
    "wifi": r"WI-?FI|(?<!I)WLAN|802\.11",
    "nr": r"(?<![\d.])5G(?!H)|(?<![A-Z])NR(?![A-Z])",
    "nbiot": r"NB[-_ ]?IOT|CAT[-_ ]?NB",
    "lte": r"(?<![\d.])4G(?!H)|(?<![A-Z])LTE|E-?UTRAN?|EMTC|CAT[-_ ]?M",
    "3g": r"\b3G(?!H)|UMTS|WCDMA|HS[DU]?PA|EVDO|TD-?SCDMA",
    "2g": r"\b2G(?!H)|GSM|EDGE|GPRS|CDMA|1XRTT",
    "bluetooth": r"BLUETOOTH|\bBLE\b|\bBT\b",
    "lora": r"LORA(WAN)?",
}
_LABEL = re.compile(rf"({'|'.join(TECHNOLOGIES.values())})[\W_]*(N?SA|NR|5G|CA|A|P|[FT]DD)?\W*")
# The numbers of Android's TelephonyManager.NETWORK_TYPE_*.
_CODES = {"2G": "1 2 4 16", "3G": "3 5 6 8 9 10 12 15 17", "LTE": "13 19", "NR": "20"}
_ANDROID = {code: name for name, codes in _CODES.items() for code in codes.split()}
_WITH_RSRP = {"lte", "nr", "nbiot"}
_SAMPLE_ROWS, _MIN_LABELLED_SHARE = 1000, 0.5


@dataclass(frozen=True)
class Technologies:
    """The technology of each of N rows, and which are kept."""

    of_rows: Array  # Keys of `TECHNOLOGIES`, or the label itself if it names none.
    kept: set[str]  # Empty if no row names one.
    other: Array  # bool: the rows of any other.


def technology_column(table: Table) -> int | None:
    """Find the column that names the rows' technology: by its heading, or else by its entries."""
    if (named := table.headings.find("technology")) is not None:
        return named
    rows = list(islice(table.rows(), _SAMPLE_ROWS))
    for n, column in enumerate(table.headings.all):
        if column.known or re.search("band|freq|ssid|name", column.key):  # "5G" may be 5 GHz.
            continue
        labels = Counter(_plain(row[n]) for row in rows if len(row) > n)
        said = {
            label: count
            for label, count in labels.items()
            if label and not (NO_SERVICE.fullmatch(label) or NO_NETWORK.fullmatch(label))
        }
        named_count = sum(count for label, count in said.items() if _LABEL.fullmatch(label))
        if named_count > (0 if column.key == "type" else _MIN_LABELLED_SHARE * sum(said.values())):
            return n
    return None


def keep_technology(
    labels: Sequence[str], column: Heading, chosen: str | None, source: str
) -> Technologies:
    """Choose the technologies whose rows are kept, given the column of readings.

    Only LTE, NR and NB-IoT have an RSRP, RSRQ or SINR; apps fill those columns with another
    quantity on older networks. The meaning of a plain "level" changes with the technology.
    """
    index, names = pd.factorize(np.array(labels, object))
    if {"13", "19", "20"} & (codes := {name.strip() for name in names}) and "7" not in codes:
        names = [_ANDROID.get(name.strip(), name) for name in names]  # A modem's 7 is LTE.
    kinds = [
        next((kind for kind, p in TECHNOLOGIES.items() if re.search(p, _plain(name))), name.strip())
        for name in names
    ]
    of_rows, present = np.array(kinds, object)[index], TECHNOLOGIES.keys() & kinds
    if not (chosen or present):
        return Technologies(of_rows, set(), np.zeros(len(index), bool))
    metric = METRIC_OF.get(column.core)
    if chosen:
        kept = {chosen}
    elif metric in ("rsrp", "rsrq") or (metric == "sinr" and present & _WITH_RSRP):
        kept = {"nbiot", ""} if present & _WITH_RSRP == {"nbiot"} else {"lte", "nr", ""}
    elif usual := sorted(present & {"lte", "wifi"}):
        kept = {max(usual, key=lambda kind: np.count_nonzero(of_rows == kind))}
    elif len(kept := present) > 1:
        raise InputError(f"{source} mixes {', '.join(sorted(kept))}; choose with --technology.")
    other = np.array([kind not in kept for kind in kinds], bool)
    return Technologies(of_rows, kept, other[index])


def _plain(label: str) -> str:
    return unicodedata.normalize("NFKC", label[:40]).strip().upper()
