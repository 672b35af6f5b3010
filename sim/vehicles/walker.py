"""Someone who walks or drives through the streets of the simulated town."""

import numpy as np

from radiosurvey.sim.world.site import TOWN


def _tour() -> list[complex]:
    """The corners, as east + 1j * north: each street that runs north, then each that runs east."""
    across_m, length_m = np.arange(TOWN.lines) * TOWN.line_spacing_m, TOWN.line_length_m
    ends_m = [(0, length_m), (length_m, 0)]
    northward = [complex(x, y) for n, x in enumerate(across_m) for y in ends_m[n % 2]]
    eastward = [complex(x, y) for n, y in enumerate(across_m) for x in ends_m[1 - n % 2]]
    return [*northward, *eastward[1:], complex(0, length_m), 0j]


_CORNERS = np.array(_tour())
_ALONG_M = np.append(0, np.cumsum(np.abs(np.diff(_CORNERS))))
NORTHWARD_M = float(_ALONG_M[2 * TOWN.lines - 1])  # By then it has seen the whole town.


class Walker:
    """Goes round and round the town at a steady pace. Vectors are east + 1j * north."""

    def __init__(self, pace_m_s: float) -> None:
        self._pace_m_s, self._gone_m, self._leg = pace_m_s, 0.0, 0
        self._corners, self._along_m = _CORNERS.tolist(), _ALONG_M.tolist()
        self.position, self.heading, self.velocity = 0j, 1j, 0j

    def go(self, seconds: float) -> None:
        """Go on for some time."""
        self._gone_m += self._pace_m_s * seconds
        if self._gone_m >= self._along_m[-1]:
            self._gone_m, self._leg = self._gone_m - self._along_m[-1], 0
        while self._gone_m >= self._along_m[self._leg + 1]:
            self._leg += 1
        start, end = self._corners[self._leg : self._leg + 2]
        self.heading = (end - start) / abs(end - start)
        self.position = start + self.heading * (self._gone_m - self._along_m[self._leg])
        self.velocity = self.heading * self._pace_m_s
