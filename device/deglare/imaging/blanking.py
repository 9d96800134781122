"""Leaving blank what no frame saw."""

import cv2
import numpy as np

from deglare.frames import Grey
from deglare.imaging.resample import shrink
from deglare.imaging.surfaces import fill_holes

_STEP = 4


def blank(clean: Grey, blind: Grey) -> Grey:
    """Replace whatever the network drew in the blind regions by the smooth level of the paper around them."""
    if not blind.any():
        return clean
    seen = cv2.blur(clean, (3, 3)) * (1 - blind)
    paper = shrink(cv2.dilate(seen, np.ones((7, 7), np.uint8)), _STEP)  # so that no stroke is carried inwards
    known = shrink(blind, _STEP) < 0.5
    smooth = cv2.GaussianBlur(fill_holes(paper, known), (0, 0), 1) if known.any() else paper + 255
    filling = cv2.resize(cv2.convertScaleAbs(smooth), clean.shape[::-1], interpolation=cv2.INTER_LINEAR)
    return np.where(blind.view(bool), filling, clean)
