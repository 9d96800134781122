"""Pictures from ordinary cameras and scanners."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from deglare.frames import Grey, Raw
from deglare.imaging.levels import CLIPPED

_MOST_GLARE = 0.2
"""If more of a photo than this is white, its paper is."""


@dataclass(frozen=True)
class Photo:
    pixels: NDArray[np.uint8]
    """(height, width) of grey, or (height, width, 3) of RGB."""
    dpi: float | None = None

    @classmethod
    def from_pixels(cls, pixels: Raw, dpi: float | None = None) -> "Photo":
        return cls(np.asarray(cv2.convertScaleAbs(pixels, alpha=255 / np.iinfo(pixels.dtype).max)), dpi)

    def luminance(self) -> Grey:
        if self.pixels.ndim == 2:
            return self.pixels
        return np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY))

    def blind(self) -> Grey:
        """1 where glare clipped every channel. White is glare only if it is rare, broad and soft-edged:
        a scan's paper, white lettering and a white label are simply white."""
        darkest = self.pixels if self.pixels.ndim == 2 else np.minimum.reduce(cv2.split(self.pixels))
        white = cv2.morphologyEx(
            (darkest >= CLIPPED).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)
        )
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

    def with_luminance(self, luminance: Grey) -> NDArray[np.uint8]:
        """The photo's colours at another brightness. Glare adds white, so each channel moves equally."""
        if self.pixels.ndim == 2:
            return luminance
        change = cv2.subtract(luminance, self.luminance(), dtype=cv2.CV_16S)
        return np.asarray(cv2.add(self.pixels, cv2.merge([change] * 3), dtype=cv2.CV_8U))
