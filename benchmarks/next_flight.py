"""`plan --after` against evenly spaced lines, in simulated worlds.

Ten lines are flown first, and then two chosen sorties of 10 minutes. How long must evenly spaced
lines fly for the same error: as a next flight between the ten, or as one survey from the start? All
times are the planner's own, from arming to landing, with turns, overruns and check lines. Readings
are kept only between the overruns. The worlds without sharp shadows get one sortie. Give `develop`
for the worlds that the planner was developed on, and `oracle` to tell it the map's true errors.
"""

import logging
import sys
from dataclasses import replace
from itertools import pairwise
from unittest.mock import patch

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import qmc

from benchmarks.shadow_worlds import HEIGHT_M, SIDE_M, WORLDS
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import parse_survey
from radiosurvey.api.next_flight import choose
from radiosurvey.estimation.maps.fitting import MapOptions, fit_set
from radiosurvey.estimation.next_flight.need import Need
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.sorties import stacked

FIRST_LINES, MINUTES, SORTIES = 10, 10, 2
EVEN_LINES, LINES_A_GAP = (10, 14, 19, 26, 35, 48), (1, 2, 3, 4)
SEEDS = {"sharp shadows": range(8), "the simulator's": range(3), "no edges": range(3)}
_STEP_M, _NOISE_DB, _WAVER_M = 1.0, 0.3, 0.15
_SCORED = qmc.Halton(2, seed=0).random(8000) * SIDE_M


def even(lines):
    """The survey of so many lines, each in the middle of its strip. It has its own origin."""
    spacing_m = SIDE_M / lines
    corners = [
        (x * SIDE_M - spacing_m / 2, y * SIDE_M) for x, y in ((0, 0), (0, 1), (1, 1), (1, 0))
    ]
    area = {"lines": lines, "line_spacing_m": spacing_m, "line_length_m": SIDE_M}
    area |= {"latitude_deg": 58.34, "longitude_deg": 8.52, "outline_m": corners}
    flight = {"height_m": HEIGHT_M}
    return parse_survey({"area": area, "flight": flight, "receiver": {"blocks_per_s": 4}})


def flown(world, plans, rng, lines_x_m=None):
    """The readings of some sorties, in the survey's frame, and their flight time.

    With `lines_x_m`, the lines are moved there, in the frame of the first survey.
    """
    survey, stretches = plans[0].survey, []
    for plan in plans:
        for line in plan.lines:
            start, run_in, end = (np.array(p[:2]) for p in plan.route.waypoints(line, -1e3))
            along_m = np.arange(rng.uniform(0, _STEP_M), line.far_m - line.near_m, _STEP_M)
            ahead = (end - start) / np.linalg.norm(end - start)
            off_m = _WAVER_M * np.sin(along_m / rng.uniform(2, 6) + rng.uniform(0, 7))
            stretches.append(
                run_in + np.outer(along_m, ahead) + np.outer(off_m, ahead[::-1] * [1, -1])
            )
    if lines_x_m is not None:
        survey = even(FIRST_LINES)
        pairs = zip(stretches, lines_x_m, strict=True)
        stretches = [line + np.array([x_m - line[:, 0].mean(), 0]) for line, x_m in pairs]
    xy, shift = np.vstack(stretches), [survey.area.line_spacing_m / 2, 0]
    rows = {"x_m": xy[:, 0], "y_m": xy[:, 1], "z_m": np.full(len(xy), HEIGHT_M)}
    rows["value_db"] = world.level_db(xy + shift) + rng.normal(0, _NOISE_DB, len(xy))
    rows |= {"flags": np.zeros(len(xy), np.uint32), "std_error_db": np.full(len(xy), _NOISE_DB)}
    transmitter = tuple(np.subtract(world.transmitter, [*shift, 0]).tolist())
    about = {"frame": survey.area.frame, "transmitter_xyz_m": transmitter}
    info = Info(source="world", unit="dB", height_datum="ground", **about)
    return MeasurementSet(rows, info), sum(plan.duration_s for plan in plans) / 60


def errors(readings, survey, truth_db, threshold_db):
    """The map's mean square error, and the share of the area on the wrong side of the contour."""
    spacing_m = survey.area.line_spacing_m
    map_db = fit_set(readings, MapOptions(), spacing_m).predict(_SCORED - [spacing_m / 2, 0])
    wrong = (map_db > threshold_db) != (truth_db > threshold_db)
    return np.mean((map_db - truth_db) ** 2), wrong.mean()


def scene(kind, seed):
    """A world, its true levels, and a threshold below which 15 to 50 % of its area lies."""
    world = WORLDS[kind](seed)
    truth_db = world.level_db(_SCORED)
    return world, truth_db, np.quantile(truth_db, np.random.default_rng(seed).uniform(0.15, 0.5))


def baseline(kind, seed):
    """For each number of even lines: minutes, mean square error and contour error."""
    (world, *truth), rows = scene(kind, seed), []
    for survey in map(even, EVEN_LINES):
        readings, minutes = flown(world, make_plans(survey), np.random.default_rng(seed))
        rows.append((minutes, *errors(readings, survey, *truth)))
    return rows


