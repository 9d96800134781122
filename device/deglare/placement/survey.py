"""What one still frame shows: nothing, a hand or a document, and whether that is the last one again."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from deglare.document.geometry import Crop, frame_corners
from deglare.document.page import Page, find_page, shows_print
from deglare.frames import Floats, Grey
from deglare.imaging.levels import CLIPPED
from deglare.imaging.mosaic import cell_max, cell_min
from deglare.imaging.resample import enlarge, shrink

_TILE = 24
_SLACK = 4
_TILES = 250
_CHANGED = 0.04
"""The share of the print that differs between two copies of one form, filled in differently."""
_COVERED = 0.5
"""The share of it that a hand may cover."""


@dataclass(frozen=True)
class _Print:
    """A page's print, straightened and without its lighting."""

    marks: Floats
    glare: Floats


class Survey:
    def __init__(self, frame: Grey, platen: Floats | None) -> None:
        self._darkest, self._brightest, self._platen = cell_min(frame), cell_max(frame), platen

    @cached_property
    def _page(self) -> Page | None:
        return find_page(self._darkest, self._platen)

    @cached_property
    def has_document(self) -> bool:
        return self._page is not None or shows_print(self._darkest, self._platen) or self._glows

    @property
    def _glows(self) -> bool:
        """A screen may show nothing at its darkest angle."""
        return shows_print(self._brightest, None if self._platen is None else 1.2 * self._platen)

    @cached_property
    def has_hand(self) -> bool:
        """An arm comes in over the frame's rim. So does a page that is cut off, but that is convex."""
        view = shrink(self._darkest, max(self._darkest.shape[1] // 150, 1))
        logs = np.log(cv2.medianBlur(view, 3) + 4)
        if self._platen is not None:
            logs -= np.log(enlarge(self._platen, view.shape) + 4)
        rim = _rim(logs)
        differs = np.abs(logs - np.median(rim)) > 0.45
        crossing = _rim(differs)
        entries = np.count_nonzero(crossing & ~np.roll(crossing, 1))
        if not 0.008 < crossing.mean() < 0.35 or entries > 4:  # a scene that fills the frame is no arm
            return False
        if self._page is None or not self._page.cut_off or not shows_print(self._darkest, self._platen):
            return True
        regions, _ = cv2.findContours(differs.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        region = max(regions, key=cv2.contourArea)
        return cv2.contourArea(region) < 0.96 * cv2.contourArea(cv2.convexHull(region))

    def same_document(self, other: "Survey") -> bool:
        """Whether both show the same print, wherever it lies and however its glare has moved."""
        mine = self._print(self._corners, size=None)
        size = mine.marks.shape[::-1]
        changed = _COVERED if self.has_hand or other.has_hand else _CHANGED
        # First where this one lies, since a hand or glare may have hidden the other's edges.
        for corners in (self._corners, *(np.roll(other._corners, turns, axis=0) for turns in range(4))):
            if np.allclose(Crop(corners, 1).size, size, rtol=0.05):
                theirs = other._print(corners, size)
                scores = _matches(mine, theirs) + _matches(theirs, mine)
                if np.count_nonzero(np.less(scores, 0.7)) <= max(changed * len(scores), 2):
                    return True
        return False

    @property
    def _corners(self) -> np.ndarray:
        return self._page.corners if self._page else frame_corners(self._darkest.shape)

    def _print(self, corners: np.ndarray, size: tuple[int, ...] | None) -> _Print:
        darkest, brightest = (Crop(corners, 1).apply(image) for image in (self._darkest, self._brightest))
        if size:
            darkest, brightest = (
                np.asarray(cv2.resize(image, size), np.uint8) for image in (darkest, brightest)
            )
        level = cv2.GaussianBlur(darkest.astype(np.float32), (3, 3), 0)
        around = cv2.blur(level, (7, 7))
        glare = (brightest >= CLIPPED) & (darkest > 1.15 * np.percentile(darkest[::4, ::4], 70))
        glare |= darkest >= CLIPPED
        return _Print((level - around) / (around + 10), glare.astype(np.float32))


def _rim(image: np.ndarray) -> np.ndarray:
    """Once round the border."""
    return np.concatenate([image[0], image[:, -1], image[-1, ::-1], image[::-1, 0]])


def _matches(page: _Print, other: _Print) -> list[float]:
    """How well each of some printed tiles of one page is found on the other, from -1 to 1."""
    if min(page.marks.shape) < 4 * _TILE:
        return [-1.0] * 3 if np.abs(page.marks - other.marks).mean() > 0.03 else []
    busy = shrink(np.abs(page.marks), _TILE) > 0.025
    busy &= shrink(np.maximum(page.glare, other.glare), _TILE) < 0.03
    places = (np.argwhere(busy[1:-1, 1:-1]) + 1) * _TILE
    scores = []
    for top, left in places[:: len(places) // _TILES + 1]:
        tile = page.marks[top : top + _TILE, left : left + _TILE]
        around = other.marks[top - _SLACK : top + _TILE + _SLACK, left - _SLACK : left + _TILE + _SLACK]
        scores.append(float(cv2.matchTemplate(around, tile, cv2.TM_CCOEFF_NORMED).max()))
    return scores
