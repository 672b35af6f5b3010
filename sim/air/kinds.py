"""The table of simulated airs. A new one is a new module and one line here."""

from collections.abc import Callable

from radiosurvey.sim.air.band import BandAir
from radiosurvey.sim.air.base import Air
from radiosurvey.sim.air.beacon import BeaconAir
from radiosurvey.sim.air.lte import LteAir
from radiosurvey.sim.bench import Bench

# By the name of the survey's measure.
AIRS: dict[str, Callable[[Bench], Air]] = {
    "beacon": BeaconAir,
    "band": BandAir,
    "lte": LteAir,
}


def air_of(bench: Bench) -> Air:
    """The transmitters that the bench's survey listens for."""
    return AIRS[bench.setup.survey.measure.name](bench)
