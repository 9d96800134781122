"""8-bit masks, which are 255 where they hold, so that `&` cuts an image down to one."""

import cv2
import numpy as np

from deglare.frames import Grey


def exceeds(image: np.ndarray, limit: np.ndarray | float) -> Grey:
    if isinstance(limit, np.ndarray):
        return np.asarray(cv2.compare(image, limit, cv2.CMP_GT))
    return np.asarray(cv2.threshold(image, limit, 255, cv2.THRESH_BINARY)[1])


def grown(image: np.ndarray, by: int) -> Grey:
    return np.asarray(cv2.dilate(image, square(2 * by + 1)))


def square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)
