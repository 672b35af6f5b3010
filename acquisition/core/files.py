"""Checks on inputs, and outputs that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError, OverwriteError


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
            f"{path} has {size / 1e6:,.1f} MB; the limit for {what} is {max_bytes / 1e6:,.0f} MB."
        )


def refuse_overwrite(*paths: Path, force: bool) -> None:
    """Refuse outputs that exist, unless forced, or that cannot be files. Call before long work."""
    for path in paths:
        if blocker := next((parent for parent in path.parents if parent.is_file()), None):
            raise OverwriteError(f"{blocker} is a file; a folder is needed under that name.")
        if path.is_dir():
            raise OverwriteError(f"{path} is a folder; a file is to be written under that name.")
        if path.exists() and not force:
            raise OverwriteError(f"{path} exists; choose another output or pass --force.")


@contextmanager
def atomic_output(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file atomically, replacing any that exists."""
    with atomic_output(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file atomically, replacing any that exists."""
    write_bytes(path, text.encode())
