"""Checks a modem on the ground, and records its replies in flight."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from radiosurvey.acquisition.capture.recording import Recording, header_fields
from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.core.findings import Finding, finding, grade
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.core.watchdog import notify_alive
from radiosurvey.acquisition.platforms.base import PositionSource
from radiosurvey.acquisition.receivers.modem.capture import ModemHeader
from radiosurvey.acquisition.receivers.modem.port import ModemPort, Poll
from radiosurvey.acquisition.receivers.modem.replies import parse_neighbours, parse_serving
from radiosurvey.acquisition.receivers.modem.settings import ModemSettings
from radiosurvey.acquisition.survey.settings import Survey

_log = logging.getLogger(__name__)
_CHECK_POLLS = 6
_REOPEN_AFTER = 8  # Unanswered polls in a row.
_FROZEN_S = 6.0
_SHOWN_CELLS = 2


class ModemInstrument:
    """An open modem. It reports its own levels, so it needs no probe."""

    def __init__(self, hardware: Hardware, survey: Survey, _probe: object) -> None:
        self.hardware, self.survey, self.settings = hardware, survey, survey.part(ModemSettings)
        self.port = ModemPort(hardware, self.settings)

    def responds(self) -> bool:
        return self.port.responds()

    def close(self) -> None:
        self.port.close()

    def recording(self, vehicle: PositionSource, folder: Path) -> Recording:
        return _ModemRecording(self, vehicle, folder)

    def check(self) -> Iterator[Finding]:
        identity, polls = self.port.identity, [self.port.poll() for _ in range(_CHECK_POLLS)]
        whole = [poll for poll in polls if not poll.lost_to]
        takes_s = sorted((p.replies[-1].answered_ns - p.replies[-2].asked_ns) / 1e9 for p in whole)
        take_s = takes_s[len(whole) // 2] if whole else self.settings.timeout_s
        keeps_up = take_s * self.settings.readings_per_s < 1
        yield finding(
            "radio",
            grade(len(polls) - len(whole), 0, len(polls) // 3) if keeps_up else "fail",
            len(whole),
            f"{identity.model} {identity.revision}; {len(whole)} of {len(polls)} readings"
            + (f", {take_s:.2f} s each" if whole else ""),
            "The modem is too slow: lower modem.readings_per_s, raise modem.timeout_s, and stop "
            "other programs that use it.",
        )
        if not whole:
            return
        scale = identity.lte_sinr(self.settings)
        serving = parse_serving(whole[-1].texts[0], scale)
        heard = [cell for cell in serving.cells if "rsrp" in cell.levels]
        listed = {cell.name for poll in whole for cell in parse_neighbours(poll.texts[1], scale)}
        others = len(listed - {cell.name for cell in heard})
        yield finding(
            "cell",
            "pass" if heard else "fail",
            heard[0].levels["rsrp"] if heard else None,
            f"{heard[0].name} at {heard[0].levels['rsrp']:g} dBm ({serving.state}), "
            f"{others} neighbours"
            if heard
            else f"no LTE or NR cell: {serving.state or 'ERROR'} {serving.technology}".strip(),
            "Check the antennas and the SIM. If there is service only aloft, use --ignore cell.",
        )
        if scale is None:
            detail = f"the scale of LTE SINR is not known for the {identity.model}"
            yield Finding("sinr", "warn", None, detail, "Set modem.lte_sinr_scale, or go without.")


class _ModemRecording(Recording):
    """Polls on an even schedule. A slot that passes without a reading is counted as lost."""

    noun = "readings"

    def __init__(self, modem: ModemInstrument, vehicle: PositionSource, folder: Path) -> None:
        self._port, self._clock = modem.port, modem.hardware.clock
        self._period_ns = 1e9 / modem.settings.readings_per_s
        self._started_ns = self._changed_ns = self._clock.monotonic_ns()
        self._cells: dict[str, dict[str, float]] = {}  # The levels of each, in the last poll.
        self._served, self._slot, self._misses = False, 0, 0
        header = ModemHeader(
            **header_fields(modem.hardware, modem.survey, vehicle),
            started_host_ns=self._started_ns,
            modem=self._port.identity,
        )
        super().__init__(modem.hardware, vehicle, header, folder)

    def troubles(self) -> dict[str, bool]:
        cells, served = self._cells, self._served
        rsrp_dbm = {name: levels["rsrp"] for name, levels in cells.items() if "rsrp" in levels}
        strongest = sorted(rsrp_dbm, key=lambda name: -rsrp_dbm[name])[:_SHOWN_CELLS]
        self.levels = ", ".join(f"{n} {rsrp_dbm[n]:g} dBm" for n in strongest) or "no cell"
        unchanged_s = (self._clock.monotonic_ns() - self._changed_ns) / 1e9
        return {
            "no cell": not served and not self._misses,
            "modem frozen": served and self._vehicle.in_mission and unchanged_s > _FROZEN_S,
        }

    def _run(self) -> None:
        absent = False
        while self._wanted:
            self._clock.sleep(max(-self._overdue() * self._period_ns / 1e9, 0))
            if absent or self._misses % _REOPEN_AFTER == _REOPEN_AFTER - 1:
                was_absent, absent = absent, not self._port.reopen()
                if was_absent and not absent:
                    _log.warning("The modem is back.")
            poll = Poll(lost_to="radio_absent")
            try:
                poll = poll if absent else self._port.poll()
            except RadioError as error:
                _log.warning("%s", error)
                absent = True
            self._store(poll)
            while self._overdue() > 1:
                self._store(Poll(lost_to=poll.lost_to or "late"))
            notify_alive()

    def _overdue(self) -> float:
        """By how many periods the next slot has passed."""
        return (self._clock.monotonic_ns() - self._started_ns) / self._period_ns - self._slot

    def _store(self, poll: Poll) -> None:
        self._writer.add_record({"slot": self._slot, **asdict(poll)})
        self._slot += 1
        self._misses = self._misses + 1 if poll.lost_to else 0
        serving = parse_serving(poll.texts[0], None).cells
        cells = {c.name: c.levels for c in (*parse_neighbours(poll.texts[1], None), *serving)}
        if cells != self._cells:  # An unsolicited line is no change.
            self._changed_ns = self._clock.monotonic_ns()
        self._cells, self._served = cells, bool(serving)
        self._count(stored=not poll.lost_to)
