"""Which published flights train and test in each scenario, and the paper's patch studies."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scenario:
    """A kind of published flight, and the numbers of those that train and that test."""

    name: str
    kind: str  # The folder in the data set.
    train: tuple[int, ...]
    test: tuple[int, ...]


# Flight 008 is left out, since two thirds of it are noise. 006 and 017 are the authors' own split.
SHADOWING = Scenario(
    "intense shadowing", "usrp", tuple(n for n in range(18) if n not in (6, 8, 17)), (6, 17)
)
# The paper does not split these. Ours alternates along the distance to the transmitter.
NEAR = Scenario("line of sight, 20 to 45 m", "usrp", (40, 42), (41, 43))
FAR = Scenario("line of sight, 60 to 100 m", "usrp", (22, 34), (24, 35))
LINE_OF_SIGHT = Scenario("line of sight", "usrp", NEAR.train + FAR.train, NEAR.test + FAR.test)
# 001 and 002 are two records of one flight, so these tests are not independent.
CELLULAR = Scenario("4G RSRP", "4g/rsrp", (0, 1), (2,))
QUALITY = Scenario("4G RSRQ", "4g/rsrq", (0, 1), (2,))
CREDIT = (
    "Trained on flights published by Shrestha, Ha, Viet and Romero (arXiv 2310.11036; MIT licence)."
)


@dataclass(frozen=True)
class Layout:
    """A study's patches: their side, their grid, and the counts of observations to try."""

    side_m: float
    spacing_m: float
    observations: tuple[int, ...]


PATCH_STUDIES = {
    "usrp-19": (SHADOWING, Layout(19.2, 1.2, (10, 30, 60, 100))),
    "usrp-38": (SHADOWING, Layout(38.4, 1.2, (40, 75, 110, 150))),
    "los-19": (LINE_OF_SIGHT, Layout(19.2, 1.2, (10, 30, 60, 100))),
    "4g-64": (CELLULAR, Layout(64, 4, (10, 30, 60, 100))),
    "rsrq-64": (QUALITY, Layout(64, 4, (10, 30, 60, 100))),
}
