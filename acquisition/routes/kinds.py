"""The table of routes. A new one is a new module and one line here."""

from typing import Any

from radiosurvey.acquisition.routes.hover_grid import HoverGrid
from radiosurvey.acquisition.routes.lawnmower import Lawnmower
from radiosurvey.acquisition.routes.route import Route
from radiosurvey.acquisition.survey.settings import Survey

ROUTES: dict[str, type[Route]] = {"lawnmower": Lawnmower, "hover_grid": HoverGrid}


def route_of(survey: Survey) -> Route:
    """Lay out the route that a survey asks for."""
    return ROUTES["hover_grid" if survey.flight.readings_per_point else "lawnmower"].lay_out(survey)


def parse_route(fields: dict[str, Any]) -> Route:
    """A route as a capture or a set has stored it."""
    return ROUTES[fields["kind"]].model_validate(fields)
