"""Reads cell measurements out of a Quectel modem's replies to AT+QENG."""

import math
import re
from typing import NamedTuple

SERVING, NEIGHBOURS = 'AT+QENG="servingcell"', 'AT+QENG="neighbourcell"'


class Metric(NamedTuple):
    """A cellular quantity: its unit, its open range of valid levels, and its "no value" mark."""

    unit: str
    above: float
    below: float
    placeholder: float = math.nan

    def accepts(self, level: float) -> bool:
        """Whether a reported level is a real reading."""
        return self.above < level < self.below and level != self.placeholder


# Wider than 3GPP's reporting ranges. What lies outside stands for "no value".
METRICS = {
    "rsrp": Metric("dBm", -157, -20, placeholder=-140),
    "rsrq": Metric("dB", -44, 0),
    "rssi": Metric("dBm", -160, 0),
    "sinr": Metric("dB", -30, 90),
}

# The place of each value after the technology's name, and how many fields a whole line has.
_LTE = {"pci": 4, "channel": 5, "rsrp": 10, "rsrq": 11, "rssi": 12, "sinr": 13}, range(15, 20)
_NEIGHBOUR = {"channel": 0, "pci": 1, "rsrq": 2, "rsrp": 3, "rssi": 4, "sinr": 5}, range(6, 16)
_LAYOUTS = {
    "LTE": _LTE,
    "NR5G-NSA": ({"pci": 2, "rsrp": 3, "sinr": 4, "rsrq": 5, "channel": 6}, range(6, 13)),
    "NR5G-SA": ({"pci": 4, "channel": 6, "rsrp": 9, "rsrq": 10, "sinr": 11}, range(12, 17)),
}
_FIELD = re.compile(r'"[\w -]*"|-?\w*', re.ASCII)
_MAX_PCI, _MAX_CHANNEL = 1007, 3_279_165


class Cell(NamedTuple):
    """One cell in a reply, with its levels in dB or dBm."""

    name: str  # Such as lte-6300-188: technology, channel and PCI, since a PCI alone is reused.
    levels: dict[str, float]  # By metric. One without a value is absent.


class Serving(NamedTuple):
    """A parsed reply about the serving cell."""

    state: str  # SEARCH, LIMSRV, NOCONN or CONNECT; empty if the reply names none.
    cells: list[Cell]  # In EN-DC, the LTE anchor comes before the NR cell.
    technology: str = ""


def parse_serving(reply: str, lte_sinr: tuple[float, float] | None) -> Serving:
    """Parse the reply to AT+QENG="servingcell".

    `lte_sinr` is the slope and offset that give dB. Without them LTE has no SINR.
    """
    state, first, cells = "", "", []
    for fields in _lines(reply):
        if fields[0] == "servingcell" and len(fields) > 1:
            state, fields = fields[1], fields[2:]
        if state and state != "SEARCH" and fields:
            first = first or fields[0]
            if fields[0] in _LAYOUTS:
                cells += _cell(fields[0], fields[1:], *_LAYOUTS[fields[0]], lte_sinr)
    return Serving(state, cells, first)


def parse_neighbours(reply: str, lte_sinr: tuple[float, float] | None) -> list[Cell]:
    """Parse the LTE cells in the reply to AT+QENG="neighbourcell". It may list the serving one."""
    return [
        cell
        for fields in _lines(reply)
        if fields[0].startswith("neighbourcell") and fields[1:2] == ["LTE"]
        for cell in _cell("LTE", fields[2:], *_NEIGHBOUR, lte_sinr)
    ]


def _lines(reply: str) -> list[list[str]]:
    """The fields of each +QENG line that is ended and is not garbled."""
    ended = re.findall(r"(?<![^\r\n])\+QENG:([^\r\n]*)(?=[\r\n])", reply)
    split = ([field.strip() for field in line.split(",")] for line in ended)
    return [[f.strip('"') for f in line] for line in split if all(map(_FIELD.fullmatch, line))]


def _cell(
    technology: str,
    fields: list[str],
    places: dict[str, int],
    counts: range,
    lte_sinr: tuple[float, float] | None,
) -> list[Cell]:
    """None or one. A line's last field may have lost digits, so it is never read."""
    if len(fields) not in counts:
        return []
    values = {
        key: float(fields[place])
        for key, place in places.items()
        if place < len(fields) - 1 and re.fullmatch(r"-?\d{1,10}", fields[place])
    }
    pci, channel = values.pop("pci", -1), values.pop("channel", -1)
    is_lte, has_channel = technology == "LTE", 0 <= channel <= _MAX_CHANNEL
    if is_lte and "sinr" in values:
        values["sinr"] = lte_sinr[0] * values["sinr"] + lte_sinr[1] if lte_sinr else math.nan
    levels = {key: level for key, level in values.items() if METRICS[key].accepts(level)}
    # An idle NR leg is reported as zeros, and old firmware leaves out its channel.
    if not 0 <= pci <= _MAX_PCI or not (has_channel if is_lte else "rsrp" in levels):
        return []
    where = f"{channel:.0f}" if has_channel else "unknown"
    return [Cell(f"{'lte' if is_lte else 'nr'}-{where}-{pci:.0f}", levels)]
