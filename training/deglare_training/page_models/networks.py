"""The networks. They use only layers that OpenCV 4.10 runs."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from deglare.document import damage_view, refining
from deglare.document.layout import MAPS
from deglare.document.mrz.characters import CLASSES, STRIDE
from deglare.document.mrz.lines import HEIGHT
from deglare.document.small_models import Kind
from deglare.document.upright import PATCH

_FEATURES = 6


def _layer(inputs: int, outputs: int, stride: int = 1, kernel: int = 3, dilation: int = 1) -> nn.Sequential:
    padding = (dilation * (kernel - 1) + 2 - stride) // 2
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class LayoutNetwork(nn.Module):
    """A U-Net, from `features` to the logits of `MAPS` at half their size."""

    def __init__(self) -> None:
        super().__init__()
        widths = (32, 48, 64, 64)
        self.stem = _layer(_FEATURES, 16, stride=2, kernel=4)
        self.down = nn.ModuleList(
            nn.Sequential(_layer(inputs, outputs, stride=2), _layer(outputs, outputs))
            for inputs, outputs in pairwise((16, *widths))
        )
        self.wide = _layer(widths[-1], widths[-1], dilation=2)
        self.overall = nn.Conv2d(widths[-1], widths[-1], 1)
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in pairwise(widths[::-1]))
        self.up = nn.ModuleList(_layer(width, width) for width in widths[-2::-1])
        self.spread = nn.ConvTranspose2d(widths[0], 16, 2, 2)
        self.head = nn.Conv2d(16, len(MAPS), 1)
        self.head.bias = nn.Parameter(torch.tensor([0.0, -3, -3, -2, -2, -3, -5, -5]))

    def forward(self, features: Tensor) -> Tensor:
        levels = [self.stem(features)]
        for down in self.down:
            levels.append(down(levels[-1]))
        x = levels.pop()
        x = x + self.wide(x + self.overall(nn.functional.adaptive_avg_pool2d(x, 1)))
        for narrow, up in zip(self.narrow, self.up, strict=True):
            x = up(nn.functional.interpolate(narrow(x), scale_factor=2.0) + levels.pop())
        return self.head(torch.relu(self.spread(x) + levels.pop()))


class DamageNetwork(nn.Module):
    """From `damage_view.features` to logits at half their size: lost print, print, and slight damage."""

    def __init__(self, kind: Kind) -> None:
        super().__init__()
        self.stem = nn.Sequential(_layer(damage_view.FEATURES[kind], 24, stride=2, kernel=4), _layer(24, 24))
        self.wide = nn.Sequential(
            _layer(24, 32, stride=2),
            _layer(32, 32),
            _layer(32, 32, dilation=2),
            nn.ConvTranspose2d(32, 24, 2, 2),
        )
        self.head = nn.Sequential(_layer(24, 16), last := nn.Conv2d(16, 3, 1))
        last.bias = nn.Parameter(torch.tensor([-5, -1, -3.5]))

    def forward(self, features: Tensor) -> Tensor:
        x = self.stem(features)
        return self.head(torch.relu(x + self.wide(x)))


class _Residual(nn.Conv2d):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__(width, width, 3, padding=dilation, dilation=dilation)

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x).relu()


class _Gated(nn.Module):
    """A product, with which a network can weigh one frame against another."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.value, self.gate = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.value(x) * self.gate(x)


class _Halved(nn.Sequential):
    """Layers that run at half the size. Their result is added to their input."""

    def __init__(self, outer: int, width: int, *layers: nn.Module) -> None:
        super().__init__(nn.Conv2d(outer, width, 2, 2), *layers, nn.Conv2d(width, outer, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x + nn.functional.interpolate(super().forward(x), scale_factor=2.0)


class RefineNetwork(nn.Sequential):
    """From `refining.features` to what the first plane lacks, at each cell's four pixels."""

    def __init__(self) -> None:
        coarse = _Halved(40, 40, _Residual(40), _Residual(40, dilation=2))
        super().__init__(
            nn.Conv2d(4 * refining.PLANES, 24, 1),
            _Gated(24),
            _Halved(24, 40, _Residual(40), coarse, _Residual(40)),
            _Gated(24),
            _Residual(24),
            last := nn.Conv2d(24, 4, 1),
        )
        for parameter in last.parameters():
            nn.init.zeros_(parameter)


class UprightNetwork(nn.Sequential):
    """From standardised patches to the logits of 0 to 3 quarter turns anticlockwise."""

    def __init__(self) -> None:
        super().__init__(
            _layer(1, 16, stride=2, kernel=4),
            _layer(16, 32, stride=2, kernel=4),
            _layer(32, 48),
            _layer(48, 64, stride=2),
            _layer(64, 128, kernel=1),
            nn.AvgPool2d(PATCH // 8),
            nn.Conv2d(128, 4, 1),
            nn.Flatten(),
        )


class ZoneNetwork(nn.Sequential):
    """From a normalised strip of any length to the logits of `CLASSES` at every fourth pixel."""

    def __init__(self) -> None:
        super().__init__(
            _layer(1, 16, stride=2, kernel=4),
            _layer(16, 24),
            _layer(24, 40, stride=2, kernel=4),
            _layer(40, 40),
            nn.Conv2d(40, 128, (HEIGHT // STRIDE, 3), padding=(0, 1), bias=False),
            nn.BatchNorm2d(128),
            nn.ReLU(inplace=True),
            _layer(128, 128, kernel=1),
            nn.Conv2d(128, CLASSES, 1),
        )
