"""The layers of the published networks. Each maps pictures to pictures of the same size.

Outputs are linear and weights start as He advises, in all of them: levels are centred, so half of
them are negative, and deep stacks without normalisation learn slowly from a smaller start.
"""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

REDUCTION = 8  # Three poolings. The side of a picture must be a multiple of it.


def quick_arithmetic(device: torch.device, wanted: bool = True) -> torch.autocast:
    """Return a context that computes in bfloat16, on the processors and GPUs that have it."""
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.autocast("cuda", torch.bfloat16, enabled=wanted)
    quicker = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast("cpu", enabled=wanted and quicker)


def cnn1(inputs: int) -> nn.Module:
    """Make CNN 1, a wide autoencoder from `inputs` channels to one."""
    stack = partial(_stack, kernel=4, slope=0.2)
    up = partial(nn.Upsample, scale_factor=2)
    return nn.Sequential(
        *(stack(inputs, 128), stack(128, 128, 128, kernel=3), nn.MaxPool2d(2)),
        *(stack(128, 256, 256, 256), nn.MaxPool2d(2)),
        *(stack(256, 512, 512, 512), nn.MaxPool2d(2)),
        stack(512, 1024, 1024),
        *(up(), stack(1024, 512, 512, 512)),
        *(up(), stack(512, 256, 256, 256)),
        *(up(), stack(256, 128, 128, 128), _output(128, 1, kernel=4)),
    )


def autoencoder(inputs: int, outputs: int = 1, filters: int = 32, depth: int = 3) -> nn.Module:
    """Make a narrow autoencoder from `inputs` channels to `outputs`; with 32 filters, CNN 4.

    Its code has four channels at an eighth of the picture's size. Each of its six stages has
    `depth` convolutions.
    """
    stack, wide = partial(_stack, slope=0.3), (filters,) * depth
    up = partial(nn.Upsample, scale_factor=2, mode="bilinear")
    return nn.Sequential(
        *(stack(inputs, *wide), nn.AvgPool2d(2)),
        *(stack(filters, *wide), nn.AvgPool2d(2)),
        *(stack(filters, *wide), nn.AvgPool2d(2)),
        stack(filters, 4, 4),
        *(up(), stack(4, *wide)),
        *(up(), stack(filters, *wide)),
        *(up(), stack(*wide), _output(filters, outputs)),
    )


class UNet(nn.Module):
    """A U-Net of three levels. It is CNN 3, and with five inputs FRADE."""

    def __init__(self, inputs: int, filters: int = 64) -> None:
        super().__init__()
        widths = (filters, 2 * filters, 4 * filters)
        self.down = nn.ModuleList(_stack(a, b, b) for a, b in pairwise((inputs, *widths)))
        self.bottom = _stack(*(widths[-1],) * 3)
        self.widen = nn.ModuleList(nn.ConvTranspose2d(n, n, 2, stride=2) for n in widths[::-1])
        self.up = nn.ModuleList(_stack(2 * n, n, n // 2) for n in widths[::-1])
        self.last = nn.Sequential(_stack(filters // 2, 8), _output(8, 1))

    def forward(self, picture: Tensor) -> Tensor:
        """Turn pictures (batch, inputs, x, y) into estimates (batch, 1, x, y)."""
        skips = []
        for stage in self.down:
            skips.append(stage(picture))
            picture = nn.functional.max_pool2d(skips[-1], 2)
        picture = self.bottom(picture)
        for widen, stage in zip(self.widen, self.up, strict=True):
            picture = stage(torch.cat([widen(picture), skips.pop()], 1))
        estimate: Tensor = self.last(picture)
        return estimate


class TwoUNets(nn.Module):
    """CNN 2: the second reads the first one's estimate beside the input."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.first, self.second = UNet(inputs), UNet(inputs + 1)

    def forward(self, picture: Tensor) -> Tensor:
        """Turn pictures (batch, inputs, x, y) into estimates (batch, 1, x, y)."""
        estimate: Tensor = self.second(torch.cat([picture, self.first(picture)], 1))
        return estimate


def _stack(*channels: int, kernel: int = 3, slope: float = 0.2) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(channels):
        layers += [_convolution(inputs, outputs, kernel, slope, 1.0), nn.LeakyReLU(slope, True)]
    return nn.Sequential(*layers)


def _output(inputs: int, outputs: int, kernel: int = 3) -> nn.Module:
    return _convolution(inputs, outputs, kernel, 1.0, 0.1)


def _convolution(inputs: int, outputs: int, kernel: int, slope: float, gain: float) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, padding=(kernel - 1) // 2)
    with torch.no_grad():
        nn.init.kaiming_normal_(layer.weight, slope).mul_(gain)
        assert layer.bias is not None
        layer.bias.zero_()
    return layer if kernel % 2 else nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), layer)
