"""Measures the cells whose symbols arrive together, each without the others' reference signals.

Ports 0 and 1 of cells with the same PCI mod 3 share resource elements. Each is fitted in turn to
what the others leave, until the fits have settled.
"""

import math
from dataclasses import replace

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air import subframes
from radiosurvey.processing.measures.lte.air.cell import Cell, Reading
from radiosurvey.processing.measures.lte.air.channel import Channel
from radiosurvey.processing.measures.lte.air.conditioning import Block
from radiosurvey.processing.measures.lte.air.grid import Grid, reference_grid
from radiosurvey.processing.measures.lte.air.levels import read_levels
from radiosurvey.processing.measures.lte.air.numerics import TINY
from radiosurvey.processing.measures.lte.air.paths import (
    find_paths,
    slot_coherence,
    turns,
    unjammed,
)
from radiosurvey.processing.measures.lte.air.sequences import (
    SLOTS,
    reference_signals,
    reference_symbols,
)

HEARD = 20.0  # The evidence that a known cell needs
_SECOND_CHANCE = 7.0  # The evidence that noise gains from a second port
_TOGETHER = 3.0  # Cells within so many samples share one FFT.
_COLLIDING = 14.0  # And within so many, if their reference signals collide.
_SAME_CARRIER_HZ = 1000.0
_RETIME, _RETUNE_HZ = 2.0, 150.0  # Errors that would leak between subcarriers at about -30 dB
_FAINT = 40.0  # Below this on port 0, port 1 is asked too.
_SETTLED, _STEADY, _MAX_PASSES = 0.004, 0.15, 6


class Port:
    """One antenna port of a cell, on a grid."""

    def __init__(self, grid: Grid, cell: Cell, number: int) -> None:
        self.cell, self.number = cell, number
        self.shift = (cell.pci + 3 * number) % 6
        later, self.delay = cell.slots_after(grid.cell)
        self.doppler_hz = cell.offset_hz - grid.cell.offset_hz
        self.slots = grid.slots - later
        signals = reference_signals(cell.pci, cell.extended, reference_symbols(cell.extended))
        self.sent = signals.take(self.slots % SLOTS, axis=1)
        self.presence = cell.presence
        self.fitted: Array | None = None  # Its part of the received values
        self.carrier: Array  # What a single path at its centre would give
        self.rows: Array  # The symbols that hold its reference signals
        self.usable: tuple[Array, Array]  # Those and the subcarriers that are not jammed
        self.coherence: Array
        self.channel: Channel


