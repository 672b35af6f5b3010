"""The table of routes. A new one is a new module and one line here."""

from dataclasses import replace
from typing import Any

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.routes.chosen import ChosenLegs, ChosenStops
from radiosurvey.acquisition.routes.free import Free
from radiosurvey.acquisition.routes.hover_grid import HoverGrid
from radiosurvey.acquisition.routes.joined import Joined
from radiosurvey.acquisition.routes.lawnmower import Lawnmower
from radiosurvey.acquisition.routes.profile import Profile
from radiosurvey.acquisition.routes.route import PlannedRoute, Route
from radiosurvey.acquisition.routes.turns import Turns
from radiosurvey.acquisition.survey.settings import Survey

# The first that a survey asks for is taken.
ROUTES: dict[str, type[Route]] = {
    "free": Free,
    "joined": Joined,
    "turns": Turns,
    "profile": Profile,
    "chosen_stops": ChosenStops,
    "chosen_legs": ChosenLegs,
    "hover_grid": HoverGrid,
    "lawnmower": Lawnmower,
}


def route_of(survey: Survey) -> Route:
    """Lay out the route that a survey asks for."""
    return next(kind for kind in ROUTES.values() if kind.is_asked_for(survey)).lay_out(survey)


def planned_route(survey: Survey) -> PlannedRoute:
    """Lay out the route of a survey that is flown. Any other survey is refused."""
    route = route_of(replace(survey, platform=survey.drone))
    assert isinstance(route, PlannedRoute)
    return route


def parse_route(fields: dict[str, Any]) -> Route:
    """A route as a capture or a set has stored it."""
    if fields["kind"] not in ROUTES:
        raise InputError(f"The route {fields['kind']!r} is not known; upgrade to read it.")
    parts = {"parts": tuple(map(parse_route, fields["parts"]))} if "parts" in fields else {}
    return ROUTES[fields["kind"]].model_validate(fields | parts)
