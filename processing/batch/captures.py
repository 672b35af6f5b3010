"""Finds the captures under some paths, and names them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from radiosurvey.acquisition.capture.folder import HEADER
from radiosurvey.acquisition.receivers.radio.capture import DATA, META
from radiosurvey.processing.measures import sigmf_files
from radiosurvey.processing.measures.sigmf_files import archive_suffix

_META, _DATA = sigmf_files.META, sigmf_files.DATA


def find_captures(paths: Sequence[Path]) -> list[Path]:
    """Flight folders and SigMF recordings. Any other folder is a campaign, and is searched."""
    found = (capture_path for path in paths for capture_path in [*_captures_in(path)] or [path])
    return list({path.resolve(): path for path in found}.values())


def _captures_in(path: Path) -> Iterator[Path]:
    if path.name in (META, DATA) and (path.parent / HEADER).exists():
        yield path.parent
    elif path.suffix in (_META, _DATA):
        yield path.with_suffix(_META)
    elif (path / HEADER).exists() or (archive_suffix(path) and path.is_file()):
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            is_recording = child.suffix == _META or archive_suffix(child)
            if not child.name.startswith(".") and (is_recording or child.is_dir()):
                yield from _captures_in(child)


def capture_names(captures: list[Path]) -> list[str]:
    """Each capture's name, with as many of its parent folders as tell it from the others."""
    parts = [[*path.resolve().parts[1:-1], _stem(path.resolve())] for path in captures]
    names = [part[-1] for part in parts]
    for depth in range(2, max(map(len, parts), default=0) + 1):
        uses = Counter(name.lower() for name in names)
        names = [
            "-".join(part[-depth:]) if uses[name.lower()] > 1 else name
            for name, part in zip(names, parts, strict=True)
        ]
    uses = Counter(name.lower() for name in names)
    return [f"{name}-{n}" if uses[name.lower()] > 1 else name for n, name in enumerate(names, 1)]


def _stem(path: Path) -> str:
    return path.name[: len(path.name) - len(archive_suffix(path))].removesuffix(_META)
