"""Where a finished page's print differs so much from the true page's that OCR would misread it."""

from contextlib import suppress

import cv2
import numpy as np

from deglare.document.layout import BLOCK, find_layout, working_image
from deglare.frames import Floats, Grey
from deglare.imaging.resample import enlarge, shrink

_LETTER, _WORD = (3, 3), (11, 11)
"""In blocks."""
_SHADE, _SHADE_FORGIVEN = (21, 21), 0.9
_FORGIVEN_GAINS = (0.5, 1.6)
"""A word whose contrast is changed by no more than this, against the page's, reads as well as before."""
_HALF_LOST, _STEEPNESS = 0.85, 4
"""Tesseract loses about half of the words in which the error is this share of what the print withstands."""
_LEAST_CONTRAST, _LEAST_GAIN = 60, 0.6


def damaged_print(page: Grey, truth: Grey, hand: Grey) -> Floats:
    """For each cell of 8×8 pixels: the share that is damaged print, and the share that is print.

    All three images span the page, and `hand` is a mask.
    """
    got, true = (cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.8) for image in (page, truth))
    true = _aligned(true, got)
    gain, gains = _gains(true, got)
    contrast = max(gain * float(np.ptp(np.percentile(true[::3, ::3], (1, 99)))), _LEAST_CONTRAST)
    ground = cv2.blur(true, _SHADE)
    error = got - gain * (ground + (true - ground) * enlarge(gains, got.shape))
    error -= np.median(error[::5, ::5])
    error -= _SHADE_FORGIVEN * cv2.blur(error, _SHADE)

    # Bold type withstands much more than thin type does.
    variance = cv2.dilate(_mean(true * true) - _mean(true) ** 2, np.ones((5, 5), np.uint8)).clip(0)
    withstood = gains * contrast * (1.4 * (gain * np.sqrt(variance) / contrast) ** 1.5 + 0.08)
    ratio = np.sqrt(_mean(error * error).clip(0)) / withstood
    risk = np.maximum(1 - 1 / (1 + (ratio / _HALF_LOST) ** _STEEPNESS), shrink(hand, BLOCK))
    ink = _ink(truth)
    return np.stack([shrink(risk * ink, 2), shrink(ink, 2)])


def _ink(truth: Grey) -> Floats:
    """Rules and pictures have edges too. The layout model knows them on a page without troubles."""
    edges = cv2.morphologyEx(truth, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
    ink = shrink(edges > max(0.35 * np.percentile(edges, 98), 25), BLOCK)
    printed = enlarge(find_layout(working_image(truth // 5 * 3)).print, ink.shape)
    return ink * (cv2.dilate(printed, np.ones(_LETTER, np.uint8)) > 0.3)


def _mean(image: np.ndarray, window: tuple[int, int] = _LETTER) -> np.ndarray:
    return cv2.blur(shrink(image, BLOCK), window)


def _aligned(true: np.ndarray, got: np.ndarray) -> np.ndarray:
    """A trembling page may come out a little to one side, which does no harm."""
    move: np.ndarray = np.eye(2, 3, dtype=np.float32)
    with suppress(cv2.error):  # nothing is left of the page
        first, second = (cv2.Laplacian(cv2.pyrDown(image), -1, ksize=3) for image in (got, true))
        steps = (cv2.TERM_CRITERIA_COUNT, 4, 0)
        _, move = cv2.findTransformECC(first, second, move, cv2.MOTION_EUCLIDEAN, steps)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(true, move * (1, 1, 2), true.shape[::-1], None, flags, cv2.BORDER_REPLICATE)


def _gains(true: np.ndarray, got: np.ndarray) -> tuple[float, np.ndarray]:
    """The gain that most of the print has, and each block's against that."""
    x, y = (image - cv2.blur(image, (9, 9)) for image in (true, got))
    power = _mean(x * x, _WORD) + 1
    gains = (_mean(x * y, _WORD) + 1) / power
    gain = max(float(np.median(gains[power >= 0.3 * np.percentile(power, 99)])), _LEAST_GAIN)
    return gain, np.clip(gains / gain, *_FORGIVEN_GAINS)
