"""Moving between an image and its square blocks. Each function takes bytes as well as floats."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional


def _for_gpu(x: Tensor) -> bool:
    """Only a GPU's graph moves floats. There one pass is best, and on a CPU several simple ones."""
    return torch.jit.is_tracing() and x.is_floating_point()


def fold(image: Tensor, side: int) -> Tensor:
    """(batch, 1, height, width) to (batch, side², height / side, width / side)."""
    batch, _, height, width = image.shape
    if _for_gpu(image):
        blocks = image.reshape(batch, height // side, side, width // side, side).permute(0, 2, 4, 1, 3)
        return blocks.reshape(batch, side * side, height // side, width // side)
    blocks = image.reshape(-1, side, width // side, side).transpose(1, 2)
    return blocks.reshape(batch, height // side, width // side, side * side).permute(0, 3, 1, 2)


def unfold(blocks: Tensor, side: int) -> Tensor:
    if _for_gpu(blocks):
        return functional.pixel_shuffle(blocks, side)
    batch, _, down, across = blocks.shape
    rows = blocks.permute(0, 2, 3, 1).reshape(-1, across, side, side).transpose(1, 2)
    return rows.reshape(batch, 1, down * side, across * side)


def darkest(blocks: Tensor, side: int) -> Tensor:
    """The least of each 2×2 pixels of a folded image, folded by half the side."""
    batch, _, down, across = blocks.shape
    half = side // 2
    if _for_gpu(blocks):
        return blocks.reshape(batch, half, 2, half, 2, -1).amin((2, 4)).reshape(batch, -1, down, across)
    rows = torch.minimum(*blocks.reshape(batch, half, 2, side, down, across).split(1, 2))
    cells = torch.minimum(*rows.reshape(batch, half * half, 2, down, across).split(1, 2))
    return cells.reshape(batch, half * half, down, across)


def enlarged(x: Tensor, size: Sequence[int]) -> Tensor:
    """Each position becomes 2×2 of them, as far as `size` has room."""
    if x.is_floating_point():
        return functional.interpolate(x, tuple(size))
    # onnxruntime resizes bytes one at a time, but gathers whole positions.
    rows, columns = (torch.arange(side, device=x.device).div(2, rounding_mode="trunc") for side in size)
    return x.permute(0, 2, 3, 1).index_select(2, columns).index_select(1, rows).permute(0, 3, 1, 2)
