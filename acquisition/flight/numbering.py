"""A folder of numbered flights."""

from pathlib import Path


def next_folder(parent: Path) -> Path:
    """The folder for the next flight. They are numbered, since a Pi without a network does not know the date."""
    numbers = [path.name[7:] for path in parent.glob("flight-*")]
    return parent / f"flight-{max((int(n) for n in numbers if n.isdigit()), default=0) + 1:03d}"
