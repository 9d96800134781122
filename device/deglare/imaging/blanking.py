"""Leaving blank what no frame saw."""

import cv2
import numpy as np

from deglare.frames import Grey
from deglare.imaging.surfaces import fill_holes

_STEP = 4
_GRID_SIDE = 800
_RIM = 32
"""Pixels round the blind regions, from which the paper's level is taken."""


def blank(clean: Grey, blind: Grey) -> Grey:
    """Replace whatever the network drew in the blind regions by the smooth level of the paper around them."""
    if not cv2.hasNonZero(blind):
        return clean
    left, top, width, height = cv2.boundingRect(blind)
    box = np.s_[max(top - _RIM, 0) : top + height + _RIM, max(left - _RIM, 0) : left + width + _RIM]
    part, lost = clean[box], blind[box]
    step = max(_STEP, max(part.shape) // _GRID_SIDE)
    size = [max(side // step, 1) for side in part.shape[::-1]]
    seen = cv2.dilate(
        cv2.blur(part, (3, 3)) * (1 - lost), np.ones((7, 7), np.uint8)
    )  # no stroke is carried in
    paper, unknown = (cv2.resize(a, size, interpolation=cv2.INTER_AREA) for a in (seen, lost * np.uint8(255)))
    known, level = unknown < 128, paper.astype(np.float32)
    smooth = cv2.GaussianBlur(fill_holes(level, known), (0, 0), 1) if known.any() else level + 255
    result = clean.copy()
    np.copyto(result[box], cv2.resize(cv2.convertScaleAbs(smooth), part.shape[::-1]), where=lost.view(bool))
    return result
