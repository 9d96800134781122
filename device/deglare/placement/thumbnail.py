"""A small copy of a live frame: enough to tell whether the scene moves, and whether a hand is in it."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from deglare.calibration import Calibration
from deglare.frames import Floats, Frame, Grey
from deglare.imaging.levels import CLIPPED, platen_levels, to_grey
from deglare.imaging.resample import enlarge
from deglare.placement.masks import square
from deglare.sensor import Sensor

_FINE_WIDTH, _COARSE_WIDTH = 1000, 400
"""The most that each copy may have. On the usual rig a coarse pixel is about a millimetre."""
_LOG = np.log(np.arange(256, dtype=np.float32) + 8)
"""The offset keeps the noise of a dark platen small."""
_EDGE = 0.1
"""The contrast of an edge, as a difference of logs."""
_FADED = 0.25
"""An edge is gone once less than this share of its contrast is left. Flicker only dims it."""
_FINE_SHARE, _FINE_LEVELS = 0.06, 4
"""A changed stroke alters a fine pixel by this share of its level, and by these levels more."""
_BARE_EDGES = 0.0015
"""The share of the frame that dust and scratches may take up."""
_NOT_PLATEN = 0.22
"""How far a hand or a page lies from the platen's level, as a difference of logs."""
_OVEREXPOSED = 0.15
"""The share of what is light that may be clipped."""
_SMALLEST_OBJECT = 0.004
_ARM_OF_RIM = (0.008, 0.35)
"""The share of the frame's rim that arms cross. Anything broader is a scene that fills the frame."""
_MOST_CROSSINGS = 10
"""Each finger may cross the rim by itself."""
_DENT = 0.025
"""How deep a dent in the outline shows that an arm joins the page, as a share of the frame's width."""
_PRINTED = 0.03
"""The share of a printed page that is edges."""
_LARGEST_HAND = 0.35


class Thumbnail:
    def __init__(self, frame: Frame, sensor: Sensor, calibration: Calibration | None) -> None:
        cells = _halved(frame.pixels, _FINE_WIDTH, at_least_once=True)  # which averages the four angles
        self._fine = to_grey(cells, replace(sensor, kind="mono"), calibration)
        self._coarse = _halved(self._fine, _COARSE_WIDTH)
        self._logs = cv2.LUT(self._coarse, _LOG)
        self._edges = self._logs - cv2.blur(self._logs, (5, 5))
        self._is_metered = frame.exposure_us is not None
        self._platen = platen_levels(frame, calibration)

    def moved(self, other: "Thumbnail", reach: int) -> float:
        """The share of the frame whose edges are not within `reach` coarse pixels of where they were.

        Exposure, flicker and soft shadows change levels, but move no edge.
        """
        if self._fine.shape != other._fine.shape:
            return 1.0
        lost = _lost(self._edges, other._edges, reach) | _lost(other._edges, self._edges, reach)
        return np.count_nonzero(lost) / lost.size

    def matches(self, other: "Thumbnail") -> bool:
        """Whether nothing as large as a stroke has changed, apart from the light."""
        if self._fine.shape != other._fine.shape:
            return False
        mine, theirs = self._fine.astype(np.float32), other._fine.astype(np.float32)
        level, their_level = cv2.blur(mine, (15, 15)), cv2.blur(theirs, (15, 15))
        change = cv2.absdiff(mine, theirs * (level + 0.01) / (their_level + 0.01))
        return not np.any(change > _FINE_SHARE * level + _FINE_LEVELS)

    @cached_property
    def is_bare(self) -> bool:
        return bool(np.count_nonzero(self._foreign_edges) < _BARE_EDGES * self._edges.size)

    @cached_property
    def is_overexposed(self) -> bool:
        """By a camera that may yet shorten its exposure."""
        clipped, light = (np.count_nonzero(self._coarse >= level) for level in (CLIPPED, CLIPPED // 3))
        return self._is_metered and bool(clipped > _OVEREXPOSED * light)

    @cached_property
    def has_object(self) -> bool:
        """Something broad lies on the platen, such as a blank page."""
        solid = cv2.morphologyEx(self._foreground, cv2.MORPH_OPEN, square(5))
        return cv2.countNonZero(solid) > _SMALLEST_OBJECT * solid.size

    @cached_property
    def has_hand(self) -> bool:
        """An arm comes in over the frame's rim. So does a page that is cut off, but that is convex."""
        crossing = _rim(self._foreground) > 0
        entries = np.count_nonzero(crossing & ~np.roll(crossing, 1))
        if not _ARM_OF_RIM[0] < crossing.mean() < _ARM_OF_RIM[1] or entries > _MOST_CROSSINGS:
            return False
        outlines, _ = cv2.findContours(self._foreground, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return any(self._is_arm(outline) for outline in outlines)

    @cached_property
    def foreign(self) -> Grey | None:
        """1 where the frame does not show the empty platen. None if the rig is not calibrated."""
        if self._platen is None:
            return None
        darkest, lightest = (
            enlarge(spread(self._platen, square(3)), self._coarse.shape) for spread in (cv2.erode, cv2.dilate)
        )
        differs = ((self._coarse < 0.75 * darkest - 3) | (self._coarse > 1.25 * lightest + 3)).view(np.uint8)
        # The calibration blurs the platen's fine markings, so on them only a broad difference counts.
        broad = cv2.morphologyEx(differs, cv2.MORPH_OPEN, square(5))
        return np.where(lightest > 1.1 * darkest + 1, broad, differs)

    @cached_property
    def _foreign_edges(self) -> np.ndarray:
        edges = np.abs(self._edges) > _EDGE
        return edges if self.foreign is None else edges & (cv2.dilate(self.foreign, square(5)) > 0)

    @cached_property
    def _foreground(self) -> Grey:
        if self.foreign is not None:
            return self.foreign
        logs = cv2.medianBlur(self._logs, 3)
        return np.asarray(np.abs(logs - np.median(_rim(logs))) > _NOT_PLATEN).view(np.uint8)

    def _is_arm(self, outline: np.ndarray) -> bool:
        region = np.zeros_like(self._foreground)
        cv2.drawContours(region, [outline], -1, (1,), cv2.FILLED)
        if _rim(region).mean() < _ARM_OF_RIM[0]:
            return False
        hull = np.zeros_like(region)
        cv2.fillConvexPoly(hull, cv2.convexHull(outline), (1,))
        if cv2.erode(hull & ~region, square(round(_DENT * region.shape[1]) | 1), borderValue=(0,)).any():
            return True
        inside = self._foreign_edges[cv2.erode(region, square(9)) > 0]
        return bool(region.mean() < _LARGEST_HAND and not (inside.size and inside.mean() > _PRINTED))


def _halved(pixels: np.ndarray, width: int, at_least_once: bool = False) -> np.ndarray:
    """Halving is OpenCV's fastest way to shrink."""
    while at_least_once or (pixels.shape[1] > width and pixels.shape[0] > 1):
        rows, columns = (side // 2 for side in pixels.shape)
        pixels = cv2.resize(pixels[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
        at_least_once = False
    return pixels


def _lost(edges: Floats, others: Floats, reach: int) -> np.ndarray:
    around, faded = square(2 * reach + 1), _FADED * edges
    lighter = (edges > _EDGE) & (cv2.dilate(others, around) < faded)
    return lighter | ((edges < -_EDGE) & (cv2.erode(others, around) > faded))


def _rim(image: np.ndarray) -> np.ndarray:
    """Once round the border."""
    return np.concatenate([image[0], image[:, -1], image[-1, ::-1], image[::-1, 0]])
