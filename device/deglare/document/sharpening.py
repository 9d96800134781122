"""Giving small print back the contrast that the lens, the film and glare removal took."""

import cv2
import numpy as np

from deglare.frames import Grey

_RADIUS = 1.2
"""Pixels of the frame, about the width of a stroke of 8 pt type."""


def sharpen(flat: Grey, blind: Grey | None, sharpness: float | None) -> Grey:
    """An unsharp mask. It is linear, so it draws nothing new, and the blind regions stay as they are."""
    sharp = cv2.GaussianBlur(flat, (7, 7), _RADIUS)
    cv2.addWeighted(flat, 2, sharp, -1, 0, sharp)
    return np.asarray(sharp if blind is None else cv2.copyTo(flat, blind, sharp))
