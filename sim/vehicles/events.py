"""What the pilot, the battery and the faults do to the simulated vehicle."""

import math

from pymavlink.dialects.v20 import common as mavlink

from radiosurvey.acquisition.platforms.px4.items import mission_items
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.sim.bench import STEP_S, Bench, Slot
from radiosurvey.sim.vehicles.mission_store import MISSION, RALLY
from radiosurvey.sim.vehicles.navigator import Mode
from radiosurvey.sim.vehicles.px4 import Px4

_CRITICAL_PERCENT = 7.0


class Events:
    """Applies the requested faults and the battery's drain to the simulated PX4."""

    def __init__(self, bench: Bench, px4: Px4) -> None:
        self._bench, self._px4 = bench, px4
        self._active: set[str] = set()

    def step(self) -> None:
        """Begin and end the faults that are due, and drain the battery by one step."""
        bench, px4 = self._bench, self._px4
        if px4.navigator.armed:
            bench.note_arming()
        active = {fault.name for fault in bench.setup.faults if bench.faulty(fault.name)}
        began, ended, self._active = active - self._active, self._active - active, active
        px4.streams.fix_type = 5 if "rtk_loss" in active else 6
        px4.airframe.yaw_push_rad = math.radians(30) if "yaw_drift" in active else 0.0
        px4.navigator.refusing = "mission_refused" in active
        px4.faults = active
        px4.streams.has_rc = "rc_off" not in active
        px4.streams.can_arm = "no_ground_station" not in active
        if "rally_point" in began:
            px4.store.items[RALLY] = [
                mavlink.MAVLink_mission_item_int_message(
                    1, 1, 0, 3, mavlink.MAV_CMD_NAV_RALLY_POINT, 0, 1, 0, 0, 0, 0, 0, 0, 0, RALLY
                )
            ]
        if "ekf_reset" in began:
            px4.reset_estimator()
        if "reboot" in ended:
            px4.reboot()
        if "takeover" in began:
            px4.navigator.set_mode(Mode.POSITION)
        if "takeover" in ended and px4.navigator.mode is Mode.POSITION:
            px4.navigator.set_mode(Mode.LAND)
        if "qgc_flight" in active:
            self._fly_from_ground_station()
        elif bench.setup.scene.cable_db is not None and self._recorder_waits():
            px4.navigator.arm(True)  # As for a calibration. PX4 disarms after 10 s on the ground.
        self._drain_battery(drop="low_battery" in began)

    def _drain_battery(self, drop: bool) -> None:
        streams, navigator = self._px4.streams, self._px4.navigator
        if not navigator.armed:  # Somebody fits a fresh one.
            streams.battery_percent = 98.0
            return
        before = streams.battery_percent
        used = 85 * STEP_S / (60 * self._bench.setup.survey.flight.battery_minutes)
        streams.battery_percent = _CRITICAL_PERCENT - 1 if drop else max(before - used, 0)
        if before > _CRITICAL_PERCENT >= streams.battery_percent:
            navigator.texts.append("Critical battery level")
            actions = {2: Mode.LAND, 3: Mode.RETURN}
            if mode := actions.get(int(self._px4.parameters["COM_LOW_BAT_ACT"])):
                navigator.set_mode(mode)

    def _recorder_waits(self) -> bool:
        """Whether `record` is ready, and the vehicle has never been armed."""
        return self._px4.told_ready and bool(self._bench.state[Slot.FIRST_ARMED_S] == math.inf)

    def _fly_from_ground_station(self) -> None:
        bench, px4 = self._bench, self._px4
        if not self._recorder_waits():
            return
        px4.store.items[MISSION] = []
        for seq, item in enumerate(mission_items(make_plans(bench.setup.survey)[0])):
            latitude_deg, longitude_deg, height_m = item.position or (0, 0, 0)
            place = round(latitude_deg * 1e7), round(longitude_deg * 1e7), height_m
            px4.store.items[MISSION].append(
                mavlink.MAVLink_mission_item_int_message(
                    1, 1, seq, item.frame, item.command, 0, 1, *item.params, *place
                )
            )
        px4.navigator.arm(True)
        px4.navigator.set_mode(Mode.MISSION)
