"""How much brighter each place is than the glare-free paper round it.

Where glare clips three angles, nothing else says how much of it the fourth still has. Convolutions learn so
exact a comparison over so wide a field poorly, and cannot hold it in bytes.
"""

import torch
from torch import Tensor
from torch.nn import functional

HINTS = 4
_MOST = 6.0
RANGE = (0.0, _MOST)
_LEVELS = 16.0
"""Grey levels to one unit of a hint."""
_PLAIN = 0.25
"""The variance, in those units, of a page that is half believed to be plain."""
_LEAST_WEIGHT = 1e-3
_FAR_WEIGHT = 0.05
"""How much the far paper counts beside the near."""


def _mean(x: Tensor, side: int, stride: int = 1) -> Tensor:
    return functional.avg_pool2d(x, side, stride, side // 2, count_include_pad=False)


def _enlarged(x: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(x, like.shape[2:], mode="bilinear")


def surround_hints(block_darkest: Tensor, sign: Tensor, clipping: Tensor) -> Tensor:
    """`HINTS` channels for each square of 16 pixels, for which `Floor` gives `sign` and `clipping`."""
    batch, _, _, across = block_darkest.shape
    rows = block_darkest.reshape(-1, 4, across).amax(1).reshape(batch, 1, -1, across)  # quicker than pooling
    paper = functional.max_pool2d(rows, (1, 4)) / _LEVELS
    calm = (1 - clipping) / (1 + sign)
    calm = calm * calm
    # Bright places count most, so that print, pictures and the platen do not pass for paper.
    bright = paper * paper / 64
    weight = calm * bright * bright + _LEAST_WEIGHT
    sums = _mean(torch.cat([weight, weight * paper], 1), 5, 4)
    total, light = (_mean(sums, 3) + _FAR_WEIGHT * _mean(sums, 9)).split(1, 1)
    above = paper - _enlarged(light / total, paper)
    # Over a picture the comparison says little, and there it is far from 0 even without glare.
    spread = _mean(_mean(weight * (above * above).clamp(max=4), 5, 4), 3) / total
    trust = _enlarged(1 / (1 + spread / _PLAIN), paper)
    glare = above.clamp(0, _MOST) * (1 - calm)
    darker = (-above).clamp(0, 1)
    return torch.cat([glare * trust, glare, darker, trust], 1)