class Group:
    """The cells that share a grid, measured in one block. The first gives the timing."""

    def __init__(self, block: Block, cells: list[Cell]) -> None:
        self._start(block, cells)
        lead = self.ports[cells[0].pci, 0]
        if not _is_faint(lead.channel) and (
            abs(lead.delay) > _RETIME or abs(lead.doppler_hz) > _RETUNE_HZ
        ):
            self._start(block, [_moved(cell, lead.delay, lead.doppler_hz) for cell in cells])
        self._fit_combs({cell.pci % 6 for cell in cells})
        # Port 0 can be in a deep fade while port 1 is not. Then port 1 shows where the cell is.
        faint = [cell for cell in cells if _is_faint(self.ports[cell.pci, 0].channel)]
        self._fit_combs({(cell.pci + 3) % 6 for cell in faint})
        for cell in faint:
            if self._guide(self.ports[cell.pci, 0]):
                self._fit(self.ports[cell.pci, 0], afresh=True)
        self.readings: dict[int, Reading] = {}
        self.cells = [self._read(block, cell) for cell in self._given]

    def cancel_all(self) -> dict[int, Array]:
        """Fit the remaining ports, and return what is left on the combs of each shift."""
        self._fit_combs(set(range(6)))
        return {shift: self._left(shift) for shift in range(6)}

    def clearest_port(self, pci: int) -> Port:
        """Return whichever of a cell's fitted ports has the most evidence."""
        return self._guide(self.ports[pci, 0]) or self.ports[pci, 0]

    def _fit_combs(self, shifts: set[int]) -> None:
        shifts = shifts - self._settled
        for cell in self._given:
            for number in (0, 1):
                if (cell.pci, number) not in self.ports and (cell.pci + 3 * number) % 6 in shifts:
                    self._add(cell, number)
        for shift in shifts:
            self._settle(shift)
        self._settled |= shifts

    def _guide(self, port: Port) -> Port | None:
        """The cell's other port, if that is clear and the clearer."""
        other = self.ports.get((port.cell.pci, 1 - port.number))
        if other is None or (port.fitted is not None and port.channel.clear):
            return None
        own = 0.0 if port.fitted is None else port.channel.evidence
        return other if other.channel.clear or other.channel.evidence > max(own, HEARD) else None

    def _start(self, block: Block, cells: list[Cell]) -> None:
        self._given = cells
        self.grid = reference_grid(block, cells[0])
        self.ports: dict[tuple[int, int], Port] = {}
        self._rest: dict[int, Array] = {}
        self._settled: set[int] = set()
        self._add(cells[0], 0)

    def _left(self, shift: int) -> Array:
        if shift not in self._rest:
            self._rest[shift] = self.grid.combs(shift)
        return self._rest[shift]

    def _add(self, cell: Cell, number: int) -> None:
        port = self.ports[cell.pci, number] = Port(self.grid, cell, number)
        self._fit(port, afresh=True)

    def _settle(self, shift: int) -> None:
        ports = [port for port in self.ports.values() if port.shift == shift]
        if len(ports) < 2:
            return
        for passes in range(2, _MAX_PASSES + 1):
            before = [port.channel.power for port in ports]
            for port in ports:
                self._fit(port, afresh=passes == 2 and not port.channel.clear)
            # Each fit takes about its share of the dimensions from what is left of the others.
            share = sum(port.channel.dimensions / port.channel.count for port in ports)
            steady = all(
                abs(port.channel.power - power) <= _STEADY * power or not port.channel.clear
                for port, power in zip(ports, before, strict=True)
            )
            if steady and share**passes < _SETTLED:
                return

    def _fit(self, port: Port, afresh: bool) -> None:
        received = self._left(port.shift)
        if port.fitted is not None:
            received += port.fitted
        taken = sum(
            other.channel.dimensions
            for other in self.ports.values()
            if other.shift == port.shift and other is not port and other.fitted is not None
        )
        guide = self._guide(port) if afresh else None
        if afresh and not guide:
            self._find(port, received, taken)
        else:
            if guide:
                port.delay, port.doppler_hz, port.rows = guide.delay, guide.doppler_hz, guide.rows
                port.presence, port.coherence = guide.presence, guide.coherence
                port.carrier = port.sent * self._turns(port)
            responses = received * port.carrier.conj()
            if afresh or port.channel.count < 12 * np.count_nonzero(port.rows):
                port.usable = unjammed(responses, port.rows)
            scatter = 0.0 if afresh else port.channel.scatter
            port.channel = Channel(responses, port.shift, *port.usable, taken, scatter)
        port.fitted = port.channel.values * port.carrier
        received -= port.fitted

    def _turns(self, port: Port) -> Array:
        return turns(port.shift, self.grid.times_s, port.delay, port.doppler_hz)

    def _find(self, port: Port, received: Array, taken: float) -> None:
        """Fit a port, after finding the centre of its paths and the subframes that it is in."""
        cell, in_frame = port.cell, port.slots % SLOTS
        port.delay = cell.slots_after(self.grid.cell)[1]
        port.doppler_hz = cell.offset_hz - self.grid.cell.offset_hz
        port.carrier = port.sent if cell is self.grid.cell else port.sent * self._turns(port)
        expected = received * port.carrier.conj()
        searched = subframes.pattern_to_search(cell.tdd, cell.presence)[:, in_frame]
        usable = rows, columns = unjammed(expected, searched)
        paths = find_paths(
            expected * (rows[:, :, None] & columns[:, None, :]), port.shift, self.grid.times_s
        )
        moved = turns(port.shift, self.grid.times_s, paths.delay, paths.doppler_hz)
        responses = expected * moved.conj()
        port.coherence, power = slot_coherence(responses * columns[:, None, :])
        port.presence, port.rows = subframes.learn(
            cell.presence, cell.tdd, port.slots, paths.amplitudes, port.coherence, power
        )
        port.usable = usable if (port.rows == searched).all() else unjammed(responses, port.rows)
        port.channel = Channel(responses, port.shift, *port.usable, taken)
        if port.channel.clear or port.channel.evidence >= HEARD:
            port.delay += paths.delay
            port.doppler_hz += paths.doppler_hz
            port.carrier = port.carrier * moved
            return
        # Noise chose that centre and those subframes. A limit needs the expected ones.
        rows = subframes.likely_pattern(cell.tdd, cell.presence)[:, in_frame]
        port.presence = cell.presence
        if paths.delay or paths.doppler_hz or (rows != port.rows).any():
            port.rows, port.usable = rows, unjammed(expected, rows)
            port.channel = Channel(expected, port.shift, *port.usable, taken)

    def _read(self, block: Block, cell: Cell) -> Cell:
        """Store a cell's reading, and return its new state."""
        port, clearest = self.ports[cell.pci, 0], self.clearest_port(cell.pci)
        evidence = port.channel.evidence
        if evidence < _FAINT and (second := self.ports.get((cell.pci, 1))):
            both = evidence + second.channel.evidence - _SECOND_CHANCE
            evidence = max(evidence, second.channel.evidence, both)
        if evidence < HEARD or clearest.channel.opposed:
            evidence = 0.0
        assert port.fitted is not None
        unexplained = self.grid.combs(port.shift) - port.fitted
        reading = read_levels(
            block,
            self.grid,
            port.channel,
            evidence,
            unexplained,
            port.rows,
            port.usable,
            port.delay,
        )
        if not evidence:
            self.readings[cell.pci] = reading
            return replace(cell, power=min(cell.power, port.channel.limit), missed=cell.missed + 1)
        offset_hz = self.grid.cell.offset_hz + clearest.doppler_hz
        self.readings[cell.pci] = replace(reading, offset_hz=offset_hz + block.centre_hz)
        power = max(clearest.channel.power, TINY)
        return replace(
            cell,
            start=cell.start + clearest.delay - cell.slots_after(self.grid.cell)[1],
            offset_hz=offset_hz,
            clock=self.grid.cell.clock,
            presence=clearest.presence,
            power=power,
            sinr=power / clearest.channel.noise,
            missed=0,
        )


