"""What a column holds, going by its heading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from radiosurvey.acquisition.core.errors import InputError

_UNITS = {
    spelling: unit
    for unit, spellings in {
        "dBm": "dbm",
        "dB": "db",
        "dBFS": "dbfs",
        "m": "m meter meters metre metres",
        "ft": "ft feet foot",
        "km": "km",
        "cm": "cm",
        "mm": "mm",
        "deg": "deg degree degrees dd ° \ufffd wgs84",
        "s": "s sec secs second seconds",
        "ms": "ms millis millisecond milliseconds",
        "us": "us usec microsecond microseconds",
        "ns": "ns",
        "linear": "mw w watt watts asu % percent",
        "": "utc local",
    }.items()
    for spelling in spellings.split()
}
METRES = {"": 1.0, "m": 1.0, "ft": 0.3048, "km": 1e3, "cm": 1e-2, "mm": 1e-3}

_CELLULAR = {
    "rsrp": "rsrp ssrsrp ltersrp nrrsrp csirsrp nrxrsrp",
    "rsrq": "rsrq ssrsrq ltersrq nrrsrq csirsrq nrxrsrq",
    "rssi": "rssi lterssi eutrancarrierrssi",
    "sinr": "sinr snr sssinr csisinr rssnr rssinr ltesinr nrsinr",
}
METRIC_OF = {key: metric for metric, keys in _CELLULAR.items() for key in keys.split()}
# Levels whose meaning depends on the row's technology.
ANY_LEVEL = "level signal signalstrength signallevel averagesignal rxlev rxlevel rscp"

# For each role, groups of keys from the surest to the vaguest. Two in one group are ambiguous.
ROLES = {
    "latitude": ["latitude lat gpslatitude gpslat osdlatitude currentlatitude"],
    "longitude": [
        "longitude lon lng long gpslongitude gpslon gpslng gpslong osdlongitude currentlongitude"
    ],
    "x": ["x xpos posx positionx east easting"],
    "y": ["y ypos posy positiony north northing"],
    "height": [
        "z heightabovetakeoff osdheight relativealt relativealtitude relalt abovehome ascent",
        "agl heightagl altitudeagl",
        "altitude alt gpsaltitude gpsalt altitudeabovesealevel",
        "height",
        "elevation",
    ],
    "time": [
        "datetime",
        "devicetime measuredat customupdatetime timestamp",
        "utc utctime",
        "time",
        "gpstime unixtime epoch",
        "t elapsed elapsedtime boot",
    ],
    "date": ["date customdate"],
    "value": [
        f"{' '.join(METRIC_OF)} {ANY_LEVEL} value reading power rxpower receivedpower rss prx dbm "
        "pathloss gain"
    ],
    "technology": ["networktech", "networkmode networktype technology tech rat act radio"],
    "fix": ["fixtype gpsfixtype fix gpsfix fixquality"],
}
_CHANNEL, _PCI = "earfcn narfcn nrarfcn uarfcn arfcn channelnumber", "pci pcid physicalcellidentity"
_CELL = "cellid cid ci cell"
# The columns that together name a cell, from the surest to the vaguest. One with "?" may be absent.
_IDENTITIES = [
    ["rawcellid"],
    ["cgi ecgi"],
    ["node enb enodeb enodebid enbid", _CELL],
    [_CHANNEL, f"{_PCI} psc bsic"],
    ["eci nci"],
    ["mcc ?", "mnc net ?", "lac area ?", _CELL],
    [_PCI],
    ["bssid"],
    ["cellname cellidentification mac sourceaddress transmitter"],
]
_KNOWN = {
    key for groups in (*ROLES.values(), *_IDENTITIES) for keys in groups for key in keys.split()
} - {"?"}


@dataclass(frozen=True)
class Heading:
    """A column's heading, split into its key, unit and qualifier.

    Such as "RSRP (LTE pcell) [dBm]": the key is rsrp, and the qualifier ltepcell.
    """

    text: str
    key: str
    unit: str
    qualifier: str

    @property
    def known(self) -> bool:
        """Whether its key is one that we recognise."""
        return self.key in _KNOWN

    def is_named(self, name: str) -> bool:
        """Whether a name that the user gave means this column. The name may omit the unit."""
        other = heading(name)
        return (other.key, other.qualifier) == (self.key, self.qualifier) and (
            other.unit in ("", self.unit)
        )


@lru_cache(4096)
def heading(text: str) -> Heading:
    """Parse a column's heading."""
    text = text.strip()
    base, *notes = re.split(r"[()\[\]]", text[:200].lower())
    words = re.findall(r"[^\W_]+|[°%]", base)
    notes = [note.strip().removeprefix("in ") for note in notes]
    if len(words) > 1 and words[-1] in _UNITS and "".join(words) not in _KNOWN:
        notes.append(words.pop())
    key = "".join(words[:-1] if len(words) > 1 and words[-1] == "in" else words)
    for suffix in ("dbm", "db", "meters", "m") if key not in _KNOWN else ():
        if key.removesuffix(suffix) in _KNOWN:  # As in rsrpDbm.
            key, notes = key.removesuffix(suffix), [*notes, suffix]
    unit = next((_UNITS[note] for note in notes if note in _UNITS), "dBm" if key == "dbm" else "")
    return Heading(text, key, unit, re.sub(r"\W", "", "".join(n for n in notes if n not in _UNITS)))


