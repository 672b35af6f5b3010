"""The table of autopilots, for what needs no vehicle: mission files, and saved parameters."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from radiosurvey.acquisition.platforms.ardupilot import items as ardupilot_items
from radiosurvey.acquisition.platforms.ardupilot import parameters as ardupilot_parameters
from radiosurvey.acquisition.platforms.base import Difference
from radiosurvey.acquisition.platforms.mavlink.items import Item
from radiosurvey.acquisition.platforms.mavlink.parameters import Rules, read_params
from radiosurvey.acquisition.platforms.px4 import items as px4_items
from radiosurvey.acquisition.platforms.px4 import parameters as px4_parameters
from radiosurvey.acquisition.routes.plan import Plan
from radiosurvey.acquisition.survey.settings import Survey


class AutopilotKind(NamedTuple):
    """One autopilot: a plan as its items and as its files, and the parameters that it needs."""

    items: Callable[[Plan], list[Item]]
    files: Callable[[Plan], dict[str, str]]
    parameters: Rules


# By the survey's `vehicle.autopilot`.
AUTOPILOTS = {
    "px4": AutopilotKind(px4_items.mission_items, px4_items.mission_files, px4_parameters.RULES),
    "ardupilot": AutopilotKind(
        ardupilot_items.mission_items, ardupilot_items.mission_files, ardupilot_parameters.RULES
    ),
}


def mission_items(plan: Plan) -> list[Item]:
    """List a plan's mission items, for the autopilot that its survey names."""
    return AUTOPILOTS[plan.survey.vehicle.autopilot].items(plan)


def mission_files(plan: Plan, sortie: int = 1) -> dict[str, str]:
    """The text of a plan's files for ground stations, by name. The second has mission-2.plan."""
    files = AUTOPILOTS[plan.survey.vehicle.autopilot].files(plan)
    ending = f"-{sortie}." if sortie > 1 else "."
    return {name.replace(".", ending): text for name, text in files.items()}


def differences_in(path: Path, survey: Survey) -> list[Difference]:
    """Compare a saved file of parameters with what a survey wants. Its names tell its autopilot."""
    actual = read_params(path)
    kinds = AUTOPILOTS[survey.vehicle.autopilot], *AUTOPILOTS.values()
    kind = max(kinds, key=lambda kind: len(actual.keys() & kind.parameters.wanted(survey)))
    return kind.parameters.differences(survey, actual)
