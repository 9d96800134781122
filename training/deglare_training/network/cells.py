"""The darkest pixel of each of a mosaic's cells, found in the quickest way for a GPU or for a CPU."""

import torch
from torch import Tensor
from torch.nn import functional


def _least_of_squares(image: Tensor) -> Tensor:
    batch, _, height, width = image.shape
    return image.reshape(-1, 2, width // 2, 2).amin((1, 3)).reshape(batch, 1, height // 2, width // 2)


def _least_of_pairs(image: Tensor, apart: int) -> Tensor:
    """Halves the height alone, since a CPU is quick only at whole rows."""
    batch, _, _, width = image.shape
    rows = image.reshape(-1, 2, width).amin(1).reshape(batch, 1, -1, width)
    return torch.minimum(rows[..., apart:], rows[..., :-apart])


class DarkestCells:
    def __init__(self, mosaic: Tensor, by_rows: bool) -> None:
        """`mosaic` is floats: onnxruntime 1.23, the last for Python 3.10, has no Min for bytes."""
        if not by_rows:
            self._step, self._darkest = 1, _least_of_squares(mosaic)
            self.by_block = _least_of_squares(self._darkest)
            """The darkest pixel of each 2×2 cells."""
        else:  # only the even columns hold a cell's, and the convolutions step over the others
            self._step, self._darkest = 2, _least_of_pairs(mosaic, 1)
            self.by_block = _least_of_pairs(self._darkest, 2)[..., ::4]

    def convolved(self, kernel: Tensor, side: int) -> Tensor:
        """`kernel` covers `side` by `side` cells, and moves by as many."""
        result = functional.conv2d(self._darkest, kernel, None, (side, side * self._step), 0, (1, self._step))
        return result.contiguous(memory_format=torch.channels_last)
