"""What a sortie is expected to do for a map."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.next_flight.need import Need, Stretch


@dataclass(frozen=True)
class Gain:
    """The expected error of a map, before and after a sortie.

    Attributes
    ----------
    before, after : float
        The RMS error in dB. With a threshold, the share of the area on the wrong side of it.
    threshold_db : float or None
        The level whose contour the sortie is for, in `unit`.
    """

    before: float
    after: float
    threshold_db: float | None
    unit: str
    needs: Sequence[Need] = field(repr=False, compare=False)  # For each height, and
    left: Sequence[Array] = field(repr=False, compare=False)  # its pixels' error afterwards.

    @classmethod
    def of(
        cls,
        needs: Sequence[Need],
        stretches: Sequence[Stretch],
        threshold_db: float | None,
        unit: str,
    ) -> Self:
        """Find what measuring some stretches will gain."""
        left, power = (
            [need.error_after(stretches) for need in needs],
            0.5 if threshold_db is None else 1,
        )
        before, after = (float(np.mean(e)) ** power for e in ([n.error for n in needs], left))
        return cls(before, after, threshold_db, unit, needs, left)

    def __str__(self) -> str:
        less = f"{1 - self.after / self.before:.0%} less"
        if self.threshold_db is None:
            return (
                f"Expected RMS error of the map: {self.before:.2f} dB now, "
                f"{self.after:.2f} dB after ({less})"
            )
        return (
            f"Expected area on the wrong side of {self.threshold_db:g} {self.unit}: "
            f"{self.before:.1%} now, {self.after:.1%} after ({less})"
        )
