"""A PX4 multicopter: MAVLink messages in, MAVLink messages out."""

import math
import random
import struct
from collections.abc import Iterator
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from radiosurvey.acquisition.platforms.px4.parameters import wanted_parameters
from radiosurvey.acquisition.routes.kinds import planned_route
from radiosurvey.acquisition.routes.plan import takeoff_xy
from radiosurvey.sim.bench import STEP_S, Setup
from radiosurvey.sim.vehicles import parameters, quirks
from radiosurvey.sim.vehicles.airframe import Airframe
from radiosurvey.sim.vehicles.mission_store import MISSION, MissionStore
from radiosurvey.sim.vehicles.navigator import Mode, Navigator
from radiosurvey.sim.vehicles.quirks import Event
from radiosurvey.sim.vehicles.streams import Streams
from radiosurvey.sim.world.earth import Field

_BOOTED_S = 57.0
_REACHED_REPEATS = 3
_ONBOARD_BYTES_PER_S = 22_000
_NORMAL_HZ = {mavlink.MAVLINK_MSG_ID_ODOMETRY: 0, mavlink.MAVLINK_MSG_ID_TIMESYNC: 0}
_REQUESTS = (
    mavlink.MAV_CMD_REQUEST_MESSAGE,
    mavlink.MAV_CMD_SET_MESSAGE_INTERVAL,
    mavlink.MAV_CMD_RUN_PREARM_CHECKS,
)
_RANDOM_TARGET = (160, 18)  # As in a recorded flight. Before 1.17 it is never initialised.
_BANNER_SEVERITY = 3


