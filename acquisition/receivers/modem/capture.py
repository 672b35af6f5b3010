"""A modem's flight folder: its header, and its replies."""

from pathlib import Path

from radiosurvey.acquisition.capture.folder import (
    JOURNAL,
    Header,
    intact,
    read_journal,
    require_slots,
)
from radiosurvey.acquisition.receivers.modem.port import Identity, Poll, Reply


class ModemHeader(Header):
    """The header of a modem's flight, with the modem's identity and the time of slot 0."""

    started_host_ns: int
    modem: Identity

    @property
    def device(self) -> str:
        return self.modem.revision


def read_polls(folder: Path) -> list[Poll]:
    """Read a modem's journal, with one entry for every slot of the schedule."""
    polls = {}
    with intact(folder / JOURNAL):
        for record in read_journal(folder):
            if "slot" in record:
                replies = tuple(Reply(**reply) for reply in record["replies"])
                if not record["lost_to"] and len(replies) < 2:
                    raise ValueError(f"slot {record['slot']} lacks a reply")
                polls[int(record["slot"])] = Poll(replies, record["lost_to"])
    require_slots(folder / JOURNAL, polls.keys())
    return [polls.get(slot, Poll(lost_to="unrecorded")) for slot in range(max(polls) + 1)]
