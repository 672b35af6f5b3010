"""The data that a network can be trained on by name."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.api.sets import Item
from radiosurvey.estimation.estimators.bases import Shape
from radiosurvey.estimation.study import catalogue
from radiosurvey.estimation.study.gudmundson import Gudmundson
from radiosurvey.estimation.study.patches import Source
from radiosurvey.estimation.study.ray_traced import RayTraced
from radiosurvey.estimation.study.true_maps import TrueMaps
from radiosurvey.processing.importers.dataset import load_flights
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.hdf5 import load
from radiosurvey.sim.world import readings

PUBLISHED = {"usrp": catalogue.SHADOWING, "los": catalogue.LINE_OF_SIGHT, "4g": catalogue.CELLULAR}
TRAINING_WORLDS = range(100, 120)
_NAMED = (*PUBLISHED, "simulated", "simulated-3d")


def computed_maps(data: Path, shape: Shape | None = None) -> dict[str, TrueMaps]:
    """Return the computed maps by name. `data` is the folder of the data set."""
    return {"gudmundson": Gudmundson(shape), "ray-traced": RayTraced(data)}


def kinds_of(items: Sequence[Item], data: Path, computed: Mapping[str, TrueMaps]) -> list[Source]:
    """Load each kind of data that is named. The user's own sets together are one more."""
    names = [item for item in items if isinstance(item, str) and item in (*_NAMED, *computed)]
    kinds: list[Source] = [computed.get(name) or flights_of([name], data) for name in names]
    own = [item for item in items if not (isinstance(item, str) and item in names)]
    return [*kinds, flights_of(own, data)] if own else kinds


def flights_of(items: Sequence[Item], data: Path) -> list[MeasurementSet]:
    """Load sets, their files, and the flights that go by a name."""
    flights = []
    for item in items:
        if isinstance(item, MeasurementSet):
            flights.append(item)
        elif item in PUBLISHED:
            flights += load_flights(data, PUBLISHED[str(item)].kind, PUBLISHED[str(item)].train)
        elif item == "simulated":
            flights += map(simulated_flight, TRAINING_WORLDS)
        elif item == "simulated-3d":
            flights += map(simulated_volume, TRAINING_WORLDS)
        else:
            flights.append(load(item))
    return flights


def simulated_flight(seed: int) -> MeasurementSet:
    """Return a clean flight at one height, through the simulator's world of this seed."""
    flight = readings.QuickFlight(seed)
    xyz = np.insert(flight.xy, 2, readings.HEIGHT_M, axis=1)
    return _as_set(xyz, flight.value_db, f"world {seed}")


def simulated_volume(seed: int) -> MeasurementSet:
    """Return a flight at several heights, through a simulated world of this seed."""
    return _as_set(*readings.quick_volume(seed), f"volume {seed}")


def _as_set(xyz: Array, value_db: Array, name: str) -> MeasurementSet:
    rows = dict(zip(("x_m", "y_m", "z_m"), xyz.T, strict=True))
    rows |= {"value_db": value_db, "flags": np.zeros(len(xyz), np.uint32)}
    info = Info(source=name, unit="dB", height_datum="ground", grid_spacing_m=readings.SPACING_M)
    return MeasurementSet(rows, info)
