"""A folder of numbered flights or walks."""

from pathlib import Path


def next_folder(parent: Path, noun: str) -> Path:
    """The next capture's folder. Numbers serve as names, since a Pi may not know the date."""
    numbers = [path.name.removeprefix(f"{noun}-") for path in parent.glob(f"{noun}-*")]
    return parent / f"{noun}-{max((int(n) for n in numbers if n.isdigit()), default=0) + 1:03d}"