def next_baseline(kind, seed):
    """The same for the first lines, and for a next flight of one or more lines in each gap."""
    (world, *truth), survey = scene(kind, seed), even(FIRST_LINES)
    first, first_minutes = flown(world, make_plans(survey), rng := np.random.default_rng(seed))
    rows, gap_m = [(first_minutes, *errors(first, survey, *truth))], SIDE_M / FIRST_LINES
    for count in LINES_A_GAP:
        x_m = np.add.outer(np.arange(FIRST_LINES), np.arange(1, count + 1) / (count + 1)) * gap_m
        x_m = (x_m.ravel() + gap_m / 2) % SIDE_M - gap_m / 2
        more, minutes = flown(world, make_plans(even(count * FIRST_LINES)), rng, np.sort(x_m))
        rows.append((first_minutes + minutes, *errors(stacked([first, more]), survey, *truth)))
    return rows


def told(world, assess=Need.of):
    """Stand in for `Need.of`, with the true error of each pixel and those beside it."""

    def true_need(layer, outline_xy, height_m, threshold_db):
        need = assess(layer, outline_xy, height_m, threshold_db)
        truth_db = world.level_db(need.xy + np.array([SIDE_M / FIRST_LINES / 2, 0]))
        error = (truth_db - need.level_db) ** 2
        if threshold_db is not None:
            error = 1.0 * ((truth_db > threshold_db) != (need.level_db > threshold_db))
        error = gaussian_filter(np.nan_to_num(need.raster(error)), 1.5)[need.in_area]
        return replace(need, error=error + 1e-6)

    return true_need


def chosen(kind, seed, for_contour, sorties):
    """After each chosen sortie: minutes in all, the error, and the share expected to be left."""
    (world, truth_db, threshold_db), survey = scene(kind, seed), even(FIRST_LINES)
    readings, total = flown(world, make_plans(survey), rng := np.random.default_rng(seed))
    rows = []
    for _ in range(sorties):
        with patch.object(Need, "of", told(world) if "oracle" in sys.argv else Need.of):
            choice = choose(survey, readings, MINUTES, threshold_db if for_contour else None)
        more, minutes = flown(world, make_plans(choice.survey), rng)
        readings, total = stacked([readings, more]), total + minutes
        error = errors(readings, survey, truth_db, threshold_db)[for_contour]
        left = choice.gain.after / choice.gain.before
        rows.append((total, error, left if for_contour else left**2))
    return rows


def minutes_for(error, minutes, curve):
    """The time in which even lines first reach an error, on logarithmic axes."""
    steps = list(pairwise(zip(np.log(minutes), np.log(curve), strict=True)))
    (t0, e0), (t1, e1) = next((s for s in steps if s[1][1] <= np.log(error)), steps[-1])
    return np.exp(t0 + (t1 - t0) * (np.log(error) - e0) / (e1 - e0))


def report(kind, bases, ours, for_contour, is_next):
    """Print the saving of all worlds' mean error, and its 90 % interval from resampled worlds.

    Against a next flight of even lines, it is a share of the time after the first lines.
    """
    bases, ours = np.array(bases)[..., [0, 1 + for_contour]], np.array(ours)
    shown = (lambda e: f"{e:.2%}") if for_contour else (lambda e: f"{np.sqrt(e):.2f} dB")
    samples = np.random.default_rng(0).integers(len(ours), size=(500, len(ours)))
    spent = bases[0, 0, 0] * is_next
    for n in range(ours.shape[1]):

        def saving(worlds, n=n):
            minutes, error, _ = ours[worlds, n].mean(axis=0)
            return 1 - (minutes - spent) / (
                minutes_for(error, *bases[worlds].mean(axis=0).T) - spent
            )

        (minutes, error, _), curve = ours[:, n].mean(axis=0), bases.mean(axis=0).T
        low, high = np.percentile([saving(worlds) for worlds in samples], [5, 95])
        before = ours[:, n - 1, 1] if n else bases[:, 0, 1]
        print(
            f"{kind}, {'contour' if for_contour else 'map'}, sortie {n + 1}: {shown(error)} in "
            f"{minutes:.1f} minutes (expected {shown(np.mean(before * ours[:, n, 2]))}). "
            f"{'Even next flight' if is_next else 'One survey'}: "
            f"{shown(np.exp(np.interp(np.log(minutes), *np.log(curve))))} "
            f"in that time, and the same in {minutes_for(error, *curve):.1f} minutes. "
            f"Saved {saving(slice(None)):.0%} ({low:.0%} to {high:.0%})",
            flush=True,
        )


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # That `process` would not join these sets.
    for kind, seeds in SEEDS.items():
        seeds = [100 + seed for seed in seeds[:6]] if "develop" in sys.argv else seeds
        bases = [[make(kind, seed) for seed in seeds] for make in (baseline, next_baseline)]
        sorties = SORTIES if kind == "sharp shadows" else 1
        for for_contour in (False, True):
            ours = [chosen(kind, seed, for_contour, sorties) for seed in seeds]
            for is_next, base in enumerate(bases):
                report(kind, base, ours, for_contour, is_next)
