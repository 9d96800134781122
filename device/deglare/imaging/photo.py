"""A photo's brightness, and where glare has clipped it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from deglare.frames import Grey, Photo
from deglare.imaging.levels import CLIPPED

_MOST_GLARE = 0.2
"""If more of a photo than this is white, its paper is."""


def luminance(photo: Photo) -> Grey:
    if photo.pixels.ndim == 2:
        return photo.pixels
    return np.asarray(cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2GRAY))


def blown_out(photo: Photo) -> Grey:
    """1 where glare clipped every channel. White is glare only if it is rare, broad and soft-edged:
    a scan's paper, white lettering and a white label are simply white."""
    darkest = photo.pixels if photo.pixels.ndim == 2 else np.minimum.reduce(cv2.split(photo.pixels))
    white = cv2.morphologyEx((darkest >= CLIPPED).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    if not white.any() or white.mean() > _MOST_GLARE:
        return np.zeros_like(white)
    count, labels = cv2.connectedComponents(cv2.dilate(white, np.ones((5, 5), np.uint8)))
    rim = (labels > 0) & (white == 0)
    bright = np.bincount(labels[rim & (darkest > 190)], minlength=count)
    soft = bright > 0.7 * np.bincount(labels[rim], minlength=count)
    # Glare fades to the paper. What falls to black within a few pixels is white print, out of focus.
    black = cv2.erode(darkest, np.ones((17, 17), np.uint8)) < 30
    soft &= np.bincount(labels[rim & black], minlength=count) < 0.5 * bright
    return np.asarray(white * np.take(soft, np.asarray(labels, int)), np.uint8)


def with_luminance(photo: Photo, wanted: Grey) -> NDArray[np.uint8]:
    """The photo's colours at another brightness. Glare adds white, so each channel moves equally."""
    if photo.pixels.ndim == 2:
        return wanted
    change = cv2.subtract(wanted, luminance(photo), dtype=cv2.CV_16S)
    return np.asarray(cv2.add(photo.pixels, cv2.merge([change] * 3), dtype=cv2.CV_8U))