class Px4:
    """The simulated autopilot: its airframe, navigator, parameters and telemetry."""

    def __init__(self, setup: Setup) -> None:
        area, rng = setup.survey.area, random.Random(setup.seed)
        field = Field(area.latitude_deg, area.longitude_deg)
        east, north = field.east_north(
            *area.frame.to_wgs84(takeoff_xy(setup.survey, planned_route(setup.survey)))
        )
        # Nobody puts a vehicle down on the exact spot.
        self.airframe = Airframe(complex(east + 0.8, north - 0.5), setup.wind_m_s, rng)
        changes = wanted_parameters(setup.survey) if setup.parameters is None else setup.parameters
        self.parameters = parameters.stored(setup.px4_version, changes)
        self.store = MissionStore(strict=setup.px4_version == "1.18")
        self.navigator = Navigator(self.airframe, field, self.store, self.parameters)
        self.streams = Streams(self.airframe, self.navigator, self.store, field, rng)
        self.streams.boot_s, self.streams.version = _BOOTED_S, setup.px4_version
        self.streams.lag_s = setup.gnss_lag_s
        self.heard_companion = self.told_ready = False
        self.faults: set[str] = set()
        self.log: list[str] = []  # What the pilot is told, and the orders that PX4 gets.
        self._pace = 1 + setup.clock_error("vehicle")
        self._interval_s: dict[int, float] = {}
        self._due_s: dict[int, float] = {}
        self._unasked: list[Any] = []
        self._steps, self._announced_item = 0, 0

    def reset_estimator(self) -> None:
        """Move the local origin, and count an estimator reset."""
        self.streams.move_origin()
        self.streams.resets += 1

    def reboot(self) -> None:
        """Restart disarmed and on the ground, with a new clock and origin, and default rates."""
        self.navigator.armed, self.airframe.height_m = False, 0.0
        self.navigator.set_mode(Mode.HOLD)
        self.streams.move_origin()
        self.streams.boot_s, self.streams.resets = 3.0, 0
        self._interval_s.clear()
        self._due_s.clear()

    def step(self) -> Iterator[Any]:
        """Advance by one step, and yield the messages that are due."""
        self._steps += 1
        self.navigator.step(STEP_S)
        if self._steps % 40 == 0:
            self.navigator.watch_fence()
        self.streams.step(self.streams.boot_s + STEP_S * self._pace, STEP_S)
        now_s = self.streams.boot_s
        if self.store.current != self._announced_item:
            self._announced_item = self.store.current
            self._due_s[mavlink.MAVLINK_MSG_ID_MISSION_CURRENT] = now_s
        while self._unasked:
            yield self._unasked.pop(0)
        # Over the link's budget, PX4 slows every stream without a word.
        budget = self.parameters["MAV_1_RATE"] or self.parameters["SER_TEL2_BAUD"] / 20
        slowdown = max(1.0, _ONBOARD_BYTES_PER_S / budget)
        onboard = self.parameters["MAV_1_MODE"] == 2
        for message_id, (make, onboard_hz) in self.streams.makers.items():
            rate_hz = onboard_hz if onboard else _NORMAL_HZ.get(message_id, min(onboard_hz, 5))
            interval_s = self._interval_s.get(message_id) or (1 / rate_hz if rate_hz else math.inf)
            due_s = self._due_s.get(message_id, now_s)
            if interval_s < math.inf and due_s <= now_s:
                interval_s *= 1 if message_id == mavlink.MAVLINK_MSG_ID_HEARTBEAT else slowdown
                self._due_s[message_id] = max(due_s + interval_s, now_s)
                if message_id != mavlink.MAVLINK_MSG_ID_ODOMETRY or "pose_loss" not in self.faults:
                    yield make()
        yield from self.store.retries()
        while self.navigator.texts:  # Only a ground station gets them.
            self.log.append(f"PX4 tells the pilot: {self.navigator.texts.pop(0)}")
        while self.navigator.reached:
            seq = self.navigator.reached.pop(0)
            for _ in range(_REACHED_REPEATS):
                yield mavlink.MAVLink_mission_item_reached_message(seq)

    def answer(self, request: Any) -> Iterator[Any]:
        """Act on a MAVLink message, and yield the replies."""
        name, peer = request.get_type(), (request.get_srcSystem(), request.get_srcComponent())
        if name in ("TIMESYNC", "PING") and "no_clock_reply" in self.faults:
            return
        if name == "TIMESYNC" and request.tc1 == 0:
            target = peer if self.streams.version == "1.18" else _RANDOM_TARGET
            yield quirks.timesync_reply(int(self.streams.boot_s * 1e9), request.ts1, target)
        elif name == "PING" and request.target_system == 0:
            yield mavlink.MAVLink_ping_message(request.time_usec, request.seq, *peer)
        elif name == "HEARTBEAT":
            if not self.heard_companion:
                self.log.append(f"heartbeat of type {request.type}")
            self.heard_companion = True
        elif name == "STATUSTEXT" and self.parameters["MAV_1_FORWARD"]:
            how = "pilot reads" if request.severity > _BANNER_SEVERITY else "pilot sees a banner"
            self.log.append(f"{how}: {request.text}")
            self.told_ready |= request.text.endswith("recorder ready")
        elif name.startswith("PARAM_"):
            yield from parameters.answer(self.parameters, request)
        elif name.startswith("MISSION_"):
            yield from self.store.answer(request)
            uploaded = name == "MISSION_ITEM_INT" and self.store.items[MISSION][-1:] == [request]
            if uploaded and (reason := self.navigator.infeasible()):
                yield quirks.event(reason, self.streams.boot_s)
        elif name in ("COMMAND_LONG", "COMMAND_INT"):
            result = self._command(request)
            if request.command not in _REQUESTS:
                outcome = "refused" if result else "accepted"
                mode = self.navigator.mode.name.lower()
                self.log.append(f"order {request.command} {outcome}, mode {mode}")
            yield mavlink.MAVLink_command_ack_message(request.command, result, 0, 0, *peer)
            if request.command == mavlink.MAV_CMD_REQUEST_MESSAGE and result == 0:
                yield self.streams.makers[int(request.param1)][0]()

    def _arming_report(self) -> Iterator[Any]:
        boot_s, modes = self.streams.boot_s, 0xFFFFFFFF if self.streams.can_arm else 0
        yield quirks.event(Event.ARMING_SUMMARY, boot_s, struct.pack("<B4I", 0, 0, 0, modes, modes))
        if not self.streams.can_arm:
            yield quirks.event(Event.NO_GROUND_STATION, boot_s)
        if self.navigator.infeasible():
            yield quirks.event(Event.NO_MISSION, boot_s)

    def _command(self, command: Any) -> int:
        navigator = self.navigator
        match command.command:
            case mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
                done = self.streams.can_arm and navigator.arm(command.param1 == 1)
            case mavlink.MAV_CMD_RUN_PREARM_CHECKS:
                self._unasked += self._arming_report()
                done = True
            case mavlink.MAV_CMD_DO_SET_MODE:
                sub_mode = int(command.param3) if math.isfinite(command.param3) else 0
                mode = int(command.param2) << 16 | sub_mode << 24
                done = mode in list(Mode) and navigator.set_mode(Mode(mode))
            case mavlink.MAV_CMD_NAV_RETURN_TO_LAUNCH:
                done = navigator.set_mode(Mode.RETURN)
            case mavlink.MAV_CMD_NAV_LAND:
                done = navigator.set_mode(Mode.LAND)
            case mavlink.MAV_CMD_MISSION_START:  # This one also arms.
                done = navigator.set_mode(Mode.MISSION) and navigator.arm(True)
            case mavlink.MAV_CMD_DO_SET_MISSION_CURRENT:
                if done := 0 <= command.param1 < len(self.store.items[MISSION]):
                    self.store.current = int(command.param1)
            case mavlink.MAV_CMD_REQUEST_MESSAGE:
                done = command.param1 in self.streams.makers
            case mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
                done = command.param1 in self.streams.makers
                interval_s = math.inf if command.param2 < 0 else command.param2 / 1e6
                self._interval_s[int(command.param1)] = interval_s
                self._due_s.pop(int(command.param1), None)
            case _:
                return int(mavlink.MAV_RESULT_UNSUPPORTED)
        return int(mavlink.MAV_RESULT_ACCEPTED if done else mavlink.MAV_RESULT_TEMPORARILY_REJECTED)
