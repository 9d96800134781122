"""Finding the page or card in a frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from deglare.document.geometry import inside
from deglare.document.outline import Outline, fit_outline, guess_corners
from deglare.frames import Floats, Grey
from deglare.imaging.resample import enlarge, shrink

_VIEW_SIDE = 640
_SMALLEST = 0.008
"""Of the frame's area. A credit card covers about 5%."""
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Page:
    corners: np.ndarray
    """(4, 2): x and y, clockwise."""
    cut_off: bool


def find_page(frame: Grey, platen: Floats | None = None) -> Page | None:
    """None where no page edges show. `platen` is a coarse picture of the empty platen, on the same scale."""
    view, factor = _view(frame)
    outline = None
    if platen is not None:  # its markings must not be taken for a page
        foreign = _foreign(view, platen)
        if foreign.mean() < _SMALLEST / 2:
            return None
        outline = _best_outline(np.where(foreign, view, np.median(platen)))
    outline = outline or _best_outline(view)
    if outline is None:
        return None
    corners = (outline.corners + 0.5) * factor - 0.5
    beyond = max(-corners.min(), (corners - frame.shape[::-1]).max())
    return Page(corners, cut_off=outline.open_sides > 0 or beyond > 0.02 * np.hypot(*frame.shape))


def shows_print(frame: Grey, platen: Floats | None = None) -> bool:
    """Whether a frame without page edges holds anything to read."""
    view, _ = _view(frame)
    marks = _detail(view) > 0.12 * cv2.blur(view, (9, 9)) + 4
    if platen is not None:
        marks &= _foreign(view, platen)
    return bool(marks.mean() > 5e-4)


def _view(frame: Grey) -> tuple[Floats, int]:
    factor = max(min(round(max(frame.shape) / _VIEW_SIDE), min(frame.shape) // 8), 1)
    return shrink(frame, factor), factor


def _foreign(view: Floats, platen: Floats) -> np.ndarray:
    """Where the view is not the empty platen."""
    darkest, lightest = (enlarge(spread(platen, _SQUARE), view.shape) for spread in (cv2.erode, cv2.dilate))
    differs = (view < 0.75 * darkest - 3) | (view > 1.25 * lightest + 3)
    # The coarse picture blurs the platen's fine markings, so on them only a broad difference counts.
    broad = cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)) > 0
    return np.where(lightest > 1.3 * darkest + 2, broad, differs)


def _detail(view: Floats) -> np.ndarray:
    """The contrast of strokes, dark or light. A plain step has none."""
    kernel = np.ones((5, 5), np.uint8)
    return cv2.morphologyEx(view, cv2.MORPH_CLOSE, kernel) - cv2.morphologyEx(view, cv2.MORPH_OPEN, kernel)


def _best_outline(view: Floats) -> Outline | None:
    logs = np.log(cv2.GaussianBlur(view.astype(np.float32), (3, 3), 0.6) + 4)
    printed = _detail(view) > 0.15 * np.ptp(np.percentile(view[::2, ::2], (0.5, 99.5))) + 3
    outlines: list[Outline] = []
    tried: list[np.ndarray] = []
    for contour, lighter in _regions(logs):
        corners = guess_corners(contour, view.shape)
        if corners is None or any(_same(corners, other) for other in tried):
            continue
        tried.append(corners)
        outline = fit_outline(logs, corners, lighter)
        if outline and _holds_the_print(outline, printed, lighter):
            outlines.append(outline)
    # Losing a card's dark band is worse than keeping some platen, so the largest wins. But a sleeve's faint
    # rim, or a pool of light, gives way to a far clearer page.
    clearest = max((outline.step for outline in outlines), default=0)
    clear = [outline for outline in outlines if outline.step > 0.2 * clearest]
    return max(clear, key=lambda outline: (-outline.open_sides, outline.area), default=None)


def _regions(logs: Floats) -> Iterator[tuple[np.ndarray, bool]]:
    """Outlines of what may be a page, and whether it is lighter than its surroundings."""
    darkest, lightest = np.percentile(logs[::2, ::2], (1, 99.5))
    masks = [
        ((logs > level) == lighter, lighter)
        for level in darkest + (lightest - darkest) * np.array([0.5, 0.7, 0.85, 0.35, 0.22, 0.12])
        for lighter in (True, False)
    ]
    # Under uneven light no one level may part page from platen, but their edge still goes all the way round.
    edges = cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, _SQUARE) > 0.14
    for mask, lighter in [*masks, (edges, True), (edges, False)]:
        found, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        large = [contour for contour in found if cv2.contourArea(contour) > _SMALLEST / 2 * mask.size]
        if large:
            yield max(large, key=cv2.contourArea), lighter
        if len(large) > 1:  # a dark stripe from side to side cuts a card in two
            yield np.concatenate(large), lighter


def _same(corners: np.ndarray, other: np.ndarray) -> bool:
    return bool(np.abs(corners[:, None] - other).max(axis=2).min(axis=1).max() < 2)


def _holds_the_print(outline: Outline, printed: np.ndarray, lighter: bool) -> bool:
    """A picture or a box on a larger sheet is not the page: cropping to it would lose the rest."""
    page = inside(printed.shape, outline.corners)
    share = page.mean()
    if share < _SMALLEST or (outline.open_sides >= 2 and (share > 0.9 or not lighter)):
        return False
    outside = printed & (cv2.dilate(page, np.ones((13, 13), np.uint8)) == 0)
    return bool(outside.sum() <= (0.15 if lighter else 0.02) * printed.sum() + 1e-4 * printed.size)
