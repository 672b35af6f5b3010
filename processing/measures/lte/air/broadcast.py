"""Reads the number of ports and the bandwidth from the MIB (3GPP TS 36.211, 6.6)."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air import coding
from radiosurvey.processing.measures.lte.air.channel import Channel
from radiosurvey.processing.measures.lte.air.conditioning import Block
from radiosurvey.processing.measures.lte.air.grid import demodulate
from radiosurvey.processing.measures.lte.air.group import Group, Port
from radiosurvey.processing.measures.lte.air.numerics import TINY, phasors
from radiosurvey.processing.measures.lte.air.paths import turns
from radiosurvey.processing.measures.lte.air.sequences import (
    BODY,
    RATE_HZ,
    SLOTS,
    SUBCARRIERS,
    body_starts,
    comb_subcarriers,
    gold_signs,
    reference_signals,
)

_RESOURCE_BLOCKS = (6, 15, 25, 50, 75, 100)
# The check sum alone would pass one in 3,000 attempts on noise, whose best code word
# correlates with it by about 0.6.
_LEAST_CORRELATION = 0.68
_ECHO_SPAN = 16  # In samples: the delays that interpolation across subcarriers allows for


@dataclass(frozen=True)
class Mib:
    """What a cell broadcasts about itself."""

    ports: int
    resource_blocks: int


def read_mibs(block: Block, group: Group, wanted: set[int]) -> dict[int, Mib]:
    """Decode the MIBs of a group's cells, by PCI, until those `wanted` have been tried.

    Cells with the same timing broadcast on the same elements, so each is cancelled once decoded.
    """
    heard = [cell for cell in group.cells if group.readings[cell.pci].heard]
    heard.sort(key=lambda cell: -cell.power)
    while heard and heard[-1].pci not in wanted:
        heard.pop()
    if not heard:
        return {}
    group.cancel_all()
    values = demodulate(block, group.grid.cell, group.grid.slots, (0, 1, 2, 3))[0]
    mibs = {}
    for cell in heard:
        port = group.ports[cell.pci, 0]
        slots = np.flatnonzero(port.slots[1:] % SLOTS == 1) + 1
        if not len(slots):
            continue
        channels, upper_ports = _channels(group, port, values[1], slots)
        symbol, subcarrier = _elements(cell.pci % 3, cell.extended)
        place = symbol, slots[:, None], subcarrier  # It selects (frames, elements).
        channels = channels[:, symbol, :, subcarrier].transpose(1, 2, 0)
        scrambling = gold_signs(np.array(cell.pci), 0, 8 * len(symbol)).reshape(4, -1)
        if (decoded := _decode(values[place], channels, scrambling)) is None:
            continue
        message, ports, first_frame = decoded
        mibs[cell.pci] = Mib(ports, _RESOURCE_BLOCKS[message >> 21])
        copy = _received(message, ports, first_frame, channels, scrambling)
        values[place] -= copy * (np.vdot(copy, values[place]) / (np.vdot(copy, copy) + TINY))
        if ports == 4:
            values[1] -= upper_ports
    return mibs


@cache
def _elements(sector: int, extended: bool) -> tuple[Array, ...]:
    """The symbols and subcarriers of the broadcast channel, which avoids those of four ports."""
    free = np.ones((4, 72), bool)
    free[[0, 1, 3] if extended else [0, 1], sector::3] = False
    return np.nonzero(free)


def _channels(group: Group, first: Port, second_symbol: Array, slots: Array) -> tuple[Array, Array]:
    """The channel of four ports in some slots, (4 ports, 4 symbols, slots, 72).

    Also returns what ports 2 and 3 add to each slot's second symbol, (all slots, 72).
    """
    cell, starts = first.cell, body_starts(first.cell.extended)
    times_s = group.grid.times_s[0] + (starts[:4, None] - starts[0]) / RATE_HZ
    sent = reference_signals(cell.pci, cell.extended, (1,))[0, first.slots % SLOTS]
    odd = first.slots % 2 == 1
    rows = np.array([~odd, odd]) & first.rows[1]
    channels, upper_ports = [], np.zeros_like(second_symbol)
    for number in range(4):
        shift = (cell.pci + 3 * number) % 6
        delay, doppler_hz = first.delay, first.doppler_hz
        if number < 2:
            port = group.ports[cell.pci, number]
            combs, delay, doppler_hz = port.channel.values[:, slots], port.delay, port.doppler_hz
        else:  # Ports 2 and 3 use one comb in even slots and the other in odd ones.
            columns = slice(shift, None, 6), slice((shift + 3) % 6, None, 6)
            carrier = sent * turns(shift, times_s[[1, 1]], delay, doppler_hz)
            responses = np.array([second_symbol[:, comb] for comb in columns]) * carrier.conj()
            fit = Channel(responses, shift, rows, np.ones((2, 12), bool)).values
            for comb, part in zip(columns, fit * carrier, strict=True):
                upper_ports[:, comb] += part
            combs = np.array([fit[0, slots - 1], fit[1, slots]])
        across = np.hstack(tuple(combs)) @ _interpolator(shift)
        across *= phasors(-delay / BODY * SUBCARRIERS)
        channels.append(phasors(doppler_hz * times_s[:, slots, None]) * across)
    return np.array(channels), upper_ports


@cache
def _interpolator(shift: int) -> Array:
    known = comb_subcarriers(shift).ravel()
    alike = np.sinc(np.subtract.outer(known, np.r_[known, SUBCARRIERS]) * _ECHO_SPAN / BODY)
    return np.linalg.solve(alike[:, :24] + 0.02 * np.eye(24), alike[:, 24:])


def _diversity_pair(channels: Array, ports: int) -> tuple[Array, Array]:
    """The channels of the two ports that send each element, in Alamouti's code."""
    if ports == 1:
        return channels[0], np.zeros_like(channels[0])
    if ports == 2:
        return channels[0], channels[1]
    later = np.arange(channels.shape[2]) % 4 >= 2
    return np.where(later, channels[1], channels[0]), np.where(later, channels[3], channels[2])


