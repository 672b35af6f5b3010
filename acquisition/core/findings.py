"""One row of a pre-flight check or of a verdict on a flight."""

from dataclasses import dataclass
from typing import Literal

# "untested" says that nothing is known, and changes no verdict.
Status = Literal["pass", "warn", "fail", "untested"]


@dataclass(frozen=True)
class Finding:
    """The result of one check: its status, the value measured, and what to do about it."""

    name: str
    status: Status
    value: float | None
    detail: str
    remedy: str = ""


def finding(name: str, status: Status, value: float | None, detail: str, remedy: str) -> Finding:
    """A finding that keeps its remedy only if it needs one."""
    number = None if value is None else float(value)
    return Finding(name, status, number, detail, "" if status == "pass" else remedy)


def grade(value: float, warn_above: float, fail_above: float) -> Status:
    """Return the status of a value for which lower is better."""
    return "fail" if value > fail_above else "warn" if value > warn_above else "pass"


def required(met: bool) -> Status:
    """The status of a check that can only pass or fail."""
    return "pass" if met else "fail"