class Headings:
    """A table's header. Columns are referred to by their index."""

    def __init__(self, source: str, texts: Sequence[str]) -> None:
        self.source, self.all = source, [heading(text) for text in texts]

    def __getitem__(self, index: int) -> Heading:
        return self.all[index]

    def with_keys(self, keys: str) -> list[int]:
        """Return the columns that have any of some keys, which are separated by spaces."""
        return [n for n, column in enumerate(self.all) if column.key in keys.split()]

    def named(self, name: str) -> int:
        """Return the one column that the user means by a name."""
        found = [n for n, column in enumerate(self.all) if column.text == name.strip()]
        found = found or [n for n, column in enumerate(self.all) if column.is_named(name)]
        if len(found) > 1:
            raise InputError(f"{self.source}: {name!r} could be {self.listed(found)}.")
        if not found:
            raise InputError(f"{self.source} has no column {name!r}, only {self.listed()}.")
        return found[0]

    def find(self, role: str, name: str | None = None) -> int | None:
        """The column that the user named, else the one that is recognised, if any."""
        if name is not None:
            return self.named(name)
        found: list[int] = next(filter(None, map(self.with_keys, ROLES[role])), [])
        in_two_units = (
            role == "height"
            and len({self.all[n].key for n in found}) == 1
            and len({self.all[n].unit for n in found}) > 1
        )
        if len(found) > 1 and role not in ("technology", "fix", "date") and not in_two_units:
            raise InputError(
                f"{self.source}: the {role} could be {self.listed(found)}; name it with --{role}."
            )
        return found[0] if found else None

    def reading(self, name: str | None) -> int:
        """Return the column of readings: the one named, an app's main one, or the only one."""
        found = None if name else self._main_reading()
        if found is None and (found := self.find("value", name)) is None:
            raise InputError(
                f"{self.source}: name the column of readings with --value; it has {self.listed()}."
            )
        return found

    def cell(self, reading: Heading) -> list[int]:
        """The columns that name the cell which the reading is of."""
        if reading.key.startswith("nrx"):  # G-NetTrack's strongest neighbour has no name.
            return []
        of_nemo = reading.qualifier.startswith(("lte", "nr"))
        for parts in _IDENTITIES:
            found = [
                [n for n in self.with_keys(keys) if not of_nemo or self._beside(n, reading)]
                for keys in parts
            ]
            if all(some or "?" in keys for some, keys in zip(found, parts, strict=True)):
                if many := next((some for some in found if len(some) > 1), None):
                    raise InputError(
                        f"{self.source}: the cell could be {self.listed(many)}; pass --cell."
                    )
                return [some[0] for some in found if some]
        return []

    def listed(self, indices: Sequence[int] | None = None) -> str:
        """Quote the headings of some columns, or of all, for a message."""
        columns = self.all if indices is None else [self.all[n] for n in indices]
        ordered = sorted((c for c in columns if c.text), key=lambda c: c.qualifier[-1:].isdigit())
        names = ", ".join(repr(column.text[:40]) for column in ordered[:15])
        return f"{names} and {len(ordered) - 15} more" if len(ordered) > 15 else names

    def _beside(self, index: int, reading: Heading) -> bool:
        return self.all[index].qualifier == reading.qualifier

    def _main_reading(self) -> int | None:
        keys = {column.key for column in self.all}
        nemo = [n for n in self.with_keys("rsrp ssrsrp") if self.all[n].qualifier.endswith("pcell")]
        if len(nemo) == 1:
            return nemo[0]
        if {"value", "flags", "unit"} <= keys:  # Ours
            return self.with_keys("value")[0]
        gnettrack = {"operatorname", "networkmode"} <= keys or {"networktech", "level"} <= keys
        if gnettrack or {"devicetime", "missionid"} <= keys:  # The second is Network Survey.
            for key in ("rsrp", "ssrsrp", "level", "rscp", "signalstrength"):
                if found := self.with_keys(key):
                    return found[0]
        return None
