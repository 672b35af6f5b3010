"""Records the exchanges with real ArduCopter that tests/flights/test_ardupilot.py replays.

Start its simulator afresh as for `benchmarks.real_ardupilot`, at latitude 47.4 and longitude 8.5.
Record again if the mission of `PLAN` changes.

    python -m benchmarks.ardupilot_exchanges
"""

import lzma
import time
from contextlib import suppress

from benchmarks.real_ardupilot import LOITER, RTL, Relay, pilot_station
from benchmarks.real_autopilot import VEHICLE, wait_until
from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.core.hardware import SystemClock
from radiosurvey.acquisition.flight.preflight import check_vehicle
from radiosurvey.acquisition.platforms.connection import connect
from tests.flights.replay import EXCHANGES, PLAN, STREAMS, number

GROUND_S = 12


def record(relay, vehicle, name, exchange):
    """Keep some seconds of all messages on the ground, and after that all but the streams."""
    relay.log.clear()
    time.sleep(GROUND_S)
    count = len(relay.log)
    print(*check_vehicle(vehicle, PLAN), sep="\n")
    exchange(vehicle.mission(PLAN))
    rest = [row for row in relay.log[count:] if number(row[8:]) not in STREAMS]
    (EXCHANGES / f"{name}.tlog.xz").write_bytes(lzma.compress(b"".join(relay.log[:count] + rest)))


def refused(mission):
    """With its default parameters, and a compass that is not healthy."""
    with suppress(VehicleError):
        mission.upload()
        mission.launch()


def sortie(mission):
    """It is sent home. Then the pilot takes over, and then the RC fails."""
    mission.upload()
    mission.launch()
    pilot.await_item(7)
    mission.return_home()
    time.sleep(2)
    pilot.switch(1680, LOITER, 2)
    pilot.set(SIM_RC_FAIL=1)
    wait_until(lambda: pilot.mode == RTL and not pilot.armed)
    time.sleep(2)


if __name__ == "__main__":
    link = Relay()
    with pilot_station() as pilot, connect(VEHICLE, SystemClock()) as copter:
        pilot.set(SIM_MAG1_FAIL=1, SIM_MAG2_FAIL=1, SIM_MAG3_FAIL=1)
        time.sleep(4)
        record(link, copter, "refused", refused)
        pilot.set(SIM_MAG1_FAIL=0, SIM_MAG2_FAIL=0, SIM_MAG3_FAIL=0)
        copter.set_parameters(copter.differences(PLAN.survey))
        wait_until(lambda: copter.check_ready().status == "pass", 60)
        record(link, copter, "sortie", sortie)
