"""The next flight on the published flights, as a choice among their lines.

Every sixth line is flown first. The planner then chooses among the others, in the time that the
first took. Evenly spaced lines get the time of both, as one survey. Every other reading of the
whole flight is kept from both, and those that are no dropouts score the maps. Give `develop` for
the flights that the planner was developed on.
"""

import sys
from functools import cache

import numpy as np
from scipy.ndimage import median_filter

from benchmarks.flights import published
from radiosurvey.acquisition.routes.plan import Plan, make_plans
from radiosurvey.acquisition.survey_file import parse_survey
from radiosurvey.estimation.maps.fitting import MapOptions, fit_set
from radiosurvey.estimation.next_flight.need import Need
from radiosurvey.estimation.next_flight.search import best_legs
from radiosurvey.estimation.study.catalogue import LINE_OF_SIGHT, SHADOWING

SPACING_M, HEIGHT_M, EVERY = 1.2, 7.0, 6


class OwnLines:
    """The planner's space, in which a leg is a whole line of the flight."""

    def __init__(self, count, near_m, far_m):
        self.low, self.high = (0.0, near_m), ((count - 1) * SPACING_M, far_m)
        area = {"latitude_deg": 0, "longitude_deg": 0, "lines": count}
        survey = parse_survey({"area": area | {"line_length_m": far_m - near_m}})
        self._whole, self.time_s = make_plans(survey)[0], cache(self._time_s)

    def corner(self, x_m, y_m, height_m):
        return round(min(max(x_m, 0), self.high[0]) / SPACING_M) * SPACING_M, 0.0, height_m

    def legs_through(self, corners):
        return [(x_m, self.low[1], x_m, self.high[1], z_m) for x_m, _, z_m in sorted(set(corners))]

    def measured(self, leg):
        return leg

    def duration_s(self, legs):
        return self.time_s(tuple(round(leg[0] / SPACING_M) for leg in legs)) if legs else np.inf

    def _time_s(self, lines):
        plan = self._whole
        chosen = tuple(plan.route.lines[n] for n in lines)
        return Plan(plan.survey, plan.route, plan.takeoff_xy, chosen).duration_s


def replay(number):
    """Return the RMS error of chosen and of even lines, the minutes that each had, and the
    error of as many even lines as were flown, which need one take-off and check line less.
    """
    (flight,) = published("usrp", [number])
    flight = flight.select(flight.kept)
    shift_m = np.rint(np.percentile(flight.xy[:, 0], 0.5) / SPACING_M) * SPACING_M
    flight = type(flight)(flight.rows | {"x_m": flight.xy[:, 0] - shift_m}, flight.info)
    if xyz := flight.info.transmitter_xyz_m:
        flight = flight.with_info(transmitter_xyz_m=(xyz[0] - shift_m, *xyz[1:]))
    xy, value_db = flight.xy, flight.value_db
    line = np.rint(xy[:, 0] / SPACING_M).astype(int)
    count = int(np.percentile(line, 99.5)) + 1
    is_kept = np.cumsum(np.diff(xy, axis=0, prepend=np.inf).any(axis=1)) % 2 == 0
    scored = is_kept & (value_db - median_filter(value_db, 9, mode="mirror") >= -3)
    space = OwnLines(count, *np.percentile(xy[:, 1], [0.5, 99.5]).tolist())

    def flown(lines):
        return flight.select(np.isin(line, lines) & ~is_kept)

    def even(lines):
        return tuple(((np.arange(lines) + 0.5) * count / lines).astype(int).tolist())

    def rms_db(lines):
        map_db = fit_set(flown(lines), MapOptions(), SPACING_M).predict(xy[scored])
        return np.sqrt(np.mean((map_db - value_db[scored]) ** 2))

    first = even(round(count / EVERY))
    (left, near), (right, far) = space.low, space.high
    outline = np.array([(left, near), (left, far), (right, far), (right, near)])
    legs = best_legs([Need.of(flown(first), outline, HEIGHT_M, None)], space, space.time_s(first))
    total_s = space.time_s(first) + space.duration_s(legs)
    more = next(n for n in range(2, count) if space.time_s(even(n)) >= total_s)
    around = [even(more - 1), even(more)]
    even_db = np.interp(total_s, list(map(space.time_s, around)), list(map(rms_db, around)))
    lines = [*first, *(round(leg[0] / SPACING_M) for leg in legs)]
    return rms_db(lines), even_db, total_s / 60, rms_db(even(len(lines)))


if __name__ == "__main__":
    develop = (0, 1, 2, 40)
    shadowed = [n for n in sorted(SHADOWING.train + SHADOWING.test) if n not in develop]
    groups = {"shadowing": shadowed[::2], "line of sight": LINE_OF_SIGHT.test}
    for name, numbers in ({"develop": develop} if "develop" in sys.argv else groups).items():
        rows = []
        for number in numbers:
            rows.append(row := replay(number))
            print("{:03d}: {:.3f} dB, even lines {:.3f} dB, in {:.1f} minutes".format(number, *row))
        chosen_db, even_db, _, as_many_db = np.transpose(rows)
        excess_db = chosen_db - even_db
        print(
            f"{name}: {chosen_db.mean():.3f} dB, even lines {even_db.mean():.3f} dB: "
            f"{excess_db.mean():+.3f} ± {excess_db.std(ddof=1) / np.sqrt(len(rows)):.3f}. "
            f"As many even lines: {as_many_db.mean():.3f} dB",
            flush=True,
        )
