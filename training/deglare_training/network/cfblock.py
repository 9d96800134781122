"""The context-aware fusion block: every position hears from the whole image."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class CFBlock(nn.Module):
    """Scans left and right, then up and down, and from that attends over all positions.

    The attention has one weight for each pair of positions, so the block works on a fixed `grid` by
    `grid` copy of its input, and its result is resized back.
    """

    def __init__(self, width: int, grid: int) -> None:
        super().__init__()
        self.grid = grid
        self.rows = nn.LSTM(width, width // 2, bidirectional=True)
        self.columns = nn.LSTM(width // 2 * 2, width // 2, bidirectional=True)
        self.attention = nn.Linear(width // 2 * 2, grid * grid)
        # From zero, so that training does not begin by unlearning the mean of random features.
        self.gain = nn.Parameter(torch.zeros(width, 1, 1))

    def context(self, x: Tensor) -> Tensor:
        """(batch, width, grid, grid) to (batch, grid × grid, features)."""
        side = self.grid
        along_rows, _ = self.rows(x.permute(3, 0, 2, 1).flatten(1, 2))
        along_columns, _ = self.columns(along_rows.unflatten(1, (-1, side)).transpose(0, 2).flatten(1, 2))
        return along_columns.unflatten(1, (-1, side)).transpose(0, 1).flatten(1, 2)

    def forward(self, x: Tensor) -> Tensor:
        # Adaptive pooling does not export for a free image size; a box filter and a resize do.
        pooled = functional.avg_pool2d(x, 5, 4, 2, count_include_pad=False)
        small = functional.interpolate(pooled, (self.grid, self.grid), mode="bilinear")
        weights = self.attention(self.context(small)).softmax(dim=2)
        attended = torch.matmul(small.flatten(2), weights.transpose(1, 2)).unflatten(2, small.shape[2:])
        return functional.interpolate(attended * self.gain, x.shape[2:], mode="bilinear")
