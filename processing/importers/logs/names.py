"""What a column holds, going by its heading."""

import re
from dataclasses import dataclass
from functools import lru_cache

from radiosurvey.processing.sets.info import PATH_GAIN

_UNITS = {
    spelling: unit
    for unit, spellings in {
        "dBm": "dbm",
        "dB": "db",
        "dBFS": "dbfs",
        "dBW": "dbw",
        "dBm/Hz": "dbm/hz",
        "dBuV": "dbuv db\u00b5v db\u03bcv",
        "dBuV/m": "dbuv/m db\u00b5v/m db\u03bcv/m",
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

_METRIC_KEYS = {
    "rsrp": "rsrp ssrsrp ltersrp nrrsrp csirsrp nrxrsrp",
    "rsrq": "rsrq ssrsrq ltersrq nrrsrq csirsrq nrxrsrq",
    "rssi": "rssi lterssi eutrancarrierrssi",
    "sinr": "sinr snr sssinr csisinr rssnr rssinr ltesinr nrsinr",
    PATH_GAIN: "pathloss pathgain pl loss attenuation",
}
METRIC_OF = {key: metric for metric, keys in _METRIC_KEYS.items() for key in keys.split()}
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
        "z",
        "heightabovetakeoff osdheight relativealt relativealtitude relalt abovehome",
        "ascent",
        "agl heightagl altitudeagl",
        "altitudeabovesealevel",
        "altitude alt gpsaltitude gpsalt",
        "height",
        "elevation",
    ],
    "time": [
        "datetime",
        "devicetime measuredat customupdatetime timestamp",
        "utc utctime",
        "time",
        "gpstime unixtime epoch",
        "firstseen receivedat",
        "t elapsed elapsedtime boot",
    ],
    "date": ["date customdate"],
    "value": [
        _METRIC_KEYS["rsrp"],
        f"{_METRIC_KEYS['rssi']} {ANY_LEVEL} value reading power rxpower receivedpower rss prx dbm",
        f"{_METRIC_KEYS['rsrq']} {_METRIC_KEYS['sinr']} pathloss pathgain gain",
    ],
    "technology": ["networktech", "networkmode networktype technology tech rat act radio"],
    "operator": ["operatorname operator"],
    "fix": ["fixtype gpsfixtype fix gpsfix fixquality"],
    "accuracy": ["horizontalaccuracy hacc eph", "accuracy gpsaccuracy locationaccuracy"],
    "device": ["nodeaddr deviceid devid deveui deviceserialnumber device"],
}
_CHANNEL = "earfcn narfcn nrarfcn uarfcn arfcn channelnumber"
_PCI, _CELL = "pci pcid physicalcellidentity physicalcellid", "cellid cid ci cell"
# Transmitters that do not take turns as a phone's serving cell: access points, gateways and nodes.
PEERS = "bssid mac sourceaddress transmitter gwaddr gatewayid gwid gtwid gateway from"
# Identities that no two cells share, whatever their technology.
UNIQUE_CELLS = "rawcellid cgi ecgi node enb enodeb enodebid enbid eci nci"
# The columns that together name a cell, from the surest to the vaguest. One with "?" may be absent.
IDENTITIES = [
    ["rawcellid"],
    ["cgi ecgi"],
    ["node enb enodeb enodebid enbid", _CELL],
    [_CHANNEL, f"{_PCI} psc bsic"],
    ["eci nci"],
    ["mcc ?", "mnc net ?", "lac area ?", _CELL],
    [_PCI],
    ["bssid"],
    ["gwaddr gatewayid gwid gtwid"],
    ["gateway"],
    ["cellname cellidentification mac sourceaddress transmitter"],
    ["sendername", "from"],
]
_KNOWN = {
    key for groups in (*ROLES.values(), *IDENTITIES) for keys in groups for key in keys.split()
} - {"?"} | METRIC_OF.keys()

