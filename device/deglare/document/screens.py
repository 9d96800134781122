"""Checking that what looks like a screen is one. A lamp's glints on a dark card can pass for it."""

import cv2
import numpy as np

from deglare.frames import Floats
from deglare.imaging.exposures import Exposures

_LIT_BY_LEDS = 2.0
"""Print whose contrast grows this many times when the LEDs come on is ink."""


def shines(exposures: Exposures, printed: Floats) -> bool:
    """Whether the print in the dark frame, of which `printed` is a coarse map, gives its own light."""
    if exposures.dark is None or not (printed > 0.5).any():
        return True
    own, lit = (each.mean - cv2.blur(each.mean, (5, 5)) for each in (exposures.dark, exposures.lit[0]))
    together, alone = (
        cv2.resize(own * a, printed.shape[::-1], interpolation=cv2.INTER_AREA) for a in (lit, own)
    )
    return bool(np.median((together / (alone + 1e-6))[printed > 0.5]) < _LIT_BY_LEDS)
