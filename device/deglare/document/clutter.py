"""Streaks of glare that are left among light print on a dark ground, where they read as strokes.

A card's own pattern has streaks too. So one counts only if the frames show that it is not on the card.
"""

import cv2
import numpy as np

from deglare.frames import Floats, Grey
from deglare.imaging.fusion import Fused
from deglare.imaging.mosaic import intensity
from deglare.imaging.resample import enlarge

_STROKE = np.ones((15, 15), np.uint8)
"""Anything narrower and lighter than its surroundings is a stroke or a streak."""
_LINE = (25, 25)
_BESIDE_INK = np.ones((7, 7), np.uint8)
_STREAK, _INK = 0.25, 0.6
"""As shares of the print's contrast."""
_UNSHADED = 0.75
"""With less than this share of the print's light, the darkest frame is in shade and proves nothing."""
_MOSTLY = 0.6
_MOST_CLUTTER = 0.0035
"""As a share of the ground between the letters and the lines."""


def is_cluttered(fused: Fused, clean: Grey, printed: np.ndarray) -> bool:
    """`clean` is what the model made of the mosaic. `printed` is a coarse mask of the print."""
    on_print = cv2.resize(printed.view(np.uint8), clean.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    if fused.evidence is None or not cv2.hasNonZero(on_print):
        return False
    left, top, width, height = cv2.boundingRect(on_print)
    box = np.s_[top : top + height, left : left + width]
    page, darkest, room = (enlarge(blocks, clean.shape)[box] for blocks in fused.evidence)
    levels = cv2.GaussianBlur(clean[box].astype(np.float32), (5, 5), 0.7)
    marks = _narrow(levels)
    contrast = float(np.percentile(marks[on_print[box] > 0], 97))
    ink = marks > _INK * contrast
    if not ink.any():
        return False

    share = cv2.blur(darkest * ink, _LINE) / (cv2.blur(page * ink, _LINE) + 1e-6)
    lacking_in_a_frame = (share > _UNSHADED) & (page - darkest / share.clip(_UNSHADED) > _MOSTLY * marks)
    mirrored = _narrow(room)  # the room also lights the card, as far as it lights the ink
    in_the_room = mirrored > marks * (1 + 2 * np.median(mirrored[ink] / marks[ink]))
    polarized = _narrow(intensity(fused.mosaic[box]) - levels) > marks

    text = cv2.morphologyEx(on_print[box], cv2.MORPH_CLOSE, np.ones(_LINE, np.uint8))
    ground = text > cv2.dilate(ink.view(np.uint8), _BESIDE_INK)
    streaks = ground & (marks > _STREAK * contrast) & (lacking_in_a_frame | in_the_room | polarized)
    return bool(np.count_nonzero(streaks) > _MOST_CLUTTER * np.count_nonzero(ground))


def _narrow(levels: np.ndarray) -> Floats:
    return np.asarray(cv2.morphologyEx(levels, cv2.MORPH_TOPHAT, _STROKE), np.float32)
