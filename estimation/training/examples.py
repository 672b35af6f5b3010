"""What the training loop is fed with, and the ways to feed it quickly."""

from collections.abc import Callable, Sequence

import numpy as np

from radiosurvey.acquisition.core.arrays import Array

Example = dict[str, Array]
Examples = Callable[[np.random.Generator, int], Sequence[Example]]  # Draws so many.


class Pool:
    """Draws from `size` examples, each made once, for when making them costs more than learning.

    An example depends on `seed` and its number alone, so a resumed run meets the same ones.
    """

    def __init__(self, make: Examples, size: int, seed: int) -> None:
        self._make, self._size, self._seed = make, size, seed
        self._made: dict[int, Example] = {}

    def __call__(self, rng: np.random.Generator, count: int) -> list[Example]:
        numbers = rng.integers(self._size, size=count).tolist()
        for number in {number for number in numbers if number not in self._made}:
            (example,) = self._make(np.random.default_rng([self._seed, number, 0, 1]), 1)
            self._made[number] = example
        return [self._made[number] for number in numbers]


def turned(pictures: Examples) -> Examples:
    """Show each example, all of whose arrays end in (x, y), in one of a square's 8 symmetries."""

    def draw(rng: np.random.Generator, count: int) -> list[Example]:
        ways = rng.integers(8, size=count).tolist()
        return [
            {name: _turn(picture, way) for name, picture in example.items()}
            for example, way in zip(pictures(rng, count), ways, strict=True)
        ]

    return draw


def _turn(picture: Array, way: int) -> Array:
    picture = picture[..., :: -1 if way & 1 else 1, :: -1 if way & 2 else 1]
    return picture.swapaxes(-1, -2) if way & 4 else picture
