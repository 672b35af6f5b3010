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
        self._alike: dict[torch.Size, list[Tensor]] = {}  # Kernels of one shape step together.
        for weights in network.parameters():
            if weights.ndim > 1 and min(weights.shape[:2]) >= _LEAST_CHANNELS:
                self._alike.setdefault(weights.shape, []).append(weights)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Take one step along the gradients."""
        for kernels in self._alike.values():
            ahead = torch.stack([*map(self._ahead, kernels)]).flatten(2)
            size = self.param_groups[0]["lr"] * _RMS * max(ahead.shape[1:]) ** 0.5
            for kernel, direction in zip(kernels, _orthogonal(ahead), strict=True):
                kernel.sub_(direction.view(kernel.shape), alpha=size)
        return super().step()

    def _ahead(self, kernel: Tensor) -> Tensor:
        """Take the gradient from a kernel, so that Adam passes it over, and add the momentum."""
        gradient, kernel.grad = kernel.grad, None
        assert gradient is not None
        state = self.state[kernel]
        if not state:
            state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(kernel)}
        return gradient.lerp_(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Bring all singular values of each matrix near 1, by Newton and Schulz's iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    with quick_arithmetic(matrices.device):
        for _ in range(_ITERATIONS):
            gram = matrices @ matrices.mT
            mixed = gram.baddbmm(gram, gram, beta=_B, alpha=_C)
            matrices = torch.baddbmm(matrices, mixed, matrices, beta=_A)
    return matrices.float()