def grouped(cells: list[Cell]) -> list[list[Cell]]:
    """Sort cells into those that can share a grid, each led by its strongest."""
    groups: list[list[Cell]] = []
    for cell in sorted(cells, key=lambda cell: -cell.power):
        near = [(_distance(cell, group), n) for n, group in enumerate(groups)]
        distance, best = min(near, default=(math.inf, 0))
        if distance < math.inf:
            groups[best].append(cell)
        else:
            groups.append([cell])
    return groups


def _distance(cell: Cell, group: list[Cell]) -> float:
    """Infinite if the cell cannot join, and least for a group in which it collides."""
    lead = group[0]
    if cell.extended != lead.extended or abs(cell.offset_hz - lead.offset_hz) > _SAME_CARRIER_HZ:
        return math.inf
    apart = abs(cell.slots_after(lead)[1])
    if apart <= _COLLIDING and any((cell.pci - other.pci) % 3 == 0 for other in group):
        return apart - _COLLIDING
    return apart if apart <= _TOGETHER else math.inf


def _is_faint(channel: Channel) -> bool:
    return not channel.clear and channel.evidence < _FAINT


def _moved(cell: Cell, delay: float, doppler_hz: float) -> Cell:
    return replace(cell, start=cell.start + delay, offset_hz=cell.offset_hz + doppler_hz)
