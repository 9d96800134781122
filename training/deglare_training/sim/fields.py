"""Random numbers and random images that the rest of the simulator builds on."""

import math
from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats

Shape = tuple[int, int]
T = TypeVar("T")


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def pick(rng: Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def resized(image: np.ndarray, shape: Shape, interpolation: int = cv2.INTER_LINEAR) -> Floats:
    return np.asarray(cv2.resize(image, shape[::-1], interpolation=interpolation), np.float32)


def blurred(image: np.ndarray, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)


def smooth_noise(rng: Generator, shape: Shape, scale: float) -> Floats:
    """Noise of about unit variance whose features are `scale` pixels across."""
    step = 4 if scale > 16 else 1  # a quarter-size copy holds all the detail, and leaves less to crop
    height, width, size = shape[0] // step + 1, shape[1] // step + 1, scale / step
    knots = rng.standard_normal((int(height / size) + 3, int(width / size) + 3), np.float32)
    noise = cv2.resize(knots, None, fx=size, fy=size, interpolation=cv2.INTER_CUBIC)
    y, x = (rng.uniform(0.5, 1.5, 2) * size).astype(int)
    return resized(noise[y : y + height, x : x + width], shape, cv2.INTER_CUBIC)


def softened(image: Floats, radius: float) -> Floats:
    """Much like `blurred`, at a cost that does not grow with the radius."""
    side = 2 * round(1.2 * radius) + 1
    return np.asarray(cv2.blur(cv2.blur(image, (side, side)), (side, side)), np.float32)


def cell_mask(outline: np.ndarray, cells: Shape) -> Floats:
    """1 in each 2×2 cell that lies inside a convex outline, which is given in pixels."""
    mask = cv2.fillConvexPoly(np.zeros(cells, np.uint8), np.round(outline / 2).astype(np.int32), (1,))
    return blurred(mask.astype(np.float32), 0.8)
