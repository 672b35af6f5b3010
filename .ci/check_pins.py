"""Fails if this environment holds a package that a constraints file does not pin at that version.

Usage: VENV/bin/python .ci/check_pins.py CONSTRAINTS
"""

import sys
import sysconfig
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_EXEMPT = {"radiosurvey", "pip", "setuptools"}  # The last two come with a new environment.


def unpinned(constraints: str, installed: dict[str, str]) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in constraints.splitlines())
    pins = {
        canonicalize_name(pin.name): pin.specifier
        for pin in map(Requirement, filter(None, lines))
        if not pin.marker or pin.marker.evaluate()
    }
    return [
        f"{name} {version}"
        for name, version in sorted(installed.items())
        if (key := canonicalize_name(name)) not in _EXEMPT
        and (key not in pins or version not in pins[key])
    ]


if __name__ == "__main__":
    path = Path(sys.argv[1])
    own = distributions(path=[sysconfig.get_path("purelib")])  # Not the system's.
    if found := unpinned(path.read_text(encoding="utf-8"), {d.name: d.version for d in own}):
        sys.exit(f"Installed, but not pinned in {path}: {', '.join(found)}. Run `make pins`.")
