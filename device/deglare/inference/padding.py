"""Fitting a frame of any size to a network that takes multiples of one number."""

from collections.abc import Sequence

import numpy as np

from deglare.frames import Grey


def padded_shape(shape: Sequence[int], multiple: int) -> tuple[int, int]:
    return shape[0] + -shape[0] % multiple, shape[1] + -shape[1] % multiple


def to_tensor(image: Grey, shape: tuple[int, ...]) -> Grey:
    """(1, channels, *shape), extended at the bottom and right. A grey image that fits is not copied."""
    planes = np.atleast_3d(image).transpose(2, 0, 1)[None]
    down, across = shape[0] - image.shape[0], shape[1] - image.shape[1]
    if down or across:
        # Mirroring about the last pixel keeps each row's and column's parity, and so its polarizer angle.
        planes = np.pad(planes, ((0, 0), (0, 0), (0, down), (0, across)), mode="reflect")
    return np.ascontiguousarray(planes)


def from_tensor(tensor: Grey, shape: tuple[int, ...]) -> Grey:
    """A view of it as an image of the `shape` that went in."""
    return tensor[0, :, : shape[0], : shape[1]].transpose(1, 2, 0).reshape(shape)