# The keys that keep their meaning among other words, as in "GW RSSI". An earlier group wins.
_CORES = [
    {*METRIC_OF, "rscp"} - {"loss", "attenuation"},
    {"latitude", "lat", "longitude", "lon", "lng", "long", "altitude", "alt", "elevation"},
    {*_PCI.split(), *_CHANNEL.split(), "cellid", "eci", "nci", "bssid"},
    {"signalstrength", "signallevel", "rxlev", "rxlevel", "rxpower", "receivedpower", "rss"},
    {"loss", "attenuation", "packetloss", "pktloss", "frameloss"},  # The longest is taken.
]
_WORD = re.compile(r"\d[Gg](?![a-z])|\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_INSIDE_WORDS = re.compile(r"(rssi?nr|rsrp|rsrq|rssi|sinr|pathloss|dbfs|dbm|db$|wi-?fi|lora)", re.I)
# With one of these, a column holds something that is only derived from the quantity.
_DERIVED = re.compile(
    r"delta|diff(erence)?|change|std(d?ev)?|sd|var(iance)?|err(or)?|count|num|threshold|offset"
    r"|margin|index|idx|bars|class|category|quality|exponent|norm(ali[sz]ed)?|pct|asu"
)
_OF_OTHERS = re.compile(
    r"neighbou?r|nbr|detected|target|nrx|pred(icted)?\b|\bn \d|(\b|lte|nr)(n|s|sec|secondary) ?cell"
)


@dataclass(frozen=True)
class Heading:
    """A column's heading, split into its parts.

    In "RSRP (LTE pcell) [dBm]" the key is rsrp, and the qualifier ltepcell. In "GW RSSI" the key
    is gwrssi, which we do not know, so the core is rssi and the affix gw. Otherwise the core is
    the key.
    """

    text: str
    key: str
    unit: str
    qualifier: str
    core: str
    affix: str

    @property
    def known(self) -> bool:
        """Whether we recognise what it holds."""
        return self.core in _KNOWN

    @property
    def owner(self) -> str:
        """The words that say whose quantity it is, such as "gw" or "ltepcell"."""
        return f"{self.affix} {self.qualifier}".strip()

    @property
    def of_neighbour(self) -> bool:
        """Whether it is of another cell than the serving one, or is no measurement."""
        return bool(_OF_OTHERS.search(f"{self.owner} {self.core}"))

    @property
    def technology(self) -> str:
        """The technology that it names: "lte", "nr" or none."""
        words = f"{self.owner} {self.core}"
        if re.search(r"\b(nr(?!x)|5g|ss[rs]|csi)", words):
            return "nr"
        return "lte" if re.search(r"\b(lte|4g)", words) else ""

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
    base, *notes = re.split(r"[()\[\]]", text[:200])
    words = re.findall(r"[^\W_]+|[°%]", base.lower())
    notes = [note.lower().strip().removeprefix("in ") for note in notes]
    if len(words) > 1 and words[-1] in _UNITS and "".join(words) not in _KNOWN:
        notes.append(words.pop())
    key = "".join(words[:-1] if len(words) > 1 and words[-1] == "in" else words)
    for suffix in ("dbm", "db", "meters", "m") if key not in _KNOWN else ():
        if key.removesuffix(suffix) in _KNOWN:  # As in rsrpDbm.
            key, notes = key.removesuffix(suffix), [*notes, suffix]
    qualifier = re.sub(r"\W", "", "".join(n for n in notes if n not in _UNITS))
    core, affix = key, ""
    if key not in _KNOWN:
        spaced = _INSIDE_WORDS.sub(lambda found: f" {found[0].lower()} ", base)
        words = [word.lower() for word in _WORD.findall(spaced)][:12]
        notes += [word for word in words if word in ("dbm", "db", "dbfs")]
        core, affix = _core([word for word in words if word not in (*notes, "in")]) or (key, "")
    unit = next((_UNITS[note] for note in notes if note in _UNITS), "dBm" if key == "dbm" else "")
    return Heading(text, key, unit, qualifier, core, affix)


def _core(words: list[str]) -> tuple[str, str] | None:
    """The longest run of words that is a known quantity, and the other words."""
    if any(map(_DERIVED.fullmatch, words)):
        return None
    runs = [(n, n + size) for size in (3, 2, 1) for n in range(len(words) - size + 1)]
    for cores in _CORES:
        for start, stop in runs:
            if (core := "".join(words[start:stop])) in cores:
                return core, " ".join(words[:start] + words[stop:])
    return None
