"""Recognising a phone's screen, whose own polarized light would be removed as glare."""

import cv2
import numpy as np

from deglare.frames import Floats, Grey
from deglare.imaging.exposures import Exposure, Exposures
from deglare.imaging.mosaic import intensity

_LIT = 6.0
"""The grey level, in the dark frame, from which something may be giving light."""
_SMALLEST = 0.001
"""The share of the frame that a screen's edges and print must cover."""
_GAINS_CONTRAST = 1.1
"""The LEDs raise the contrast of print by at least this, even in sunlight."""
_PAPER = 50
"""Print on what the LEDs raise by so many grey levels is the document, however bright a glint beside it."""
_LIT_BY_LEDS = 2.0
"""Print whose contrast grows this many times when the LEDs come on is ink."""
_POLARIZED = 0.3
"""On the scale of `Exposure.polarized`, where most screens give 0.7 of their mean."""
_ADDED_GLINTS = 0.3
"""As a share of the dark frame's contrast."""
_SQUARE = np.ones((3, 3), np.uint8)


def screen_image(exposures: Exposures, polarized: bool) -> Grey | None:
    """The dark frame as a plain picture, if it shows a screen.

    Print gains contrast when the LEDs come on. What a screen shows does not, and unlike a lamp's reflection
    it is most of the detail that there is. Its polarization may be circular, which the camera cannot see.
    """
    dark = exposures.dark
    if dark is None:
        return None
    own = dark.mean
    if own.max() * dark.sensitivity < _LIT:
        return None
    shown = _contrast(own)
    edges = (shown * dark.sensitivity > _LIT) & (shown > 0.5 * cv2.dilate(own, _SQUARE))
    if edges.mean() < _SMALLEST:
        return None

    reference = exposures.lit[0]
    unclipped = edges & (cv2.dilate(reference.clipped, np.ones((5, 5), np.uint8)) == 0)
    before, after = ((image - cv2.blur(image, (5, 5)))[unclipped] for image in (own, reference.mean))
    if before @ after > _GAINS_CONTRAST * (before @ before):
        return None

    if _is_speckle(dark, reference, edges, shown):
        return None

    # The least that any frame gains is what the LEDs add without their glare.
    gains = [e.mean - own + np.float32(1e3) * e.clipped for e in exposures.lit]
    banks = len(reference.lights or (0,))
    scales = [banks / len(e.lights or (0,)) for e in exposures.lit]
    gained = np.minimum.reduce([gain * scale for gain, scale in zip(gains, scales, strict=True)])
    measured = cv2.dilate(gained, _SQUARE) < 500
    # A lamp's glints in a creased pocket have edges too, but they lie on paper, which the LEDs light.
    reflects = measured & (cv2.blur(np.minimum(gained, 255), (5, 5)) > 0.7 * shown)
    if (edges & reflects).sum() > 0.5 * edges.sum():
        return None
    printed = measured & (_contrast(np.minimum(gained, 255)) > np.maximum(shown, 2 * _LIT))
    lit_like_paper = min(0.5 * np.median(shown[edges]), _PAPER)
    if printed.sum() > edges.sum() and np.percentile(gained[printed], 75) > lit_like_paper:
        return None
    return intensity(dark.grey) if polarized else dark.grey


def shines(exposures: Exposures, printed: Floats) -> bool:
    """Whether the print in the dark frame, of which `printed` is a coarse map, gives its own light.

    A lamp's glints on a dark card can pass for a screen until the print has been found.
    """
    if exposures.dark is None or not (printed > 0.5).any():
        return True
    own, lit = (each.mean - cv2.blur(each.mean, (5, 5)) for each in (exposures.dark, exposures.lit[0]))
    together, alone = (
        cv2.resize(own * a, printed.shape[::-1], interpolation=cv2.INTER_AREA) for a in (lit, own)
    )
    return bool(np.median((together / (alone + 1e-6))[printed > 0.5]) < _LIT_BY_LEDS)


def _is_speckle(dark: Exposure, lit: Exposure, edges: np.ndarray, shown: np.ndarray) -> bool:
    """A lamp's glints in frosted film are hardly polarized, and the LEDs add glints of their own to them."""
    polarized = cv2.magnitude(*cv2.split(cv2.blur(dark.polarized, (5, 5))))[edges]
    if np.median(polarized / cv2.blur(dark.mean, (5, 5))[edges]) > _POLARIZED:
        return False
    return bool(np.median(_contrast(lit.mean - dark.mean)[edges] / shown[edges]) > _ADDED_GLINTS)


def _contrast(image: Floats) -> np.ndarray:
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _SQUARE)
