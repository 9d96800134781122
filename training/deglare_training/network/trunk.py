"""The paper's encoder, bottleneck and decoder, between the first ConvUnit and the last."""

from torch import Tensor, nn
from torch.nn import functional

from deglare_training.network.cfblock import CFBlock
from deglare_training.network.config import NetworkConfig
from deglare_training.network.layers import ConvUnit, GatedConv, Residual, conv
from deglare_training.network.lft import LFTModule


class FusionBlock(nn.Module):
    """A gated convolution and a D-Conv for the neighbourhood, beside a CFBlock for the whole image."""

    def __init__(self, config: NetworkConfig, dilation: int) -> None:
        super().__init__()
        width = config.widths[2]
        gated = GatedConv(width, 3, config.small_kernel)
        self.local = nn.Sequential(gated, ConvUnit(width, width, dilation=dilation))
        self.context = CFBlock(width, config.context_grid) if config.cfblock else None

    def forward(self, x: Tensor) -> Tensor:
        fused = x + self.local(x)
        return fused if self.context is None else fused + self.context(x)


def _down(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(ConvUnit(inputs, outputs, stride=2), ConvUnit(outputs, outputs, dilation=2))


def _up(inputs: int, outputs: int, lft: bool) -> nn.Module:
    transform = LFTModule(outputs) if lft else nn.BatchNorm2d(outputs)
    # The last layer also returns onnxruntime to its blocked layout, in which resizing is fast.
    return nn.Sequential(ConvUnit(inputs, outputs), transform, conv(outputs, outputs, 1))


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="bilinear")


class Trunk(nn.Module):
    """Keeps the size and width of its input, whose sides are multiples of 4."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        fine, middle, coarse = config.widths
        kernel = config.small_kernel
        self.down1, self.down2 = _down(fine, middle), _down(middle, coarse)
        self.bottleneck = nn.Sequential(*(FusionBlock(config, dilation) for dilation in (1, 2, 3)))
        self.up2, self.up1 = _up(coarse, middle, config.lft), _up(middle, fine, config.lft)
        self.finish = nn.Sequential(GatedConv(fine, kernel, kernel), Residual(fine, kernel))

    def forward(self, fine: Tensor) -> Tensor:
        middle = self.down1(fine)
        coarse = self.bottleneck(self.down2(middle))
        middle = middle + _doubled(self.up2(coarse))
        return self.finish(fine + _doubled(self.up1(middle)))
