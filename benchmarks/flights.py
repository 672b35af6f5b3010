"""The flights that the estimators are developed and tested on."""

import os
from pathlib import Path

from radiosurvey.api.training_data import simulated_flight
from radiosurvey.processing.importers.dataset import load_flights
from radiosurvey.sim.world.readings import QuickFlight


def published(kind, numbers):
    return load_flights(Path(os.environ["RADIOSURVEY_TEST_DATA"]) / "published", kind, numbers)


def simulated(seed):
    """A clean flight through a simulated world, and its true field."""
    return simulated_flight(seed), QuickFlight(seed).field_db
