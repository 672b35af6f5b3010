"""Where the simulated world lies: around a flight's area, or in a small town for a walk."""

import math
from typing import NamedTuple

from radiosurvey.acquisition.routes.kinds import route_of
from radiosurvey.acquisition.survey.settings import Area, Drone, Survey
from radiosurvey.sim.world.earth import Field

# Its lines are the streets that run north. As many run east.
TOWN = Area(latitude_deg=58.34, longitude_deg=8.52, lines=4, line_spacing_m=30, line_length_m=90)
_NEAR_TOWN_M, _BESIDE_BEACON_M = 2000.0, (-45.0, 12.0)


class Site(NamedTuple):
    """The area that the world is built around, and the survey's first height above its ground."""

    area: Area
    height_m: float

    @property
    def field(self) -> Field:
        """The frame of the simulator's positions."""
        return Field(self.area.latitude_deg, self.area.longitude_deg)


def site_of(survey: Survey) -> Site:
    """The site at which a survey is simulated."""
    if isinstance(survey.platform, Drone):
        return Site(survey.area, survey.flight.height_m[0])
    site = Site(TOWN, float(route_of(survey).heights_m[0]))
    mast = survey.measure.mast
    if mast is None or math.hypot(*site.field.east_north(*mast[:2])) <= _NEAR_TOWN_M:
        return site
    # A walk's survey names no place but its transmitter's, so the town goes there.
    corner = Field(*mast[:2]).wgs84(*_BESIDE_BEACON_M)
    moved = dict(zip(("latitude_deg", "longitude_deg"), corner, strict=True))
    return site._replace(area=TOWN.model_copy(update=moved))
