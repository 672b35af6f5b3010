"""Reads and writes legs.json, in which `plan --after` keeps the sortie that it has chosen."""

import json
import zlib
from dataclasses import astuple, replace
from pathlib import Path

from pydantic import TypeAdapter

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.survey.settings import Leg, Legs, Survey

NAME, FORMAT = "legs.json", "radiosurvey-legs"
_MAX_BYTES = 1_000_000
_SLACK_M = 0.01


def with_legs(survey: Survey, legs_m: tuple[Leg, ...], request: str = "") -> Survey:
    """The survey with these legs in place of its lines or other legs. None gives its lines back."""
    flight = survey.flight.model_copy(update={"legs_m": legs_m, "legs_request": request})
    return replace(survey, platform=survey.drone.model_copy(update={"flight": flight}))


def legs_code(survey: Survey) -> str:
    """Six characters by which people can tell that two sorties have the same legs."""
    return f"{zlib.crc32(json.dumps(survey.flight.legs_m).encode()):08x}"[:6]


def legs_text(survey: Survey) -> str:
    """The file of a survey's chosen legs."""
    about = {"format": FORMAT, "frame": astuple(survey.area.frame)}
    head = json.dumps(about | {"request": survey.flight.legs_request}, indent=2)
    rows = ",\n".join(f"    {json.dumps(leg)}" for leg in survey.flight.legs_m)
    return f'{head[:-2]},\n  "legs_m": [\n{rows}\n  ]\n}}\n'


def read_legs(path: Path, survey: Survey) -> Survey:
    """Return the survey with the legs of a file, which must have been planned for it."""
    require_file(path, f"the {NAME} that `plan --after` writes", _MAX_BYTES)
    try:
        fields = json.loads(path.read_bytes())
        frame = TypeAdapter(tuple[float, float, float]).validate_python(fields["frame"])
        legs_m: tuple[Leg, ...] = TypeAdapter(Legs).validate_python(fields["legs_m"])
        x_m, y_m = zip(*(end for leg in legs_m for end in (leg[:2], leg[2:4])), strict=True)
        request = str(fields["request"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path} is damaged, or is no {NAME} of `plan --after`.") from None
    area, ((left_m, near_m), (right_m, far_m)) = survey.area, survey.drone.ground_m
    if (
        not all(abs(a - b) < 1e-8 for a, b in zip(frame, astuple(area.frame), strict=True))
        or max(left_m - min(x_m), max(x_m) - right_m, near_m - min(y_m), max(y_m) - far_m)
        > _SLACK_M
        or not {leg[4] for leg in legs_m} <= set(survey.flight.height_m)
    ):
        raise InputError(
            f"{path} was planned for another area, height or overrun. Remove flight.legs_file, "
            "and run `plan --after` again."
        )
    return with_legs(survey, legs_m, request)
