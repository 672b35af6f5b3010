"""Checks on inputs, and files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError, WriteError


def require_file(path: Path, what: str, max_bytes: int | None = None) -> None:
    """Refuse a missing, empty or oversized input. `what` reads like "a survey file"."""
    if not path.exists():
        raise InputError(f"{path} does not exist; expected {what}.")
    if not path.is_file():
        raise InputError(f"{path} is not a file; expected {what}.")
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path} is empty; expected {what}.")
    if max_bytes is not None and size > max_bytes:
        raise InputError(
            f"{path} has {size / 1e6:,.2f} MB; the limit for {what} is {max_bytes / 1e6:,g} MB."
        )


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Report the system's errors in a `with` block as a `WriteError` that names `path`."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(error.errno, error.strerror or str(error), str(path)) from None


@contextmanager
def atomic_output(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` on success.

    It replaces any file. One that the user has named is guarded by `outputs.output.Output`.

    Write to it with Python's own files only. On a full disk HDF5 crashes and GDAL carries on, so
    such libraries write to memory, and `write_bytes` stores the result.
    """
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
    with write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    """Write a file atomically, replacing any that exists."""
    with atomic_output(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file atomically, replacing any that exists."""
    write_bytes(path, text.encode())
