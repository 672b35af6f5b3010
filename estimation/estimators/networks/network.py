"""What the training loop and the estimators need of a PyTorch network."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from radiosurvey.acquisition.core.arrays import Array


class Network(nn.Module, ABC):
    """A module whose `forward` returns estimates and their standard deviations, in dB."""

    @abstractmethod
    def assess(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Return the loss on a batch of examples, and the mean squared error in dB²."""

    def evaluate(self, *inputs: Array, **options: Any) -> list[Array]:
        """Run `forward` on NumPy arrays.

        It uses one thread, since inputs are small and a study keeps every core busy already.
        """
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.inference_mode():
                tensors = (torch.tensor(array, dtype=torch.float32) for array in inputs)
                return [output.numpy() for output in self(*tensors, **options)]
        finally:
            torch.set_num_threads(threads)
