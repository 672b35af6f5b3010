"""The array type used in annotations. Docstrings give shape and dtype."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
