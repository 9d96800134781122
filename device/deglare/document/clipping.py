"""Where the kiosk's sensor clipped ink as well as paper. Glints can be too small for the layout to show."""

import cv2
import numpy as np

from deglare.document.layout import resized
from deglare.frames import Floats, Grey
from deglare.imaging.mosaic import cell_min
from deglare.imaging.resample import enlarge, shrink
from deglare.imaging.surfaces import fill_holes

_INK_CONTRAST = 0.45
"""As a share of the paper's level."""
_RIM = 3.5
"""How far round a blind region the rise of its glare is measured, in 2×2 cells."""
_SHALLOW = 8
"""Out of 255: what clipped paper counts for. A little of it takes no character, but a wide speckle does."""
_STEP = 4


def clipped_ink(seen: Grey, blind: Grey, printed: Floats) -> Grey:
    """At half the frame's size: 255 where no ink could have shown. `printed` is a coarse map of the print.

    Glare that only just clips the paper still lets ink show. So a blind region hides ink only where, going by
    how steeply the glare rises at its rim, it clips ink too.
    """
    lost, levels = cell_min(blind), cell_min(seen)
    deep = np.zeros_like(lost)
    paper = resized(levels, *printed.shape[::-1])[printed > 0.5]
    if not paper.size or not cv2.hasNonZero(lost):
        return deep
    left, top, width, height = cv2.boundingRect(lost)
    box = np.s_[max(top - 8, 0) : top + height + 8, max(left - 8, 0) : left + width + 8]
    depth, outside = (cv2.distanceTransform(mask, cv2.DIST_L2, 3) for mask in (lost[box], 1 - lost[box]))
    rim = ((outside > 0) & (outside < _RIM)).astype(np.float32)
    headroom = 255 - cv2.morphologyEx(levels[box], cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    weights, sums = (
        cv2.blur(shrink(a, _STEP), (3, 3)) for a in (rim, rim * headroom / np.maximum(outside, 1))
    )
    steepness = enlarge(fill_holes(np.asarray(sums / (weights + 1e-6)), weights > 0.02), depth.shape)
    deep[box] = np.where(
        steepness * depth > _INK_CONTRAST * np.percentile(paper, 75), 255, lost[box] * _SHALLOW
    )
    return deep
