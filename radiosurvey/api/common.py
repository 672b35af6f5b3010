"""What the public functions share."""

from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError

# Given a label, it opens a bar and yields update(done, total).
ProgressBar = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]


def no_progress(label: str) -> AbstractContextManager[Callable[[int, int], None]]:
    """Show nothing."""
    return nullcontext(lambda *_: None)


def require_number(name: str, value: float | None, low: float, high: float) -> None:
    """Refuse a keyword's value that the command's option would refuse."""
    if value is not None and not low <= value <= high:
        raise InputError(f"{name} must be between {low:g} and {high:g}, not {value}.")


def chosen(name: str, value: str | None, choices: Collection[str]) -> str | None:
    """Return the choice that a keyword's value names, in any letter case, or refuse it."""
    if value is None:
        return None
    if (word := {choice.lower(): choice for choice in choices}.get(value.lower())) is None:
        raise InputError(f"{name} must be one of {', '.join(choices)}; not {value!r}.")
    return word


def paths_in(given: str | Path | Iterable[str | Path]) -> list[Path]:
    """Return several paths as a list, and a single one as a list of one."""
    return [Path(path) for path in ([given] if isinstance(given, str | Path) else given)]
