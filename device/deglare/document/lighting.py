"""Evening out the light on a page, while its pictures and tints keep their tones."""

import cv2
import numpy as np

from deglare.document.geometry import inside
from deglare.frames import Floats, Grey
from deglare.imaging.resample import enlarge, shrink
from deglare.imaging.surfaces import fill_holes, fit_surface

PAPER = 245
"""Paper's level in the OCR image. It stays below white, so that the faintest ink is not clipped away."""

_GRID_SIDE = 306
_SQUARE = np.ones((3, 3), np.uint8)


def paper_level(frame: Grey, corners: np.ndarray) -> tuple[Floats, float]:
    """A coarse map, over the whole frame, of how bright blank paper would be, and its median on the page."""
    step = max(min(round(max(frame.shape) / _GRID_SIDE), min(frame.shape) // 8), 1)
    smooth, kernel = cv2.blur(frame, (3, 3)), np.ones((2 * step + 1,) * 2, np.uint8)
    # A closing takes out the print and leaves every larger shape as it is.
    logs = np.log(shrink(cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, kernel), step) + 1)
    page = cv2.erode(inside(logs.shape, (corners + 0.5) / step - 0.5), _SQUARE)
    if page.sum() < 16:
        return np.full(logs.shape, np.exp(logs.max()), np.float32), float(np.exp(logs.max()))

    if _is_white_on_black(smooth, page, step):
        # Its ground still shows how the light falls, and its lettering says how bright white is.
        ground = np.log(shrink(cv2.morphologyEx(smooth, cv2.MORPH_OPEN, kernel), step) + 4)
        shade = np.exp(_trend(ground, page, outliers=1))
        white = (shrink(cv2.dilate(frame, kernel), step) / shade)[cv2.erode(page, _SQUARE, iterations=2) > 0]
        level = shade * np.float32(np.percentile(white, 98) if white.size else 1)
    else:
        trend = _trend(logs, page, outliers=-1)
        level = np.exp(trend + _shadows(logs - trend, page))
    return level, float(np.median(level[page > 0]))


def _is_white_on_black(frame: np.ndarray, page: np.ndarray, step: int) -> bool:
    """Whether the page's strokes stand above their ground, and far above."""
    samples = frame[step // 2 :: step, step // 2 :: step][: page.shape[0], : page.shape[1]].copy()
    within = cv2.erode(page, _SQUARE, iterations=3) > 0
    if not within.any():
        return False
    strokes = (samples.astype(np.float32) - cv2.medianBlur(samples, 15))[within]
    below, above = np.percentile(strokes, (0.5, 99.5))
    return bool(above > -2 * below and above > 0.7 * np.median(samples[within]))


def flatten(frame: Grey, paper: Floats) -> Grey:
    gain = enlarge(PAPER / np.maximum(paper, 4), frame.shape)
    return np.asarray(cv2.multiply(frame, gain, dtype=cv2.CV_8U))


def _trend(logs: Floats, page: np.ndarray, outliers: int) -> Floats:
    """The broad fall of the light: a surface along the page's lightest parts (-1) or its darkest (1)."""
    left, top, width, height = cv2.boundingRect(page)
    box = np.s_[top : top + height, left : left + width]
    size = (min(width, 48), min(height, 48))
    values, within = (cv2.resize(a[box], size, interpolation=cv2.INTER_NEAREST_EXACT) for a in (logs, page))
    # Light does not fall fourfold across a page, so what differs more than that is print.
    extreme = np.percentile(values[within > 0], 50 - 48 * outliers, method="nearest")
    light = within * (np.abs(values - extreme) < np.log(4))
    surface = fit_surface(values, light, 2, (0.3, 0.15, 0.1, 0.1), outliers)
    surface = np.clip(surface, *np.percentile(surface[light > 0], (0, 100)))
    border = (top, logs.shape[0] - top - height, left, logs.shape[1] - left - width)
    return np.asarray(cv2.copyMakeBorder(enlarge(surface, (height, width)), *border, cv2.BORDER_REPLICATE))


def _shadows(relative: Floats, page: np.ndarray) -> Floats:
    """How far blank paper lies from the trend. Shadows have soft edges and print has sharp ones, so paper is
    what can be reached from the lightest parts without crossing a sharp edge."""
    smooth = (cv2.morphologyEx(relative, cv2.MORPH_GRADIENT, _SQUARE) < 0.08) & (page > 0)
    count, labels = cv2.connectedComponents(smooth.view(np.uint8), connectivity=4)
    light = (relative > -0.06) & (page > 0)
    share = np.bincount(labels[light], minlength=count) / np.maximum(np.bincount(labels.ravel()), 1)
    share[0] = 0
    shaded = (share > 0.3)[np.asarray(labels, int)] & (relative > -1)
    # A portrait's pale background may fade into the paper, so near a picture nothing counts as shadow.
    dark = (page > 0) & ~shaded & (relative < -0.3)
    picture = cv2.morphologyEx(dark.view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    paper = light | (shaded & (cv2.dilate(picture, np.ones((51, 51), np.uint8)) == 0))
    # No shadow is carried into a picture. One with no dark part may be paper, beside glare that was left.
    count, labels = cv2.connectedComponents(picture)
    deep = np.bincount(labels[relative < -1], minlength=count) > 0.1 * np.bincount(labels.ravel())
    return fill_holes(relative * paper, paper | ((picture > 0) & deep[np.asarray(labels, int)]))
