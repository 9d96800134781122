"""Which way the lines of print run, for a page whose edges do not show."""

import cv2
import numpy as np

from deglare.document.geometry import rescaled
from deglare.frames import Grey

_STRAIGHT_DEG = 0.75
"""OCR minds less skew than this less than it minds resampling."""
_CLEARLY = 1.5
"""Lines must stand out this many times as well in the best direction as in the usual one."""
_MOST_MARKS = 6000


def line_direction(working: Grey, printed: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """Along or across the lines, in a frame of this shape. None if they are straight or unclear."""
    view = cv2.resize(working, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    strokes: np.ndarray = cv2.absdiff(view, cv2.blur(view, (9, 9)))
    strokes *= cv2.resize(printed.view(np.uint8), view.shape[::-1], interpolation=cv2.INTER_NEAREST)
    places = np.argwhere(
        strokes > 0.3 * np.percentile(strokes[strokes > 0], 98) if strokes.any() else strokes
    )
    if len(places) < 200:
        return None
    rng = np.random.default_rng(0)  # an even choice, or whole coordinates, would favour the pixels' own grid
    places = rng.permutation(places)[:_MOST_MARKS]
    marks = rescaled(places[:, ::-1] + rng.random(places.shape) - 0.5, view.shape, shape)
    marks *= np.sqrt(view.size / np.prod(shape))

    def contrast(degrees: float) -> float:
        across = marks @ (-np.sin(np.radians(degrees)), np.cos(np.radians(degrees)))
        profile = np.convolve(np.bincount((across - across.min()).astype(int)), (1, 1, -1, -1))
        return float(profile @ profile)

    contrasts = [contrast(degrees) for degrees in range(180)]
    best = max(np.argmax(contrasts) + np.linspace(-0.8, 0.8, 17), key=contrast)
    if contrast(best) < _CLEARLY * np.median(contrasts) or abs((best + 45) % 90 - 45) < _STRAIGHT_DEG:
        return None
    return np.array([np.cos(np.radians(best)), np.sin(np.radians(best))])
