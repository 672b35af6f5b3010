"""Small array helpers, in single precision for speed."""

import numpy as np

from radiosurvey.acquisition.core.arrays import Array

TINY = 1e-30  # Keeps a division or a logarithm finite where the samples are all zero.


def phasors(cycles: Array) -> Array:
    """Return exp(2j pi cycles) as complex64."""
    angles = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(2 * np.pi)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def power_of(values: Array) -> Array:
    """Return the squared magnitude of each complex value."""
    power: Array = np.abs(values)
    power *= power
    return power


def row_products(first: Array, second: Array) -> Array:
    """Return the real part of the inner product along the last axis, of complex64 arrays."""
    products: Array = np.einsum("...k,...k->...", first.view(np.float32), second.view(np.float32))
    return products


def windows_of(samples: Array, length: int) -> Array:
    """Return a view of every run of `length` samples in a contiguous array. NumPy's is slower."""
    shape, step = (len(samples) - length + 1, length), samples.itemsize
    return np.ndarray(shape, samples.dtype, samples.data, strides=(step, step))


def median(values: Array) -> float:
    """Return the middle value, or the upper of the two. It is far quicker than NumPy's."""
    return float(np.partition(values, values.size // 2, axis=None)[values.size // 2])


def surprise(energy: Array, dimensions: Array | float) -> Array:
    """Return about -ln of the chance that noise has so much energy in so many complex dimensions.

    `energy` is in units of the noise power of one dimension. This is the Chernoff bound.
    """
    ratio = np.maximum(energy / dimensions, 1)
    result: Array = dimensions * (ratio - 1 - np.log(ratio))
    return result