def _swapped(symbols: Array) -> Array:
    """What the second port sends while the first sends `symbols`."""
    swapped = np.empty_like(symbols)
    swapped[:, 0::2], swapped[:, 1::2] = -symbols[:, 1::2].conj(), symbols[:, 0::2].conj()
    return swapped


def _decode(received: Array, channels: Array, scrambling: Array) -> tuple[int, int, int] | None:
    """The MIB of the first frame, the ports, and that frame's place among the MIB's four."""
    frames = np.arange(len(received))
    order = coding.sent_order(scrambling.size).reshape(4, -1)
    trials, words = [], []
    for ports in (1, 2, 4):
        first, second = _diversity_pair(channels, ports)
        symbols = received * first.conj() - _swapped(received * second.conj())
        soft = np.stack([symbols.real, symbols.imag], axis=2).reshape(len(frames), -1)
        for first_frame in range(4):
            period, quarter = np.divmod(first_frame + frames, 4)
            for n in range(period[-1] + 1):
                mine = quarter[period == n]
                bits = soft[period == n] * scrambling[mine]
                words.append(np.bincount(order[mine].ravel(), bits.ravel(), 3 * coding.BITS))
                trials.append((ports, first_frame, n))
    passed = []
    decoded = coding.decode(np.array(words))
    for (ports, first_frame, n), word, bits in zip(trials, words, decoded, strict=True):
        message = int(bits[:24] @ (1 << np.arange(23, -1, -1)))
        checked = (coding.with_check_sum(message, ports) == bits).all()
        if checked and message >> 21 < len(_RESOURCE_BLOCKS):
            correlation = word @ coding.encode(bits) / np.sqrt(len(word) * (word @ word) + TINY**2)
            if correlation > _LEAST_CORRELATION:
                passed.append((correlation, (_later(message, -n), ports, first_frame)))
    return max(passed)[1] if passed else None


def _later(message: int, periods: int) -> int:
    """The MIB so many times 40 ms later. Bits 10 to 17 count them."""
    return message & ~(255 << 10) | ((message >> 10) + periods) % 256 << 10


def _received(
    message: int, ports: int, first_frame: int, channels: Array, scrambling: Array
) -> Array:
    """What a MIB adds to the received elements, but for a common factor."""
    order = coding.sent_order(scrambling.size).reshape(4, -1)
    signs = []
    for frame in range(first_frame, first_frame + channels.shape[1]):
        word = coding.encode(coding.with_check_sum(_later(message, frame // 4), ports))
        signs.append(word[order[frame % 4]] * scrambling[frame % 4])
    symbols = np.array(signs, float).view(complex)
    first, second = _diversity_pair(channels, ports)
    copy: Array = first * symbols + second * _swapped(symbols)
    return copy
