"""The constraints files against pyproject.toml, and the check that CI runs on each environment."""

import runpy
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14"])
@pytest.mark.parametrize("file", ["constraints.txt", "constraints-uhd.txt"])
def test_each_requirement_has_one_pin_that_satisfies_it(file, python):
    def applying(lines):
        here = {"python_version": python, "python_full_version": f"{python}.0"}
        found = (Requirement(line) for line in lines if not line.startswith("#"))
        return [each for each in found if not each.marker or each.marker.evaluate(here)]

    content = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    needed = content["build-system"]["requires"] + content["project"]["dependencies"]
    if file == "constraints.txt":
        for extra in content["project"]["optional-dependencies"].values():
            needed += extra
    else:
        needed = [line for line in needed if Requirement(line).name != "numpy"]  # The system's.
    pins = applying((ROOT / file).read_text(encoding="utf-8").splitlines())
    for requirement in applying(needed):
        name = canonicalize_name(requirement.name)
        versions = [str(pin.specifier).removeprefix("==") for pin in pins if pin.name == name]
        fits = [version in requirement.specifier for version in versions]
        assert fits == [True], f"{requirement} is pinned at {versions}. Run `make pins`."


def test_installed_packages_without_their_pin_are_named():
    unpinned = runpy.run_path(str(ROOT / ".ci" / "check_pins.py"))["unpinned"]
    pins = "# Made.\ntorch==2.0\na-b==1.0\nstale==1.0\nelsewhere==1.0 ; python_version < '3'\n"
    installed = {"torch": "2.0+cpu", "A_b": "1.0", "stale": "1.1", "elsewhere": "1.0", "new": "3"}
    assert unpinned(pins, installed) == ["elsewhere 1.0", "new 3", "stale 1.1"]
