"""How well `pattern` recovers a simulated antenna and airframe. It takes about three minutes.

It records a calibration by cable, and flies two worlds through the whole field code. To show the
spread over many worlds, it then gives the first flight's rows the levels that its true poses would
have had in each.
"""

import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import radiosurvey
from radiosurvey.acquisition.flight.daemon import record
from radiosurvey.acquisition.survey_file import changed, parse_survey
from radiosurvey.processing.kinds import probe_for
from radiosurvey.sim.bench import Bench, Setup, Slot
from radiosurvey.sim.rehearsal import beacon_on, rehearse
from radiosurvey.sim.runner import simulator
from radiosurvey.sim.true_world import true_world
from radiosurvey.sim.world.antennas import vectors_at
from radiosurvey.sim.world.link import OverTheAir
from radiosurvey.sim.world.settings import Propagation, Scene
from radiosurvey.sim.world.site import site_of

SURVEY = parse_survey(
    {
        "area": {"latitude_deg": 58.34, "longitude_deg": 8.52},
        "flight": {"turns": 2, "height_m": [5, 12, 25]},
        "waveform": {"frequency_hz": 918e6},
        "beacon": {"gain_db": 65, "position": [58.3397, 8.52, 0.5]},
        "receiver": {"block_samples": 20_000},
        "link": {"transmit_antenna": "dipole", "receive_antenna": "dipole"},
    }
)
WORLDS = {
    "free space": Propagation(),
    "default": None,
    "K = 20 dB": Propagation(k_factor_db=20),
    "K = 10 dB": Propagation(k_factor_db=10),
}
AIRFRAME_DB, CABLE_DB, SEEDS, SPEED = 10.0, 45.0, 20, 15


def record_cable(survey, folder):
    """Record a calibration as a user would. Return its capture, and the truth's settings."""
    setup, stop = (
        Setup(survey=survey, scene=Scene(cable_db=CABLE_DB), speed=SPEED),
        threading.Event(),
    )
    with (
        simulator(folder / "sim", setup) as hardware,
        beacon_on(hardware, survey),
        ThreadPoolExecutor(1) as pool,
    ):
        bench = Bench.join(folder / "sim")
        recorder = pool.submit(record, hardware, survey, folder, probe_for(survey), stop)
        while bench.time_s < bench.state[Slot.FIRST_ARMED_S] + 5 and not recorder.done():
            bench.sleep(0.5)
        stop.set()
        recorder.result()
    return folder / "flight-001", true_world(setup)


def errors_db(flight, link):
    """RMS errors: against azimuth, with free space assumed, and as stated."""
    found = radiosurvey.pattern(flight, free_space=True)
    vectors = vectors_at(found.azimuth_deg, found.elevation_deg[:, None])
    true_db = link.receive_gain_dbi(vectors)
    around_db = radiosurvey.pattern(flight).gain_db - true_db
    around_db -= around_db.mean(axis=1, keepdims=True)
    parts = around_db, found.gain_db - true_db, found.std_error_db
    return [np.sqrt(np.mean(part**2)) for part in parts]


def replayed(flight, truth, link):
    """The flight, with the levels of another link at its true poses."""
    known = truth.dropna(subset="z_m")
    place = site_of(SURVEY).field.east_north(known["latitude_deg"], known["longitude_deg"])
    attitude = np.radians(known[["roll_deg", "pitch_deg", "yaw_deg"]])
    level_db = np.full(len(truth), np.nan)
    level_db[known.index] = truth.attrs["transmit_power_dbm"] + link.gain_db(
        np.column_stack([*place, known["z_m"], attitude])
    )
    return radiosurvey.MeasurementSet(flight.rows | {"value_db": level_db}, flight.info)


def main(folder):
    cable, of_cable = record_cable(SURVEY, folder / "cable")
    survey = changed(SURVEY, link={"transmit_power_dbm": of_cable["transmit_power_dbm"]})
    print("RMS errors in dB: against azimuth, with --free-space, and as stated")
    for name in ("default", "free space"):
        scene, here = Scene(WORLDS[name], AIRFRAME_DB), folder / name
        rehearse(
            Setup(survey=survey, scene=scene, speed=SPEED), here, here / "f", probe_for(survey)
        )
        flight = radiosurvey.process(
            here / "f", reference=cable, reference_dbm=of_cable["reference_dbm"], jobs=1
        )[0]
        print(f"Flown, {name}:", np.round(errors_db(flight, OverTheAir(survey, scene, 0)), 2))
    truth = radiosurvey.read_truth(here, here / "f")
    for name, stated in WORLDS.items():
        links = [OverTheAir(survey, Scene(stated, AIRFRAME_DB), seed) for seed in range(SEEDS)]
        each_db = np.array([errors_db(replayed(flight, truth, link), link) for link in links])
        print(
            f"{SEEDS} worlds, {name}: median {np.median(each_db, axis=0).round(2)}, "
            f"worst {each_db.max(axis=0).round(2)}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
