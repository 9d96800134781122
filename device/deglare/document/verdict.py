"""Whether an image will read, and if not, why."""

import cv2
import numpy as np

from deglare.document.geometry import Crop, inside
from deglare.document.lighting import PAPER
from deglare.frames import Floats, Grey
from deglare.imaging.mosaic import cell_min, whole_cells
from deglare.imaging.resample import enlarge, shrink
from deglare.imaging.surfaces import fill_holes
from deglare.mqtt.capture_result import Box

TOO_DARK = 24
"""With paper below this grey level, noise breaks small type."""
JUDGED_DPI = 200
"""Sharpness is judged at no more than this, which is all that OCR needs."""
_BLURRED = 1.42
"""The `sharpness` of print behind a Gaussian blur of about 2 pixels; a focused lens gives 1.7 or more."""
MOST_HIDDEN_INK = 100
"""Pixels, about one character's."""
_INK_CONTRAST = 0.45
"""As a share of the paper's level."""
_LEAST_DENSITY = 0.02
"""Where no print is near, a region could still hide a word of its own."""
_MAX_BOXES = 200


def is_blurred(page: Grey) -> bool:
    steepness = sharpness(page)
    return steepness is not None and steepness < _BLURRED


def sharpness(page: Grey) -> float | None:
    """How many times steeper the page's edges are than after a slight blur, which changes little in what is
    blurred already. It is that of the worst direction, so that a smear counts. None without print."""
    if min(page.shape) < 16:
        return None
    crisp = cv2.GaussianBlur(page, (3, 3), 0.6)
    soft = cv2.GaussianBlur(crisp, (11, 11), 2)
    ratios = []
    for direction in ((0, 1), (1, 0), (1, 1), (1, -1)):
        before, after = _slopes(crisp, *direction), _slopes(soft, *direction)
        edges = after > max(0.5 * np.percentile(after[::3], 99.8), 6)
        if edges.sum() >= 100:
            ratios.append(
                float(
                    np.sqrt(
                        np.square(before[edges], dtype=float).sum()
                        / np.square(after[edges], dtype=float).sum()
                    )
                )
            )
    return min(ratios, default=None)


def _slopes(image: np.ndarray, down: int, across: int) -> np.ndarray:
    """At every third pixel each way."""
    height, width = image.shape
    ahead, behind = (
        image[1 + way * down : height - 1 + way * down : 3, 1 + way * across : width - 1 + way * across : 3]
        for way in (1, -1)
    )
    return np.abs(ahead.astype(np.int16) - behind)


def hidden_ink(raw: Grey, blind: Grey, flat: Grey, paper: float, corners: np.ndarray) -> float:
    """An estimate, in pixels, of the ink under the blind regions. `paper` is its usual level in `raw`.

    Glare that only just clips the paper still lets ink show. So a blind region hides ink only where, going by
    how steeply the glare rises at its rim, it clips ink too.
    """
    lost = cell_min(blind)
    depth = cv2.distanceTransform(lost, cv2.DIST_L2, 3)
    outside = cv2.distanceTransform(1 - lost, cv2.DIST_L2, 3)
    rim = ((outside > 0) & (outside < 3.5)).astype(np.float32)
    headroom = 255 - cv2.morphologyEx(cell_min(raw), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    steepness = _spread(headroom / np.maximum(outside, 1), rim, 4)
    deep = steepness * depth > _INK_CONTRAST * paper

    page = cv2.erode(inside(lost.shape, corners / 2), np.ones((9, 9), np.uint8))
    ink = shrink(whole_cells(flat) < 0.65 * PAPER, 2)
    density = np.maximum(_spread(ink, page & (outside > 1), 8), _LEAST_DENSITY)
    return 4 * float(density[deep & (page > 0)].sum())


def _spread(values: np.ndarray, known: np.ndarray, step: int) -> Floats:
    """The mean of the known values nearby, everywhere."""
    weights, sums = (cv2.blur(shrink(image, step), (3, 3)) for image in (known, values * known))
    return enlarge(fill_holes(np.asarray(sums / (weights + 1e-6)), weights > 0.02), values.shape)


def unrecovered_boxes(blind: Grey, crop: Crop) -> tuple[Box, ...]:
    """The blind regions in the OCR image. Neighbours share a box, more so if there are very many."""
    mask = crop.apply(blind, cv2.INTER_NEAREST, outside=0)
    gap = 9
    while True:
        joined = cv2.dilate(mask, np.ones((gap, gap), np.uint8))
        regions, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if len(regions) <= _MAX_BOXES:
            break
        gap = 2 * gap + 1
    boxes = []
    for left, top, width, height in map(cv2.boundingRect, regions):
        x, y, across, down = cv2.boundingRect(mask[top : top + height, left : left + width])
        boxes.append((left + x, top + y, across, down))
    return tuple(sorted(boxes, key=lambda box: (box[1], box[0])))
