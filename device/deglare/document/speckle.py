"""Glare that every bank shows, in grains as fine as the print, as under frosted film.

Fusion cannot remove it, and the model damages the strokes when it does.
"""

import cv2
import numpy as np

from deglare.document.layout import resized
from deglare.frames import Grey
from deglare.imaging.exposures import BLOCK, Exposure
from deglare.imaging.resample import shrink

_LETTER = (5, 5)
"""In blocks."""
_MOST_GRAIN = 0.05
"""As a share of the print's contrast."""
_GRAINY_PRINT = 0.2
"""The share of the print that may have more. Film covers a page, whereas a hologram covers a few words."""
_FAINTEST = 2.0
"""In grey levels. Noise gives as much."""
_PER_POLARIZED = 3.0
"""The model's change counts only as far as polarized light accounts for it."""


def is_speckled(fused: Grey, clean: Grey, printed: np.ndarray) -> bool:
    """`clean` is what the model made of the mosaic `fused`. `printed` is a coarse mask of the print."""
    rows, columns = (side // BLOCK for side in fused.shape)
    fused, clean = fused[: BLOCK * rows, : BLOCK * columns], clean[: BLOCK * rows, : BLOCK * columns]
    on_print = cv2.resize(printed.view(np.uint8), (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT) > 0
    removed = cv2.subtract(resized(fused, columns, rows), resized(clean, columns, rows), dtype=cv2.CV_32F)
    grain = cv2.blur(np.square(removed - cv2.blur(removed, _LETTER)), _LETTER)[on_print]

    def too_many(grainy: np.ndarray) -> bool:
        return bool(np.count_nonzero(grainy) > _GRAINY_PRINT * grainy.size)

    if not too_many(grain > _FAINTEST**2):
        return False
    contrast = cv2.morphologyEx(clean, cv2.MORPH_GRADIENT, np.ones((21, 21), np.uint8))
    most = max(_MOST_GRAIN * float(np.median(shrink(contrast, BLOCK)[on_print])), _FAINTEST)
    polarized = cv2.magnitude(*cv2.split(cv2.blur(Exposure.measure(fused, None, 1, 1).polarized, _LETTER)))
    return too_many((grain > most**2) & (_PER_POLARIZED * polarized[on_print] > most))
