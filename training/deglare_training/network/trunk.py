"""The paper's encoder, bottleneck and decoder, between the first ConvUnit and the last."""

from torch import Tensor, nn
from torch.nn import functional

from deglare_training.network.cfblock import CFBlock
from deglare_training.network.config import NetworkConfig
from deglare_training.network.layers import ConvUnit, GatedConv, Residual, conv
from deglare_training.network.lft import LFTModule
from deglare_training.network.rounding import Rounding, rounding


class FusionBlock(nn.Module):
    """A gated convolution and a D-Conv for the neighbourhood, beside a CFBlock for the whole image."""

    def __init__(self, config: NetworkConfig, dilation: int) -> None:
        super().__init__()
        width, lean = config.widths[2], config.lean
        gated = GatedConv(width, 3, config.small_kernel, lean)
        self.local = nn.Sequential(gated, ConvUnit(width, width, dilation=dilation, lean=lean))
        self.context = CFBlock(width, config.context_grid) if config.cfblock else None
        self.sum = rounding(lean)

    def forward(self, x: Tensor) -> Tensor:
        fused = x + self.local(x)
        return self.sum(fused if self.context is None else fused + self.context(x))


def _down(inputs: int, outputs: int, lean: bool) -> nn.Module:
    halve = ConvUnit(inputs, outputs, stride=2, lean=lean)
    return nn.Sequential(halve, ConvUnit(outputs, outputs, dilation=2, lean=lean))


def _up(inputs: int, outputs: int, config: NetworkConfig) -> nn.Module:
    transform = LFTModule(outputs) if config.lft else nn.BatchNorm2d(outputs)
    unit = ConvUnit(inputs, outputs, lean=config.lean)
    if config.lean:
        return nn.Sequential(unit, transform, Rounding())
    # The last layer also returns onnxruntime to its blocked layout, in which resizing is fast.
    return nn.Sequential(unit, transform, conv(outputs, outputs, 1))


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="bilinear")


class Trunk(nn.Module):
    """Keeps the size and width of its input, whose sides are multiples of 4."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        fine, middle, coarse = config.widths
        kernel, lean = config.small_kernel, config.lean
        last = middle if lean else fine
        self.down1, self.down2 = _down(fine, middle, lean), _down(middle, coarse, lean)
        self.bottleneck = nn.Sequential(*(FusionBlock(config, dilation) for dilation in (1, 2, 3)))
        self.up2, self.up1 = _up(coarse, middle, config), _up(middle, last, config)
        gated = GatedConv(last, 3 if lean else kernel, kernel, lean)
        self.finish = nn.Sequential(gated, Residual(last, kernel, lean))

    def forward(self, fine: Tensor) -> Tensor:
        middle = self.down1(fine)
        coarse = self.bottleneck(self.down2(middle))
        middle = middle + _doubled(self.up2(coarse))
        return self.finish(fine + _doubled(self.up1(middle)))
