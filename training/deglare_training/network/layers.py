"""The paper's plain building blocks."""

from torch import Tensor, nn

SLOPE = 0.2


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation)


def zeroed(layer: nn.Conv2d) -> nn.Conv2d:
    """A layer that adds nothing until it has learnt something."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class ConvUnit(nn.Sequential):
    """A convolution and a leaky ReLU. With a dilation it is the paper's D-Conv."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1
    ) -> None:
        layer = conv(inputs, outputs, kernel, stride, dilation)
        nn.init.kaiming_normal_(layer.weight, SLOPE)
        super().__init__(layer, nn.LeakyReLU(SLOPE, inplace=True))


class GatedConv(nn.Module):
    """Features, each let through as far as a learnt mask says."""

    def __init__(self, width: int, kernel: int, gate_kernel: int) -> None:
        super().__init__()
        self.features = ConvUnit(width, width, kernel)
        self.gate = conv(width, width, gate_kernel)

    def forward(self, x: Tensor) -> Tensor:
        return self.features(x) * self.gate(x).sigmoid()


class Residual(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(ConvUnit(width, width, kernel), conv(width, width, kernel))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)
