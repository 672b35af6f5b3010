"""What the public functions share."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.outputs.output import Files, Output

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


def optional_output(
    folder: str | Path | None,
    what: str,
    files: Sequence[Files],
    force: bool,
    inputs: Iterable[object],
) -> Output | None:
    """Claim the output of a function that writes nothing unless it is given a folder."""
    if folder is None:
        refuse_unused("without an output", force=force)
        return None
    return Output(Path(folder), what, files, force=force, inputs=inputs)
