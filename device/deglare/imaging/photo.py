"""Pictures from ordinary cameras and scanners."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from deglare.frames import Grey, Raw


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

    def with_luminance(self, luminance: Grey) -> NDArray[np.uint8]:
        """The photo's colours at another brightness. Glare adds white, so each channel moves equally."""
        if self.pixels.ndim == 2:
            return luminance
        change = cv2.subtract(luminance, self.luminance(), dtype=cv2.CV_16S)
        return np.asarray(cv2.add(self.pixels, cv2.merge([change] * 3), dtype=cv2.CV_8U))
