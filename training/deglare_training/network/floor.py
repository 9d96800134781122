"""The least that each pixel of a mosaic may come out as. Without it, white lettering passes for glare."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from deglare_training.network.rounding import Rounding, to_bytes

FREE_REMOVAL = 3.0
"""Grey levels that the result may lie below a block's darkest pixel with no sign of glare."""
REMOVAL_PER_SIGN = 8.0
"""And this many more for each grey level by which crossed polarizers differ there."""
MATTE_SIGN = 0.06
"""They may differ by this share of the light before that is a sign of glare."""
CLIPPING = 225.0, 250.0
"""As an angle's mean rises from one to the other, the place comes to count as clipped."""
BLOCK = 4
"""The side of the blocks whose darkest pixel counts."""

_FULL_SIGN = 255 / REMOVAL_PER_SIGN
_RIM_REACH, _RIM_SIGMA, _RIM_GAIN = 4, 1.5, 2.5
"""How a glint's rim lends its sign: a Gaussian, in squares of 16 pixels."""


class Allowance(nn.Module):
    """From the sign of glare in each square of 16 pixels, how far each block may sink below its darkest."""

    rim: Tensor

    def __init__(self) -> None:
        super().__init__()
        bell = (-0.5 * (torch.arange(-_RIM_REACH, _RIM_REACH + 1) / _RIM_SIGMA) ** 2).exp()
        rim = torch.outer(bell, bell)[None, None] * (_RIM_GAIN / bell.sum() ** 2)
        self.register_buffer("rim", rim, persistent=False)

    def forward(self, sign: Tensor, clipping: Tensor) -> Tensor:
        """`clipping` runs from 0 to 1."""
        # Clipping hides polarization, so the middle of a glint borrows from its rim, less and less inwards.
        borrowed = functional.conv2d(sign.clamp(max=_FULL_SIGN), self.rim, padding=_RIM_REACH)
        allowed = torch.maximum(sign, clipping * borrowed) * REMOVAL_PER_SIGN + FREE_REMOVAL
        return functional.interpolate(allowed, scale_factor=4.0, mode="bilinear")


class Floor(nn.Module):
    """For a mosaic that is folded by 8, where a square is 2×2 positions."""

    measure: Tensor
    offsets: Tensor

    def __init__(self) -> None:
        super().__init__()
        angles = torch.eye(4).view(4, 2, 2).repeat(1, 4, 4).view(4, 64, 1, 1).repeat(1, 1, 2, 2) / 64
        crossed = angles - angles.flip(0) - MATTE_SIGN / 256
        gain = _FULL_SIGN / (CLIPPING[1] - CLIPPING[0])  # so that one range of bytes holds both
        self.register_buffer("measure", torch.cat([crossed, angles * gain]), persistent=False)
        offsets = torch.tensor([0, -CLIPPING[0] * gain]).repeat_interleave(4)
        self.register_buffer("offsets", offsets, persistent=False)
        self.measured, self.allowance = Rounding((0, _FULL_SIGN)), Allowance()

    def signs(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """For each square: the sign of glare in grey levels, and from 0 to 1 how clipped it is."""
        measured = functional.conv2d(pixels, self.measure, self.offsets, 2).clamp(0, _FULL_SIGN)
        # By way of a flat shape, or onnxruntime goes on with one channel last, where it is slow.
        most = self.measured(measured).reshape(pixels.shape[0], 2, 4, -1).amax(2)
        sign, clipping = most.reshape(pixels.shape[0], 2, *measured.shape[2:]).split(1, 1)
        return sign, clipping / _FULL_SIGN

    def forward(self, block_darkest: Tensor, sign: Tensor, clipping: Tensor) -> Tensor:
        """One value for each block."""
        return block_darkest - self.allowance(sign, clipping)


def raised_to(image: Tensor, floor: Tensor) -> Tensor:
    """`image` is bytes or floats, and `floor` has a float for each of its blocks."""
    across = floor.shape[3]
    if image.is_floating_point():
        raised = image.reshape(-1, BLOCK, across, BLOCK).clamp(min=floor.reshape(-1, 1, across, 1))
    else:  # a CPU is quick only at whole rows
        rows = torch.cat([to_bytes(floor).reshape(1, -1)] * BLOCK).T
        raised = torch.maximum(image.reshape(-1, BLOCK, BLOCK * across), rows.reshape(-1, 1, BLOCK * across))
    return raised.reshape(image.shape)
