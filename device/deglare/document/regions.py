"""From the layout's maps to masks of its cells: each document's region, and its print."""

import cv2
import numpy as np

from deglare.document.geometry import inside
from deglare.document.layout import CELL, Layout
from deglare.frames import Grey

_SMALLEST = 0.006
"""Of the frame's area. A credit card covers about 5% of the kiosk's."""
_LEAST_PRINT = 3
"""Cells of the layout, about a short word."""
_ONE_SHEET = 0.95
"""Regions that touch, and together fill this share of their hull, are one document with a fold or a band."""
_STROKE_CONTRAST = 0.3
_SQUARE = np.ones((3, 3), np.uint8)


def printed_cells(layout: Layout) -> np.ndarray:
    """Every patch of likely print that has a certain part."""
    count, labels = cv2.connectedComponents((layout.print > 0.35).view(np.uint8))
    certain = np.bincount(labels[layout.print > 0.6], minlength=count) >= _LEAST_PRINT
    return np.asarray(np.take(certain, np.asarray(labels, int)) & (labels > 0))


def find_regions(layout: Layout, printed: np.ndarray) -> list[np.ndarray]:
    """One for each document."""
    body = layout.document > 0.5
    cores = cv2.morphologyEx((body & (layout.rim < 0.35)).view(np.uint8), cv2.MORPH_OPEN, _SQUARE)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(cores, connectivity=4)
    large = [label for label in range(1, count) if stats[label, cv2.CC_STAT_AREA] > _SMALLEST * body.size]
    regions = [
        body & (cv2.dilate((labels == label).view(np.uint8), _SQUARE, iterations=2) > 0) for label in large
    ]
    merged: list[np.ndarray] = []
    for region in regions:
        same = next((other for other in merged if _one_sheet(region, other)), None)
        if same is None:
            merged.append(region)
        else:
            same |= region
    if not printed.any():
        return merged
    # Beside a document, a plain rectangle is more likely part of the desk.
    filled = printed | (layout.tone > 0.5)
    return [region for region in merged if (region & filled).sum() >= _LEAST_PRINT]


def _one_sheet(first: np.ndarray, second: np.ndarray) -> bool:
    if not (first & second).any():
        return False
    both = first | second
    hull = inside(both.shape, cv2.convexHull(cv2.findNonZero(both.view(np.uint8))))
    return bool(both.sum() > _ONE_SHEET * hull.sum())


def shared_out(printed: np.ndarray, regions: list[np.ndarray]) -> list[np.ndarray]:
    """Each region's print. What lies on none goes to the nearest, so that no crop can lose it."""
    if not regions:
        return []
    distances = [cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3) for region in regions]
    nearest = np.argmin(distances, axis=0)
    return [printed & (nearest == index) for index in range(len(regions))]


def stray_marks(working: Grey, layout: Layout, regions: list[np.ndarray]) -> np.ndarray:
    """Strokes that lie on no document and no hand. The pixels say so, in case the network missed print."""
    view, kernel = (
        cv2.resize(working, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
        np.ones((7, 7), np.uint8),
    )
    light, dark = (cv2.morphologyEx(view, way, kernel) for way in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN))
    strokes = cv2.compare(
        light - dark, cv2.convertScaleAbs(light, alpha=_STROKE_CONTRAST, beta=12), cv2.CMP_GT
    )
    marked = cv2.resize(strokes, None, fx=2 / CELL, fy=2 / CELL, interpolation=cv2.INTER_AREA) > 64
    known = np.logical_or.reduce([layout.cover > 0.3, layout.glare > 0.5, *regions])
    return np.asarray(marked & (cv2.dilate(known.view(np.uint8), _SQUARE, iterations=2) == 0))
