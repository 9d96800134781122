"""The mosaic model's ends, made for few passes over memory and for int8.

Each 8×8 block of pixels is one position with 64 channels. The result is the mosaic itself plus corrections,
so that where they are under half a grey level, even the int8 graph leaves the pixel exactly as it was.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from deglare_training.network.blocks import darkest, fold, unfold
from deglare_training.network.config import NetworkConfig
from deglare_training.network.floor import BLOCK, Floor, raised_to
from deglare_training.network.layers import LEVELS, conv, zeroed
from deglare_training.network.rounding import RoundedConv, Rounding, from_bytes, to_bytes
from deglare_training.network.surround import surround_hints

FOLD = 8
_PIXELS, _CELLS = FOLD**2, FOLD**2 // 4
_PATTERNS = 32
"""How many patterns of a block the last step can strengthen or weaken."""
_GREY = (0, 255)
_CHANGE = (-192, 63)


class LeanEnds(nn.Module):
    """Takes bytes or floats, and returns the same kind. On bytes it moves a quarter as much memory."""

    spread: Tensor
    middle: Tensor
    for_gpu = False
    """There it is quicker to read the features once for two results."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width = config.widths[0]
        cells = torch.eye(_CELLS).view(4, 1, 4, 1, _CELLS).expand(4, 2, 4, 2, _CELLS)
        self.register_buffer("spread", -cells.reshape(_PIXELS, _CELLS, 1, 1), persistent=False)
        self.register_buffer("middle", functional.pad(torch.ones(1, 1), (1, 1, 1, 1)), persistent=False)
        self.stem_darkest, self.stem_excess = conv(_CELLS, width), conv(_PIXELS, width, 1)
        self.keep, self.shift = (zeroed(conv(width, _PIXELS, 1)) for _ in range(2))
        if config.deep:  # a pattern spans the four blocks round a corner, so no seam shows between them
            self.find, self.paint = (
                RoundedConv(_PIXELS, _PATTERNS, 2, 1, 1),
                RoundedConv(_PATTERNS, _PIXELS, 2),
            )
            self.blend = zeroed(RoundedConv(width, _PATTERNS, 2, 1, 1))
        else:
            self.find, self.blend = conv(_PIXELS, _PATTERNS), zeroed(conv(width, _PATTERNS, 1))
            self.paint = conv(_PATTERNS, _PIXELS, 1)
        self.find.bias = self.paint.bias = None
        self.floor, self._deep = Floor(), config.deep
        fixed = {"minus_darkest": (-255, 0), "excess": _GREY, "removed": (-245, 10), "rough": _GREY}
        fixed |= {"less_excess": _GREY, "shifted": _CHANGE, "mended": _CHANGE}
        learnt = ("of_darkest", "of_excess", "seen", "keep", "found", "blend", "blended")
        self.held = nn.ModuleDict({name: Rounding(fixed.get(name)) for name in (*fixed, *learnt)})

    def _features(self, pixels: Tensor, cells: Tensor, excess: Tensor | None) -> Tensor:
        """The stem sees the excess, and `cells / 64 - 2` with black all round it."""
        stem, held = self.stem_darkest, self.held
        assert stem.bias is not None
        weight, bias = stem.weight / 64, stem.bias - 2 * stem.weight.sum((1, 2, 3))
        if excess is None:  # the same sum, from the pixels and their cells
            of_cells = self.stem_excess.weight.flatten(1) @ self.spread.flatten(1) / LEVELS
            weight = weight + of_cells[..., None, None] * self.middle
        of_excess = self.stem_excess.scaled(pixels if excess is None else excess, 1 / LEVELS)
        of_darkest = stem.run(cells, weight, bias)
        return held["seen"]((held["of_darkest"](of_darkest) + held["of_excess"](of_excess)).relu())

    def _rough(self, pixels: Tensor, cells: Tensor, excess: Tensor | None, features: Tensor) -> Tensor:
        """Each cell's darkest pixel, a share of each pixel's excess over that, and a shift."""
        held = self.held
        if excess is None:
            keep, shift = self._keep_and_shift(features)
            half = FOLD // 2
            least = cells.reshape(1, half, 1, half, 1, -1)
            by_cell, keep = (each.reshape(1, half, 2, half, 2, -1) for each in (pixels, keep))
            return (least + (by_cell - least) * keep).reshape(pixels.shape) + shift
        shift = held["shifted"](self.shift.scaled(features, LEVELS))
        removed = held["removed"](excess * held["keep"](self.keep.scaled(features, 1, -1)))
        return held["rough"](held["less_excess"](pixels + removed) + shift)

    def _keep_and_shift(self, features: Tensor) -> tuple[Tensor, ...]:
        if not self.for_gpu:
            return self.keep(features), self.shift.scaled(features, LEVELS)
        pairs = zip(self.keep.parameters(), self.shift.parameters(), strict=True)
        weight, bias = (torch.cat([keep, shift * LEVELS]) for keep, shift in pairs)
        return functional.conv2d(features, weight, bias).split(_PIXELS, 1)

    def _mending(self, rough: Tensor, features: Tensor) -> Tensor:
        """Finds patterns, such as steps, noise and what is left of the mosaic, and paints them out."""
        held, kernel = self.held, self.find.weight
        found = self.find.run(rough, kernel - kernel.mean(1, keepdim=True), None)  # a flat area has none
        blended = held["found"](found) * held["blend"](self.blend(features))
        return held["mended"](self.paint(held["blended"](blended)))

    def forward(self, image: Tensor, trunk: Callable[..., Tensor]) -> Tensor:
        on_bytes, held = not image.is_floating_point(), self.held
        pixels = fold(image, FOLD)
        cells = darkest(pixels, FOLD)
        block_darkest = unfold(darkest(cells, FOLD // 2), FOLD // BLOCK)
        if on_bytes:
            pixels, cells, block_darkest = map(from_bytes, (pixels, cells, block_darkest))
        excess = None  # in floating point, an exported graph need not store it
        if held["excess"].on or not torch.jit.is_tracing():
            excess = held["excess"](pixels + held["minus_darkest"](functional.conv2d(cells, self.spread)))
        with torch.autocast(image.device.type, enabled=False):
            signs = self.floor.signs(pixels)
            floor = self.floor(block_darkest, *signs)
            hints = [surround_hints(block_darkest, *signs)] if self._deep else []
        features = trunk(self._features(pixels, cells, excess), *hints)
        rough = self._rough(pixels, cells, excess, features)
        if self._deep and not held["rough"].on:  # as a byte would, so that both graphs mend the same image
            rough = rough.clamp(*_GREY)
        result = rough + self._mending(rough, features)
        result = unfold(to_bytes(result) if on_bytes else result, FOLD)
        return raised_to(result, floor)
