"""The verdict on a flight: whether its readings can be trusted, and what to fly again."""

from dataclasses import dataclass, field

from radiosurvey.acquisition.core.findings import Finding


@dataclass(frozen=True)
class Verdict:
    """What `inspect` finds.

    Attributes
    ----------
    findings : list of Finding
        One for each check: its `name`, `status` ("pass", "warn", "fail" or "untested"), `value`,
        `detail` and `remedy`.
    lines_to_refly : list of int
        The survey's lines that lack readings.
    """

    findings: list[Finding]
    lines_to_refly: list[int] = field(default_factory=list)

    @property
    def word(self) -> str:
        """The verdict: "bad" if a check fails, "usable" if one warns, and otherwise "good"."""
        statuses = {item.status for item in self.findings}
        return "bad" if "fail" in statuses else "usable" if "warn" in statuses else "good"

    @property
    def of_sortie(self) -> str:
        """The same word, but "incomplete" for a sortie that only lacks lines."""
        failed = [item.name for item in self.findings if item.status == "fail"]
        return "incomplete" if failed == ["coverage"] else self.word
