"""Options and signal handling that several commands share."""

import gc
import math
import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)
survey_argument = click.argument("survey_path", metavar="SURVEY", type=PATH)
force_option = click.option("--force", is_flag=True, help="Replace an earlier output of this kind.")
jobs_option = click.option(
    "-j", "--jobs", type=click.IntRange(1, 1024), help="Worker processes.  [default: all cores]"
)
lines_option = click.option("--lines", metavar="LIST", help="Only these lines, such as 3,7-9.")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")


class Number(click.FloatRange):
    """A finite number in a range. click's own range lets NaN through."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is no number.", param, ctx)


def _seconds(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if clock := re.fullmatch(r"([+-]?)(\d{1,6}):(\d\d)(?::(\d\d(?:\.\d+)?))?", text or ""):
        hours, minutes, seconds = map(float, clock.groups("0")[1:])
        return (-1 if clock[1] == "-" else 1) * (3600 * hours + 60 * minutes + seconds)
    return None if text is None else float(Number(-5e9, 5e9).convert(text, option, context))


def clock_offset_option(what: str) -> Callable[[Command], Command]:
    """Make the option --clock-offset, for the times of `what`."""
    text = f"Add this, or H:MM[:SS], to the {what}'s times to get the track's."
    return click.option("--clock-offset", callback=_seconds, metavar="SECONDS", help=text)


def output_option(
    what: str, metavar: str = "DIR", default: str | None = None
) -> Callable[[Command], Command]:
    """Make the option -o, with `what` as its help. It is required unless it has a default."""
    settings: dict[str, Any] = {"default": default} if default else {"required": True}
    return click.option(
        "-o", "--output", type=PATH, metavar=metavar, help=what, show_default=True, **settings
    )


def figure_options(colours: bool = True) -> Callable[[Command], Command]:
    """Make the options that `FigureStyle.of` takes. Without `colours`: `formats` and `title`."""
    options = [
        click.option(
            "--format",
            "formats",
            multiple=True,
            metavar="png|pdf|svg",
            help="Of the figures in a folder. Repeat it for several.  [default: png]",
        ),
        click.option("--title", metavar="TEXT", help='Above the figure; "" for none.'),
    ]
    if colours:
        options += [
            click.option(
                "--colour-range",
                "--color-range",
                type=float,
                nargs=2,
                metavar="LOW HIGH",
                help="The ends of the colour scale.  [default: the data's]",
            ),
            click.option(
                "--colour-map",
                "--color-map",
                metavar="NAME",
                help="One of matplotlib's, such as turbo.",
            ),
        ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def after_options(command: Command) -> Command:
    """Add the options that choose a sortie from earlier flights."""
    level = "With --after: improve the contour of this level, in the set's unit."
    minutes = "With --after: the time from arming to landing.  [default: the battery's]"
    after = "In place of the lines, the sortie that most improves this set's map."
    command = click.option("--threshold", type=float, metavar="DB", help=level)(command)
    command = click.option("--minutes", type=float, metavar="M", help=minutes)(command)
    return click.option("--after", type=PATH, metavar="SET", help=after)(command)


def measure_option(what: str) -> Callable[[Command], Command]:
    """Make the option --measure. Its function checks the name, so that --help loads no library."""
    return click.option("--measure", metavar="beacon|band|lte", help=what)


@contextmanager
def importing() -> Iterator[None]:
    """Keep the garbage collector from searching the libraries that a command imports in here."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        click.get_current_context().call_on_close(gc.unfreeze)


@contextmanager
def stop_on_signals(stop: threading.Event) -> Iterator[None]:
    """Set an event on Ctrl-C or SIGTERM during a `with` block."""
    numbers = signal.SIGINT, signal.SIGTERM
    previous = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
