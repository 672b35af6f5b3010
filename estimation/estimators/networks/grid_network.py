"""A convolutional network as a map estimator: dB in, dB out, whatever the reference and size."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from radiosurvey.estimation.estimators.networks import convolutions
from radiosurvey.estimation.estimators.networks.card import Design
from radiosurvey.estimation.estimators.networks.network import Network

Layers = Callable[[int, Design], nn.Module]
_UNIT_DB = 8.0
_NEPERS_PER_DB = math.log(10) / 10
_UNCERTAINTY_SHARE = 4  # That branch learns from one example in so many, which saves time.


class GridNetwork(Network):
    """Wraps convolutional layers so that they take and give levels in dB, on a grid of any size.

    `layers` makes them for a number of input channels, and `std_layers` any second set, which
    estimates the uncertainty.
    """

    def __init__(self, design: Design, layers: Layers, std_layers: Layers | None) -> None:
        super().__init__()
        bases = design.bases
        self.bases = bases.matrix() if bases else None
        inputs = (len(bases.frequencies_hz) if bases else 1) + 1 + len(design.helpers)
        self.mean = layers(inputs, design)
        self.uncertainty = std_layers(inputs + 1, design) if std_layers else None

    def forward(
        self, levels: Tensor, buildings: Tensor, helper_maps: Tensor, std_count: int = 0
    ) -> tuple[Tensor, Tensor]:
        """Return the maps, and the standard deviations of the first `std_count` of them, in dB.

        All are (batch, channels, x, y). `levels` has a channel for each frequency, and is NaN where
        nothing was observed. `buildings` is 1 inside them. `helper_maps` has a channel for each
        helper, such as FRADE's classical estimators.
        """
        centre = levels.nanmean(dim=(1, 2, 3), keepdim=True)
        mask = levels[:, :1].isfinite().float() - buildings
        parts = [
            ((levels - centre) / _UNIT_DB).nan_to_num(),
            mask,
            (helper_maps - centre) / _UNIT_DB,
        ]
        width, depth = levels.shape[2:]
        padding = (0, -depth % convolutions.REDUCTION, 0, -width % convolutions.REDUCTION)
        picture = nn.functional.pad(torch.cat(parts, 1), padding)
        picture = picture.contiguous(memory_format=torch.channels_last)
        with convolutions.quick_arithmetic(picture.device, self.training):
            mean = self.mean(picture).float()
            absolute_error = mean[:0]
            if self.uncertainty and std_count:
                logarithm = self.uncertainty(torch.cat([picture, mean.detach()], 1)[:std_count])
                absolute_error = (logarithm.float() - 1).clamp(max=4).exp()
        mean_db = self._expanded(_UNIT_DB * mean[..., :width, :depth])
        std_db = _UNIT_DB * math.sqrt(math.pi / 2) * absolute_error[..., :width, :depth]
        return centre + mean_db, std_db

    def assess(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Return the loss, and the mean squared error in dB². A NaN target is not scored."""
        count = -(-len(batch["target"]) // _UNCERTAINTY_SHARE)
        mean_db, std_db = self(batch["levels"], batch["buildings"], batch["helper_maps"], count)
        scored = batch["target"].isfinite()
        weights = scored / scored.sum(dim=(1, 2, 3), keepdim=True).clamp(min=1)
        error_db = mean_db - batch["target"].nan_to_num()
        loss = squared_db2 = (weights * error_db**2).sum() / len(weights)
        if self.uncertainty:
            gap_db = std_db * math.sqrt(2 / math.pi) - error_db[:count].detach().abs()
            loss = loss + (weights[:count] * gap_db**2).sum() / count
        return loss / _UNIT_DB**2, squared_db2

    def _expanded(self, coefficients_db: Tensor) -> Tensor:
        """The basis-expansion layer: one map for each basis is mixed in natural units."""
        if self.bases is None:
            return coefficients_db
        bases = coefficients_db.new_tensor(self.bases * self.bases.shape[1] / len(self.bases))
        power = (_NEPERS_PER_DB * coefficients_db.clamp(-150, 150)).exp()
        return torch.einsum("nbxy,bf->nfxy", power, bases).log() / _NEPERS_PER_DB
