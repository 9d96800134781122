"""The darkest pixel of each of a mosaic's cells, found in the quickest way for a GPU or for a CPU."""

import torch
from torch import Tensor
from torch.nn import functional


def _least_of_squares(image: Tensor) -> Tensor:
    batch, _, height, width = image.shape
    return image.reshape(-1, 2, width // 2, 2).amin((1, 3)).reshape(batch, 1, height // 2, width // 2)


class DarkestCells:
    def __init__(self, mosaic: Tensor, for_cpu: bool) -> None:
        """`mosaic` is floats: onnxruntime 1.23, the last for Python 3.10, has no Min for bytes."""
        if for_cpu:  # it is quick at comparing whole rows, and its pooling finds only the greatest
            batch, _, _, width = mosaic.shape
            rows = mosaic.reshape(-1, 2, width).amin(1).reshape(batch, 1, -1, width)
            self._sign, self._cells = -1, functional.max_pool2d(-rows, (1, 2))
            self.by_block = -functional.max_pool2d(self._cells, 2)
            """The darkest pixel of each 2×2 cells."""
        else:
            self._sign, self._cells = 1, _least_of_squares(mosaic)
            self.by_block = _least_of_squares(self._cells)

    def convolved(self, kernel: Tensor, side: int) -> Tensor:
        """`kernel` covers `side` by `side` cells, and moves by as many."""
        result = functional.conv2d(self._cells, kernel * self._sign, stride=side)
        return result.contiguous(memory_format=torch.channels_last)
