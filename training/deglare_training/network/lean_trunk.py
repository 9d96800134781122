"""The paper's trunk between lean ends. Little of it runs at their size, and all of it can run in int8."""

from functools import partial

from torch import Tensor, nn

from deglare_training.network.blocks import enlarged
from deglare_training.network.config import NetworkConfig
from deglare_training.network.layers import ConvUnit, GatedConv, Residual, conv
from deglare_training.network.rounding import RoundedConv, Rounding
from deglare_training.network.surround import HINTS, RANGE
from deglare_training.network.trunk import Trunk

_HALF_WIDTH = 32
"""Channels at half the size of the ends, where the deep trunk begins."""


class Join(nn.Module):
    """Doubles the size of the decoder's features, and adds the encoder's."""

    for_gpu = False
    """There it is quicker to add each value in four places than to store it four times."""

    def __init__(self, inputs: int, outputs: int, even: bool) -> None:
        """`even` promises that the encoder's features have even sides."""
        super().__init__()
        self.match, self.matched, self.sum = conv(inputs, outputs, 1), Rounding(), Rounding()
        self._even = even

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        # A 3×3 convolution follows, and smooths the steps. A side may have been odd before it was halved.
        if self._even and self.for_gpu:
            batch, width, down, across = (matched := self.match(x)).shape
            by_square = skip.reshape(batch * width, down, 2, across, 2)
            return (by_square + matched.reshape(batch * width, down, 1, across, 1)).reshape(skip.shape)
        return self.sum(skip + self.matched(self.match(x), partial(enlarged, size=skip.shape[2:])))


class LeanTrunk(Trunk):
    """Finishes at half its input's size, which leaves only the last ConvUnit to run at the whole."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        fine, middle, _ = config.widths
        self.join2, self.join1 = Join(middle, middle, even=False), Join(middle, fine, even=True)
        self.last = ConvUnit(fine, fine, lean=True)

    def forward(self, fine: Tensor) -> Tensor:
        middle = self.down1(fine)
        coarse = self.bottleneck(self.down2(middle))
        middle = self.finish(self.up1(self.join2(self.up2(coarse), middle)))
        return self.last(self.join1(middle, fine))


def _each_channel(width: int) -> RoundedConv:
    """A 3×3 filter for each channel, which starts by passing it on."""
    layer = RoundedConv(width, width, 3, padding=1, groups=width)
    layer.weight.data.mul_(0.3)[:, 0, 1, 1] += 1
    return layer


class DeepTrunk(Trunk):
    """Halves its input first. All of the paper's trunk then sees twice as far, at a quarter of the cost."""

    def __init__(self, config: NetworkConfig) -> None:
        fine, middle, coarse = config.widths
        half = _HALF_WIDTH
        super().__init__(config.model_copy(update={"widths": (half, middle, coarse)}))
        self.halve = ConvUnit(fine, half, stride=2, lean=True)
        self.embed, self.hinted = nn.Sequential(Rounding(RANGE), conv(HINTS, half), Rounding()), Rounding()
        # A ReLU here tends to die, and with it all that the bottleneck knows.
        self.up2.set_submodule("0.1", nn.Identity())
        self.join2, self.join1 = Join(middle, middle, even=False), Join(middle, half, even=False)
        self.finish = nn.Sequential(GatedConv(half, 3, 1, lean=True), Residual(half, 1, lean=True))
        self.join0 = Join(half, fine, even=True)
        self.smooth = nn.Sequential(_each_channel(fine), Rounding())
        self.last = ConvUnit(fine, fine, 1, lean=True)

    def forward(self, fine: Tensor, hints: Tensor) -> Tensor:  # type: ignore[override]
        """`hints` are those of `surround_hints`."""
        half = self.hinted(self.halve(fine) + self.embed(hints))
        middle = self.down1(half)
        coarse = self.bottleneck(self.down2(middle))
        middle = self.up1(self.join2(self.up2(coarse), middle))
        half = self.finish(self.join1(middle, half))
        return self.last(self.smooth(self.join0(half, fine)))
