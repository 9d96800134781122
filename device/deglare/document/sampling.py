"""Small patches of a page's print, which stand for all of it."""

import numpy as np

from deglare.document.geometry import rescaled
from deglare.document.layout import resized
from deglare.frames import Floats, Grey


def print_patches(page: Grey, printed: Floats, side: int, scale: float, count: int) -> list[Grey]:
    """Squares from the page as if it were scaled, spread over a map of its print. None if it has no print."""
    places, span = np.flatnonzero(printed > 0.5), round(side / scale)
    if not len(places) or not 8 <= span <= min(page.shape):
        return []
    chosen = np.random.default_rng([span, count]).choice(places, count, replace=len(places) < count)
    starts = np.rint(
        rescaled(np.c_[np.divmod(chosen, printed.shape[1])[::-1]], printed.shape, page.shape) - span / 2
    ).astype(int)
    starts = np.clip(starts, 0, np.array(page.shape[::-1]) - span)
    return [resized(page[top : top + span, left : left + span], side, side) for left, top in starts]
