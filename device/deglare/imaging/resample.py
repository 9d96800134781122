"""Coarse maps of an image, and back to full size."""

import cv2
import numpy as np

from deglare.frames import Floats


def shrink(cells: np.ndarray, factor: int) -> Floats:
    """Block means, as float32. A ragged edge is dropped, since OpenCV is fast only for whole factors."""
    height, width = (max(side // factor, 1) for side in cells.shape)
    whole = np.asarray(cells[: height * factor, : width * factor], np.float32)
    return np.asarray(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA))


def enlarge(grid: np.ndarray, shape: tuple[int, ...]) -> Floats:
    return np.asarray(cv2.resize(np.asarray(grid, np.float32), shape[1::-1], interpolation=cv2.INTER_LINEAR))
