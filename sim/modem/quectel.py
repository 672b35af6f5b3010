"""A Quectel RM510Q-GL at the far end of a pseudo-terminal."""

import json
import math
import os
import select
import time
import tty
from collections import deque
from contextlib import suppress

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.sim.bench import MODEM_PORT, TRUTH, Bench
from radiosurvey.sim.radios.usrp import SERIAL
from radiosurvey.sim.world.cells import DETECTION_DBM, STATIONS, Network
from radiosurvey.sim.world.site import site_of

_NOISE_DB = 0.6
_HYSTERESIS_DB = 2.0
_REPLY_S, _SLOW_REPLY_S = (0.03, 0.25), (0.5, 2.5)
_PATIENCE_WALL_S = 0.3
_LTE = [n for n, station in enumerate(STATIONS) if station.technology == "lte"]
_NR = len(STATIONS) - 1
_ANCHOR_CHANNEL = 1300  # Its cells add the NR cell.
_BANDS = {6300: 20, 1300: 3, 3350: 7}
_UNSOLICITED = ('+QIND: "csq",21,99', '+CEREG: 1,"0A1B","01A2D107",7', "RING", '+CMTI: "ME",3')
_MISSING = ("-", '"-"', "-32768")


class SimulatedModem:
    """Answers AT commands in order, with levels measured `modem_lag_s` earlier."""

    def __init__(self, bench: Bench) -> None:
        survey = bench.setup.survey
        self._bench, self._network = bench, Network(survey, bench.setup.seed)
        self._field = site_of(survey).field
        self._rng = np.random.default_rng([bench.setup.seed, 4])
        self._ends: tuple[int, ...] = ()  # Ours, and the one that the recorder opens.
        self._typed, self._serving = b"", _LTE[0]
        self._asked: deque[tuple[float, float, str]] = deque()  # Begun, due, command
        self._output: deque[tuple[float, str]] = deque()
        self._last: dict[str, list[str]] = {}
        self._polled_s, self._expected_s, self._waits_since_wall_s = 0.0, math.inf, 0.0
        self.step()

    def close(self) -> None:
        (self._bench.folder / MODEM_PORT).unlink(missing_ok=True)
        for end in self._ends:
            os.close(end)
        self._ends, self._typed = (), b""
        self._asked.clear()
        self._output.clear()

    def step(self) -> None:
        bench, now_s = self._bench, self._bench.time_s
        if bench.faulty("radio_unplug"):
            self.close()
            return
        if not self._ends:
            self.close()
            self._ends = os.openpty()
            tty.setraw(self._ends[1])
            os.set_blocking(self._ends[0], False)
            (bench.folder / MODEM_PORT).symlink_to(os.ttyname(self._ends[1]))
        self._listen()
        if self._asked and self._asked[0][1] <= now_s:
            self._answer(*self._asked.popleft())
        while self._output and self._output[0][0] <= now_s:
            with suppress(BlockingIOError):  # Nobody reads.
                os.write(self._ends[0], self._output.popleft()[1].encode())

    def holds_time(self) -> bool:
        """Above real time, wait a moment for a recorder that a busy computer has made late."""
        if self._bench.setup.speed <= 1 or self._bench.time_s < self._expected_s or not self._ends:
            self._waits_since_wall_s = time.monotonic()
            return False
        self._listen()
        if time.monotonic() - self._waits_since_wall_s > _PATIENCE_WALL_S:
            self._expected_s = math.inf
        return True

    def _listen(self) -> None:
        bench, now_s = self._bench, self._bench.time_s
        if not select.select(self._ends[:1], [], [], 0)[0]:
            return
        *commands, self._typed = (self._typed + os.read(self._ends[0], 4096)).split(b"\r")
        self._expected_s = math.inf
        for command in () if bench.faulty("modem_hang") else commands:
            begun_s = max(now_s, self._asked[-1][1] if self._asked else 0)
            slow = bench.faulty("modem_slow") and b"QENG" in command
            due_s = begun_s + self._rng.uniform(*_SLOW_REPLY_S if slow else _REPLY_S)
            self._asked.append((begun_s, due_s, command.decode("latin-1")))
            self._output.append((now_s, command.decode("latin-1") + "\r"))  # The echo.

    def _answer(self, begun_s: float, due_s: float, command: str) -> None:
        bench, rng, ending = self._bench, self._rng, "OK"
        query = command.strip().upper().removeprefix("AT+QENG=").strip('"')
        measured_s = (begun_s + due_s) / 2 - bench.setup.modem_lag_s
        if query in ("SERVINGCELL", "NEIGHBOURCELL"):
            if not (bench.faulty("modem_freeze") and query in self._last):
                self._last[query] = self._measure(query, measured_s)
            lines = list(self._last[query])
            self._polled_s = begun_s if query == "SERVINGCELL" else self._polled_s
            pause_s = 0 if query == "SERVINGCELL" else 1 / bench.setup.survey.receiver.slots_per_s
            self._expected_s = max(due_s, self._polled_s + pause_s) + 0.04
        elif query == "ATI":
            lines = ["Quectel", "RM510Q-GL", f"Revision: {SERIAL}"]
        else:
            lines, ending = [], "OK" if query == "AT" else "ERROR"
        for _ in range(3 if bench.faulty("modem_chatter") else rng.random() < 0.02):
            lines.insert(rng.integers(len(lines) + 1), f"\r\n{rng.choice(_UNSOLICITED)}\r\n")
        text = "".join(f"\r\n{line}" for line in lines) + "\r\n"
        cut = rng.integers(len(text))
        if bench.faulty("modem_partial") and query != "ATI":  # With or without its ending.
            text = text[:cut] + f"\r\n{ending}\r\n" * int(rng.random() < 0.7)
        else:
            text += f"\r\n{ending}\r\n"
        self._output += [(due_s, text[:cut]), (due_s + 0.005, text[cut:])]

    def _measure(self, query: str, time_s: float) -> list[str]:
        bench = self._bench
        position = bench.track(np.array([time_s]))[0]
        with (bench.folder / TRUTH).open("a") as file:
            row = {"simulated_s": time_s, **self._field.place(position[0]), "query": query.lower()}
            file.write(json.dumps(row) + "\n")
        if bench.faulty("modem_search"):
            return ['+QENG: "servingcell","SEARCH"'] if query == "SERVINGCELL" else []
        levels = {
            metric: true_db[0] + self._rng.normal(0, _NOISE_DB, len(STATIONS))
            for metric, true_db in self._network.levels(position).items()
        }
        return self._servingcell(levels) if query == "SERVINGCELL" else self._neighbours(levels)

    def _servingcell(self, levels: dict[str, Array]) -> list[str]:
        best = int(np.argmax(levels["rsrp"][_LTE]))
        if levels["rsrp"][best] > levels["rsrp"][self._serving] + _HYSTERESIS_DB:
            self._serving = best
        n, cell, nr = self._serving, STATIONS[self._serving], STATIONS[_NR]
        lte = (
            f'"LTE","FDD",001,01,{0x1A2D100 + n:X},{cell.pci},{cell.channel},'
            f"{_BANDS[cell.channel]},3,3,A1B,{self._values(levels, n, 'rsrp rsrq rssi sinr')},9,-,-"
        )
        if cell.channel != _ANCHOR_CHANNEL:
            return [f'+QENG: "servingcell","NOCONN",{lte}']
        values = self._values(levels, _NR, "rsrp sinr rsrq")
        return [
            '+QENG: "servingcell","NOCONN"',
            f"+QENG:{lte}",
            f'+QENG:"NR5G-NSA",001,01,{nr.pci},{values},{nr.channel},78,12,1',
        ]

    def _neighbours(self, levels: dict[str, Array]) -> list[str]:
        """Like the real one, it repeats the serving cell, and lists a channel with none."""
        lines = []
        for n in (n for n in _LTE if levels["rsrp"][n] > DETECTION_DBM):
            cell = STATIONS[n]
            intra = cell.channel == STATIONS[self._serving].channel
            values = self._values(levels, n, "rsrq rsrp rssi sinr" if intra else "rsrq rsrp rssi")
            kind, rest = ("intra", "37,7,16,6,44") if intra else ("inter", "-,-,-,-,-")
            lines.append(
                f'+QENG: "neighbourcell {kind}","LTE",{cell.channel},{cell.pci},{values},{rest}'
            )
        return [*lines, '+QENG: "neighbourcell inter","LTE",100,-,-,-,-,-,-,0,10,7']

    def _values(self, levels: dict[str, Array], n: int, metrics: str) -> str:
        share = 0.5 if self._bench.faulty("modem_missing") else 0.01
        fields = []
        for metric in metrics.split():
            level = levels[metric][n]
            number = round((level + 20) / 2 if metric == "sinr" and n != _NR else level)
            fields.append(self._rng.choice(_MISSING) if self._rng.random() < share else str(number))
        return ",".join(fields)
