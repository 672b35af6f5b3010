"""The table of routes. A new one is a new module and one line here."""

from typing import Any

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.routes.hover_grid import HoverGrid
from radiosurvey.acquisition.routes.lawnmower import Lawnmower
from radiosurvey.acquisition.routes.route import Route
from radiosurvey.acquisition.survey.settings import Survey

# The first that a survey asks for is flown.
ROUTES: dict[str, type[Route]] = {"hover_grid": HoverGrid, "lawnmower": Lawnmower}


def route_of(survey: Survey) -> Route:
    """Lay out the route that a survey asks for."""
    return next(kind for kind in ROUTES.values() if kind.is_asked_for(survey)).lay_out(survey)


def parse_route(fields: dict[str, Any]) -> Route:
    """A route as a capture or a set has stored it."""
    if fields["kind"] not in ROUTES:
        raise InputError(f"The route {fields['kind']!r} is not known; upgrade to read it.")
    return ROUTES[fields["kind"]].model_validate(fields)
