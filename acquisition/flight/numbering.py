"""A folder of numbered flights."""

from pathlib import Path


def next_folder(parent: Path) -> Path:
    """The next flight's folder. Numbers serve as names, since a Pi may not know the date."""
    numbers = [path.name[7:] for path in parent.glob("flight-*")]
    return parent / f"flight-{max((int(n) for n in numbers if n.isdigit()), default=0) + 1:03d}"
