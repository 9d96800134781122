"""Giving small print back the contrast that the lens, the film and glare removal took."""

import cv2
import numpy as np

from deglare.frames import Grey

_RADIUS = 1.2
"""Pixels of the frame, about the width of a stroke of 8 pt type."""
_PHOTO_AMOUNT = 0.4
"""Cameras and scanners have sharpened already. On photocopies, more loses words and adds wrong numbers."""


def sharpen(flat: Grey, blind: Grey | None, photo: bool) -> Grey:
    """An unsharp mask. It is linear, so it draws nothing new, and the blind regions stay as they are."""
    amount = _PHOTO_AMOUNT if photo else 1.0
    sharp = cv2.GaussianBlur(flat, (7, 7), _RADIUS)
    cv2.addWeighted(flat, 1 + amount, sharp, -amount, 0, sharp)
    return np.asarray(sharp if blind is None else cv2.copyTo(flat, blind, sharp))
