"""Muon for the weights between wide layers, and Adam for the rest."""

from typing import Any

import torch
from torch import Tensor, nn

from radiosurvey.estimation.estimators.networks.convolutions import quick_arithmetic

_MOMENTUM = 0.95
_RMS = 0.2  # That of a typical step of Adam, so that one rate serves both.
_ITERATIONS, _A, _B, _C = 5, 3.4445, -4.7750, 2.0315
_LEAST_CHANNELS = 16


class Optimiser(torch.optim.Adam):
    """Adam, except that weights between two wide layers step along their orthogonalised momentum.

    That is Muon, by Keller Jordan and others. PyTorch's own takes no convolutions.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__(network.parameters(), fused=True)
        self._kernels = [
            weights
            for weights in network.parameters()
            if weights.ndim > 1 and min(weights.shape[:2]) >= _LEAST_CHANNELS
        ]

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Take one step along the gradients."""
        for kernel in self._kernels:
            gradient, kernel.grad = kernel.grad, None  # Adam then passes it over.
            assert gradient is not None
            state = self.state[kernel]
            if not state:
                state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(kernel)}
            state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
            ahead = gradient.lerp(state["momentum"], _MOMENTUM).flatten(1)
            size = self.param_groups[0]["lr"] * _RMS * max(ahead.shape) ** 0.5
            kernel.sub_(_orthogonal(ahead).view(kernel.shape), alpha=size)
        return super().step()


def _orthogonal(matrix: Tensor) -> Tensor:
    """Bring all singular values of a matrix near 1, by Newton and Schulz's iteration."""
    matrix = matrix / (matrix.norm() + 1e-12)
    with quick_arithmetic(matrix.device):
        for _ in range(_ITERATIONS):
            gram = matrix @ matrix.T
            matrix = torch.addmm(
                matrix, torch.addmm(gram, gram, gram, beta=_B, alpha=_C), matrix, beta=_A
            )
    return matrix.float()
