"""How an image enters the trunk, and how the trunk's features correct it.

Images are (batch, channels, height, width) in grey levels, 0 to 255. Each kind of end predicts a
correction to a cheap estimate, and starts at zero: untrained, a mosaic gives its darkest pixel, and a
photo itself.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from deglare_training.network.blocks import unfold
from deglare_training.network.cells import DarkestCells
from deglare_training.network.config import NetworkConfig
from deglare_training.network.floor import CLIPPING, MATTE_SIGN, Allowance
from deglare_training.network.layers import LEVELS, SLOPE, ConvUnit, TrunkCall, conv, zeroed
from deglare_training.network.rounding import to_bytes

FOLD = 4
_MOST_CONTRAST_LOST = 0.5
"""A photo's light print looks like glints, so whatever stands out keeps half of its contrast."""
_MOST_DIMMING = 0.1
"""And an even area loses no more of its light than this."""


class FullSizeEnds(nn.Module):
    """The paper's first and last ConvUnit."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.mosaic = config.input == "mosaic"
        self.stem = ConvUnit(config.channels, config.widths[0], lean=False)
        self.head = zeroed(conv(config.widths[0], config.channels))

    def forward(self, image: Tensor, trunk: TrunkCall) -> Tensor:
        correction = self.head(trunk(self.stem(image / 64 - 2))) * LEVELS
        if self.mosaic:
            image = -functional.interpolate(functional.max_pool2d(-image, 2), scale_factor=2.0)
        return image + correction


def _blocks(image: Tensor, kernel: Tensor) -> Tensor:
    """Space to depth as a convolution, which every back end runs faster than the operator itself."""
    folded = functional.conv2d(image, kernel, stride=kernel.shape[2], groups=image.shape[1])
    return folded.contiguous(memory_format=torch.channels_last)


class _FoldedEnds(nn.Module):
    """Each 4×4 block of pixels is one position. Nothing but folding and unfolding runs at full size."""

    fold: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width, pixels = config.widths[0], config.channels * FOLD**2
        one_hot = torch.eye(FOLD**2).view(-1, 1, FOLD, FOLD)
        self.register_buffer("fold", one_hot.repeat(config.channels, 1, 1, 1), persistent=False)
        self.stem = nn.Conv2d(config.channels, width, 2 * FOLD, FOLD, FOLD // 2)
        self.keep, self.shift, self.blend = (zeroed(conv(width, pixels, 1)) for _ in range(3))
        self.neighbours = nn.Parameter(torch.randn(pixels, pixels, 3, 3) * 0.06 / pixels**0.5)

    def enter(self, image: Tensor, more: Tensor | float = 0) -> Tensor:
        """The stem, as if on `image / 64 - 2` with black all round it. `more` is added to its kernel."""
        assert self.stem.bias is not None
        bias = self.stem.bias - 2 * self.stem.weight.sum((1, 2, 3))
        features = functional.conv2d(image, self.stem.weight / 64 + more, bias, FOLD, FOLD // 2)
        return features.contiguous(memory_format=torch.channels_last)

    def mend(self, pixels: Tensor, features: Tensor) -> Tensor:
        """Interpolate from the neighbours where the features say so; this leaves flat areas as they are."""
        kernel = self.neighbours - self.neighbours.mean(1, keepdim=True)
        return pixels + self.blend(features) * functional.conv2d(pixels, kernel, padding=1)


class MosaicEnds(_FoldedEnds):
    """Starts from each cell's darkest pixel, and gives back what the other three saw of the page.

    It takes bytes or floats, and returns the same kind. Each sum has a convolution of its own as one term,
    since a back end then makes both in one pass over memory.
    """

    spread: Tensor
    cell_means: Tensor
    fold_in_stem: Tensor
    crossed: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.stem_excess = nn.Conv2d(FOLD**2, config.widths[0], 1, bias=False)
        cell_of_pixel = functional.avg_pool2d(self.fold, 2) * 4
        self.register_buffer("spread", cell_of_pixel, persistent=False)
        self.register_buffer("cell_means", cell_of_pixel.repeat(1, 1, 4, 4) / 16, persistent=False)
        self.register_buffer("fold_in_stem", functional.pad(self.fold, (FOLD // 2,) * 4), persistent=False)
        # I90 - I0, I45 - I135 and their negatives, less what a matte surface shows; means over four cells.
        signs = torch.tensor([[[1.0, 0], [0, -1]], [[0, 1], [-1, 0]]]).repeat(1, 2, 2) / 4
        crossed = torch.cat([signs, -signs]) - MATTE_SIGN / FOLD**2
        self.register_buffer("crossed", crossed.view(4, -1, 1, 1), persistent=False)
        self.allowance = Allowance()

    def floor(self, block_darkest: Tensor, means: Tensor) -> Tensor:
        """The least that each block may come out as. Without it, white lettering passes for glare."""
        sign = functional.conv2d(means, self.crossed).amax(1, keepdim=True).relu()
        clipping = ((means.amax(1, keepdim=True) - CLIPPING[0]) / (CLIPPING[1] - CLIPPING[0])).clamp(0, 1)
        return block_darkest - self.allowance(sign, clipping)

    def _seen(self, image: Tensor, darkest: DarkestCells) -> Tensor:
        """The stem, plus what `stem_excess` makes of each pixel's excess over its cell's darkest."""
        of_excess = self.stem_excess.weight.flatten(1) / LEVELS
        of_pixels = (of_excess @ self.fold_in_stem.flatten(1)).view(-1, 1, 2 * FOLD, 2 * FOLD)
        of_darkest = (of_excess @ -self.spread.flatten(1)).view(-1, 1, 2, 2)
        return self.enter(image, of_pixels) + darkest.convolved(of_darkest, 2)

    def forward(self, image: Tensor, trunk: TrunkCall) -> Tensor:
        on_bytes = not image.is_floating_point()  # as only a CPU's graph is
        image = image.float() if on_bytes else image
        darkest = DarkestCells(image, for_cpu=on_bytes)
        excess = _blocks(image, self.fold) + darkest.convolved(-self.spread, 2)
        features = trunk(functional.leaky_relu(self._seen(image, darkest), SLOPE))
        kept = excess * self.keep(features) + darkest.convolved(self.spread, 2)
        result = self.mend(kept + self.shift.scaled(features, LEVELS), features)
        means = functional.avg_pool2d(excess, 4) + darkest.convolved(self.cell_means, 8)
        result = torch.maximum(result, self.floor(darkest.by_block, means))
        return unfold(to_bytes(result), FOLD) if on_bytes else functional.pixel_shuffle(result, FOLD)


class PhotoEnds(_FoldedEnds):
    """Starts from the photo, and takes away what rises above a predicted level."""

    above_mean: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.level = zeroed(conv(config.widths[0], config.channels * FOLD**2, 1))
        self.register_buffer("above_mean", self.fold - 1 / FOLD**2, persistent=False)

    def floor(self, pixels: Tensor) -> Tensor:
        """The least that each pixel may come out as, from the mean of the 48×48 pixels round it."""
        by_colour = pixels.reshape(pixels.shape[0], -1, FOLD**2, *pixels.shape[2:])
        means = functional.avg_pool2d(by_colour.mean(2), 4)
        means = functional.avg_pool2d(means, 3, 1, 1, count_include_pad=False)
        level = functional.interpolate(means, scale_factor=4.0, mode="bilinear")[:, :, None]
        allowed = (by_colour - level).abs() * _MOST_CONTRAST_LOST + level * _MOST_DIMMING
        return (by_colour - allowed).reshape(pixels.shape)

    def forward(self, image: Tensor, trunk: TrunkCall) -> Tensor:
        features = trunk(functional.leaky_relu(self.enter(image), SLOPE))
        excess = (_blocks(image, self.above_mean) + self.level.scaled(features, LEVELS)).relu()
        correction = excess * self.keep(features) + self.shift.scaled(features, LEVELS)
        pixels = _blocks(image, self.fold)
        wanted = self.mend(pixels + correction, features)
        # Glare only adds light, so no pixel comes out brighter than it went in.
        result = torch.minimum(wanted, pixels)
        if self.training:  # with no gradient through that limit, a network that rises past it stays there
            result = result.detach() + (wanted - wanted.detach())
        else:
            result = torch.maximum(result, self.floor(pixels))
        return functional.pixel_shuffle(result, FOLD)
