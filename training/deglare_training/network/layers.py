"""The paper's plain building blocks. `lean` ones use only what an int8 convolution does for nothing."""

from collections.abc import Callable
from typing import TypeVar

from torch import Tensor, nn

from deglare_training.network.rounding import RoundedConv, Rounding, rounding

SLOPE = 0.2
LEVELS = 32.0
"""Grey levels to one unit of a feature. It scales weights, not images, to save passes over memory."""
TrunkCall = Callable[[Tensor], Tensor]
Layer = TypeVar("Layer", bound=nn.Module)


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> RoundedConv:
    return RoundedConv(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation)


def plain_conv(inputs: int, outputs: int) -> nn.Conv2d:
    """One that stays in floating point in every graph."""
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def zeroed(layer: Layer) -> Layer:
    """A layer that adds nothing until it has learnt something."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class ConvUnit(nn.Sequential):
    """A convolution and a leaky ReLU, or a plain one if `lean`. With a dilation it is the paper's D-Conv."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1, *, lean: bool
    ) -> None:
        layer = conv(inputs, outputs, kernel, stride, dilation)
        nn.init.kaiming_normal_(layer.weight, 2 * SLOPE if lean else SLOPE)
        super().__init__(layer, nn.ReLU(True) if lean else nn.LeakyReLU(SLOPE, True), rounding(lean))


class GatedConv(nn.Module):
    """Features, each let through as far as a learnt mask says."""

    def __init__(self, width: int, kernel: int, gate_kernel: int, lean: bool) -> None:
        super().__init__()
        self.features = ConvUnit(width, width, kernel, lean=lean)
        self.gate = conv(width, width, gate_kernel)
        self.mask = Rounding((0, 1)) if lean else None
        self.product = rounding(lean)

    def forward(self, x: Tensor) -> Tensor:
        if self.mask is None:
            return self.features(x) * self.gate(x).sigmoid()
        # The sigmoid's tangent, cut off at 0 and 1, as rounding to a byte does anyway.
        return self.product(self.features(x) * self.mask(self.gate.scaled(x, 0.25, 0.5).clamp(0, 1)))


class Residual(nn.Module):
    def __init__(self, width: int, kernel: int, lean: bool) -> None:
        super().__init__()
        unit = ConvUnit(width, width, kernel, lean=lean)
        self.branch = nn.Sequential(unit, conv(width, width, kernel), rounding(lean))
        self.sum = rounding(lean)

    def forward(self, x: Tensor) -> Tensor:
        return self.sum(x + self.branch(x))
