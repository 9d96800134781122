"""Fitting a frame of any size to a network that takes multiples of one number."""

import numpy as np

from deglare.frames import Grey


def padded_shape(shape: tuple[int, ...], multiple: int) -> tuple[int, int]:
    return shape[0] + -shape[0] % multiple, shape[1] + -shape[1] % multiple


def pad(image: Grey, multiple: int) -> Grey:
    """Extend the bottom and right edges. An image that fits already is not copied."""
    height, width = padded_shape(image.shape, multiple)
    if image.shape == (height, width):
        return np.ascontiguousarray(image)
    # Mirroring about the last pixel keeps each row's and column's parity, and so its polarizer angle.
    return np.pad(image, ((0, height - image.shape[0]), (0, width - image.shape[1])), mode="reflect")


def crop(image: Grey, shape: tuple[int, ...]) -> Grey:
    return np.ascontiguousarray(image[: shape[0], : shape[1]])
