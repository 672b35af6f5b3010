"""Tables, progress and logs on the terminal."""

import logging
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from radiosurvey.acquisition.core.findings import Finding

_COLOURS = {"pass": "green", "good": "green", "warn": "yellow", "fail": "red", "bad": "red"}


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table of plain text, with statuses and verdicts in colour."""
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell, style=_COLOURS.get(cell, "")) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 1000
    with console.capture() as capture:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in capture.get().splitlines()))


def print_findings(findings: Iterable[Finding]) -> None:
    """Print a table of checks, each with its result and any remedy."""
    rows = [(item.name, item.status, f"{item.detail}. {item.remedy}".strip()) for item in findings]
    print_table(["Check", "Result", "Finding"], rows)


@contextmanager
def _background_printer() -> Iterator[Callable[[str], None]]:
    """A terminal that stalls or vanishes, as SSH does out of range, must not hold up a flight."""
    lines: queue.Queue[str | None] = queue.Queue(1000)

    def offer(line: str | None) -> None:
        with suppress(queue.Full):
            lines.put_nowait(line)

    def drain() -> None:
        while (line := lines.get()) is not None:
            with suppress(OSError):
                print(line, file=sys.stderr, flush=True)

    thread = threading.Thread(target=drain, daemon=True)
    thread.start()
    try:
        yield offer
    finally:
        offer(None)
        thread.join(2)


class _Forgiving:
    """A standard stream that discards its text once nothing takes it any more."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._or_discard():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._or_discard():
            self._stream.flush()

    @contextmanager
    def _or_discard(self) -> Iterator[None]:
        try:
            yield
        except OSError:  # What is left in its buffer would also fail Python's exit.
            os.dup2(null := os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            os.close(null)


@contextmanager
def outliving_terminal() -> Iterator[None]:
    """Let a `with` block go on, and end well, if its terminal or pipe is closed. For Linux."""
    streams: list[Any] = [stream and _Forgiving(stream) for stream in (sys.stdout, sys.stderr)]
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
            yield
    finally:
        signal.signal(signal.SIGHUP, previous)


class _Handler(logging.Handler):
    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        self._show(record.getMessage())


@contextmanager
def _logging_to(show: Callable[[str], None]) -> Iterator[None]:
    logger = logging.getLogger("radiosurvey")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler := _Handler(show))
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def log_to_terminal() -> Iterator[None]:
    """Print the log of a field command, without ever making it wait."""
    with _background_printer() as show, _logging_to(show):
        yield


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Yield update(done, total, note). Without a terminal it prints a line for each tenth."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
    shown_tenth = -1
    with (
        Progress(*columns, console=console, disable=not console.is_terminal) as progress,
        _background_printer() as show,
    ):
        task = progress.add_task(label, total=None)

        def update(done: int, total: int, note: str = "") -> None:
            nonlocal shown_tenth
            text = f"{label} {done:,}/{total:,}{note}"
            progress.update(task, completed=done, total=total, description=text)
            if not console.is_terminal and total and 10 * done // total != shown_tenth:
                shown_tenth = 10 * done // total
                show(text)

        yield update


@contextmanager
def notes_on_terminal() -> Iterator[None]:
    """Print what the public functions log."""
    with _logging_to(click.echo):
        yield
