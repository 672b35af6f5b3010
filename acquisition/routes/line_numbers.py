"""Lists of line numbers, as users type and read them."""

import re
from collections.abc import Iterable
from itertools import groupby

from radiosurvey.acquisition.core.errors import InputError

_MAX_LINE_NUMBER = 30_000


def format_lines(numbers: Iterable[int]) -> str:
    """The numbers as a list such as "3,7-9"."""
    runs = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    ends = ([number for _, number in run] for _, run in runs)
    return ",".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in ends)


def parse_lines(text: str) -> set[int]:
    """The numbers in a list such as "3,7-9"."""
    numbers: set[int] = set()
    for part in re.split(r"[,;\s]+", re.sub(r"\s*-\s*", "-", text).strip(",; ")):
        match = re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= _MAX_LINE_NUMBER:
            raise InputError(f"{part!r} names no lines; write numbers from 1, as in 3,7-9.")
        numbers.update(range(first, last + 1))
    return numbers
