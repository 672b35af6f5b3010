"""The vehicle's side of the MAVLink mission protocol."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

MISSION, FENCE, RALLY = 0, 1, 2
_MAX_ITEMS = 500
_POSITION_FRAMES = (0, 3, 5, 6)
_WITHOUT_POSITION = (mavlink.MAV_CMD_DO_CHANGE_SPEED, mavlink.MAV_CMD_NAV_RETURN_TO_LAUNCH)
# These wait for another program, so they run on the wall clock at any simulation speed.
_RETRY_WALL_S, _GIVE_UP_WALL_S = 0.25, 5.0


@dataclass
class _Upload:
    peer: tuple[int, int]
    kind: int
    count: int
    items: list[Any] = field(default_factory=list)
    asked_s: float = 0.0
    heard_s: float = field(default_factory=time.monotonic)


class MissionStore:
    """Stores well-formed missions, fences and rally points. `Navigator` judges feasibility."""

    def __init__(self, strict: bool) -> None:
        self._strict = strict  # From 1.18 on, an unused parameter must be 0 or NaN.
        self.items: dict[int, list[Any]] = {MISSION: [], FENCE: [], RALLY: []}
        self.current = 0
        self._upload: _Upload | None = None

    def answer(self, request: Any) -> Iterator[Any]:
        """Yield the replies to a MISSION_* message."""
        peer = request.get_srcSystem(), request.get_srcComponent()
        kind = getattr(request, "mission_type", MISSION)
        match request.get_type():
            case "MISSION_COUNT" if request.count > _MAX_ITEMS:
                yield mavlink.MAVLink_mission_ack_message(*peer, mavlink.MAV_MISSION_NO_SPACE, kind)
            case "MISSION_COUNT":
                self._upload = _Upload(peer, kind, request.count)
                yield self._continue(self._upload)
            case "MISSION_ITEM_INT" if self._upload and request.seq == len(self._upload.items):
                frames = (2,) if request.command in _WITHOUT_POSITION else _POSITION_FRAMES
                is_waypoint = request.command == mavlink.MAV_CMD_NAV_WAYPOINT
                if self._strict and is_waypoint and abs(request.param3) > 0:
                    yield self._end(self._upload, mavlink.MAV_MISSION_INVALID_PARAM3)
                elif request.frame in frames:
                    self._upload.items.append(request)
                    self._upload.heard_s = time.monotonic()
                    yield self._continue(self._upload)
                else:
                    yield self._end(self._upload, mavlink.MAV_MISSION_UNSUPPORTED_FRAME)
            case "MISSION_REQUEST_LIST":
                yield mavlink.MAVLink_mission_count_message(*peer, len(self.items[kind]), kind)
            case "MISSION_REQUEST_INT" if request.seq < len(self.items[kind]):
                fields = self.items[kind][request.seq].to_dict()
                del fields["mavpackettype"]
                fields.update(target_system=peer[0], target_component=peer[1])
                yield mavlink.MAVLink_mission_item_int_message(**fields)
            case "MISSION_CLEAR_ALL":
                self.items.update({key: [] for key in self.items if kind in (key, 255)})
                yield mavlink.MAVLink_mission_ack_message(*peer, mavlink.MAV_MISSION_ACCEPTED, kind)
            case "MISSION_SET_CURRENT" if request.seq < len(self.items[MISSION]):
                self.current = request.seq

    def retries(self) -> Iterator[Any]:
        """Ask again for an upload's overdue item, or give the upload up."""
        if upload := self._upload:
            if time.monotonic() - upload.heard_s > _GIVE_UP_WALL_S:
                yield self._end(upload, mavlink.MAV_MISSION_ERROR)
            elif time.monotonic() - upload.asked_s > _RETRY_WALL_S:
                yield self._continue(upload)

    def _continue(self, upload: _Upload) -> Any:
        if len(upload.items) < upload.count:
            upload.asked_s = time.monotonic()
            return mavlink.MAVLink_mission_request_int_message(
                *upload.peer, len(upload.items), upload.kind
            )
        before = [item.get_payload() for item in self.items[upload.kind]]
        self.items[upload.kind] = upload.items
        # PX4 keeps its place in a mission that has not changed.
        if upload.kind == MISSION and before != [item.get_payload() for item in upload.items]:
            self.current = next((item.seq for item in upload.items if item.current), 0)
        return self._end(upload, mavlink.MAV_MISSION_ACCEPTED)

    def _end(self, upload: _Upload, result: int) -> Any:
        self._upload = None
        return mavlink.MAVLink_mission_ack_message(*upload.peer, result, upload.kind)
