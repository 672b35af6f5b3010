"""The network inside `hybrid`: it attends to the readings around a point, and corrects `auto`."""

import torch
from torch import Tensor, nn

from radiosurvey.estimation.estimators.networks import neighbourhood
from radiosurvey.estimation.estimators.networks.card import Size
from radiosurvey.estimation.estimators.networks.convolutions import quick_arithmetic
from radiosurvey.estimation.estimators.networks.network import Network

_HEADS = 4
_FIELD_SHIFT, _READING_SHIFT = 1.5, 0.5  # At most, in `auto`'s deviations. A reading gets both.
_MAX_LOG_RATIO = 1.5
_SPREAD_WEIGHT = 0.3
_Z_90 = 1.645


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query_key_value = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.perceptron = nn.Sequential(nn.LayerNorm(width), _perceptron(width, width))

    def forward(self, tokens: Tensor, present: Tensor, kept: int) -> Tensor:
        """Only the first `kept` tokens are carried on."""
        parts = self.query_key_value(tokens).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = parts
        # On so few tokens, this is quicker than fused attention, or a softmax along the last axis.
        scores = key @ (query[:, :, :kept] * query.shape[-1] ** -0.5).mT
        hiding = present.to(scores.dtype).log()[:, None, :, None]  # -inf for an absent reading.
        attended = (scores + hiding).softmax(-2).mT @ value
        tokens = tokens[:, :kept] + attended.transpose(1, 2).flatten(2)
        return torch.add(tokens, self.perceptron(tokens))


class Corrector(Network):
    """An attention network that shifts `auto`'s estimate and rescales its uncertainty.

    Untrained, it changes nothing. Its shifts are bounded by `auto`'s own uncertainty.
    """

    def __init__(self, size: Size) -> None:
        super().__init__()
        self._size = size
        self.point = _perceptron(size.point_features, size.width)
        self.reading = _perceptron(size.reading_features, size.width)
        self.blocks = nn.ModuleList(_Block(size.width) for _ in range(size.blocks))
        self.head = nn.Linear(size.width, 4)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, point: Tensor, readings: Tensor, std_db: Tensor) -> tuple[Tensor, Tensor]:
        """Return shifts of the means and new deviations, from `neighbourhood.features`.

        Each is (points, 2) in dB: the field's, then a reading's.
        """
        present = nn.functional.pad(readings[..., neighbourhood.PRESENT] > 0, (1, 0), value=True)
        with quick_arithmetic(point.device, self.training):
            own = self.point(point[:, : self._size.point_features])[:, None]
            around = self.reading(readings[..., : self._size.reading_features])
            tokens = torch.cat([own, around + own], 1)
            for block in self.blocks:
                tokens = block(tokens, present, 1 if block is self.blocks[-1] else tokens.shape[1])
        out = self.head(tokens[:, 0].float())
        field_db, own_db = (std_db * torch.tanh(out[:, :2])).T
        shifts_db = torch.stack([_FIELD_SHIFT * field_db, _READING_SHIFT * own_db], 1).cumsum(1)
        return shifts_db, std_db * (_MAX_LOG_RATIO * torch.tanh(out[:, 2:])).exp()

    def assess(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Return the loss on a batch, and the mean squared error of the readings in dB²."""
        batch = {name: tensor.flatten(0, 1) for name, tensor in batch.items()}
        shift_db, std_db = self(batch["point"], batch["readings"], batch["std_db"])
        error_db = shift_db - batch["miss_db"]
        # Errors count against what is usual in their task, so that every kind of map has a say.
        relative = error_db / batch["unit_db"]
        mean_loss = nn.functional.huber_loss(relative, 0 * relative, "none", delta=4.0)
        # The pinball loss is least where the 90 % interval holds 90 %.
        beyond = ((error_db.detach() + batch["doubt_db"]).abs() - _Z_90 * std_db) / batch["std_db"]
        spread_loss = torch.maximum(0.9 * beyond, -0.1 * beyond)
        loss = (mean_loss + _SPREAD_WEIGHT * spread_loss).sum(1)
        return loss.mean(), (error_db + batch["doubt_db"])[:, 1].square().mean()


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 2 * outputs), nn.GELU(), nn.Linear(2 * outputs, outputs))
