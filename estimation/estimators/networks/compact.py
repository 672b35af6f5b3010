"""Kernels in 4 or 8 bits a weight, for the models that come with radiosurvey."""

import torch
from torch import Tensor

_STEP = ".step"  # Ends the name of the factors that a kernel's whole numbers need.
_LARGE = 100_000  # Weights. Such a kernel averages out the rounding to 4 bits.
_STEP_PER_RMS, _MIDDLE = 0.335, 7.5  # Max's best step for 16 even levels of a Gaussian.


def packed(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the tensors with each kernel as whole numbers, and a factor for each filter."""
    result = dict(tensors)
    for name, kernel in tensors.items():
        if kernel.ndim != 4:
            continue
        if kernel.numel() < _LARGE or kernel.shape[1] % 2:
            step = kernel.abs().amax(dim=(1, 2, 3), keepdim=True).clamp(min=1e-30) / 127
            result[name] = (kernel / step).round().to(torch.int8)
        else:
            rms = kernel.square().mean(dim=(1, 2, 3), keepdim=True).sqrt()
            step = _STEP_PER_RMS * rms.clamp(min=1e-30)
            low, high = (kernel / step + _MIDDLE).round().clamp(0, 15).to(torch.uint8).chunk(2, 1)
            result[name] = low + 16 * high
        result[name + _STEP] = step
    return result


def unpacked(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Undo `packed`. Other tensors stay as they are."""
    result = dict(tensors)
    for name, numbers in tensors.items():
        if name + _STEP in tensors:
            if numbers.dtype == torch.uint8:
                numbers = torch.cat([numbers % 16, numbers // 16], 1) - _MIDDLE
            result[name] = numbers * result.pop(name + _STEP)
    return result
