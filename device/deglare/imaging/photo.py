"""A photo's brightness, and where glare has clipped it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from deglare.frames import Floats, Grey, Photo
from deglare.imaging.levels import CLIPPED
from deglare.imaging.resample import enlarge

_MOST_GLARE = 0.2
"""If more of a photo than this is white, its paper is."""
_POSSIBLE = 0.3
_BLACK, _BRIGHT = 30, 190
_JUDGED_SIDE = 1280
_PATCH = np.ones((5, 5), np.uint8)
_BAND = 256
"""Rows at a time, so that a large photo needs no large working copy."""


def luminance(photo: Photo) -> Grey:
    if photo.pixels.ndim == 2:
        return photo.pixels
    return np.asarray(cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2GRAY))


def blown_out(photo: Photo, glare: Floats) -> Grey:
    """1 where glare clipped every channel. `glare` is a coarse map of how likely glare is.

    These pixels are blanked, so the map is not trusted alone: white must also be rare, and fade softly.
    """
    shape = photo.pixels.shape[:2]
    if not (glare > _POSSIBLE).any():
        return np.zeros(shape, np.uint8)
    channels = photo.pixels.size // (shape[0] * shape[1])
    white = cv2.inRange(photo.pixels, np.full(channels, float(CLIPPED)), np.full(channels, 255.0))
    white = cv2.morphologyEx(white, cv2.MORPH_OPEN, _PATCH)
    if cv2.countNonZero(white) > _MOST_GLARE * white.size:
        return np.zeros(shape, np.uint8)
    step = max(round(max(shape) / _JUDGED_SIDE), 1)
    levels = luminance(Photo(np.ascontiguousarray(photo.pixels[::step, ::step])))
    patches = _soft_patches(levels, white[::step, ::step] > 0, enlarge(glare, levels.shape))
    return np.asarray(
        cv2.min(white, cv2.resize(patches, shape[::-1], interpolation=cv2.INTER_NEAREST)), np.uint8
    )


def _soft_patches(levels: Grey, white: np.ndarray, glare: Floats) -> Grey:
    """1 on and round each white patch that glare explains. White lettering and labels are simply white."""
    count, found = cv2.connectedComponents(cv2.dilate(white.view(np.uint8), _PATCH))
    labels = np.asarray(found, np.int32)
    rim = (labels > 0) & ~white
    # Glare fades to the paper. What falls to black within a few pixels is white print, out of focus.
    black = cv2.erode(levels, np.ones((17, 17), np.uint8)) < _BLACK
    length, bright, stark, likely = (
        np.bincount(labels[where], minlength=count)
        for where in (rim, rim & (levels > _BRIGHT), rim & black, white & (glare > _POSSIBLE))
    )
    return np.asarray(
        ((bright > 0.7 * length) & (stark < 0.5 * bright) & (likely > 0)).take(labels), np.uint8
    )


def with_luminance(photo: Photo, wanted: Grey) -> NDArray[np.uint8]:
    """The photo's colours at another brightness. Glare adds white, so each channel moves equally."""
    if photo.pixels.ndim == 2:
        return wanted
    result = np.empty_like(photo.pixels)
    for top in range(0, len(result), _BAND):
        rows = np.s_[top : top + _BAND]
        change = cv2.subtract(wanted[rows], luminance(Photo(photo.pixels[rows])), dtype=cv2.CV_16S)
        result[rows] = cv2.add(photo.pixels[rows], cv2.merge([change] * 3), dtype=cv2.CV_8U)
    return result
