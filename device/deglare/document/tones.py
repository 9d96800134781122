"""Telling a page's own tones from the shadows on it. In doubt it is a tone, which is left as it is.

All maps span the page. `relative` is the log of its brightness, without the print, against lit paper's.
"""

import cv2
import numpy as np

from deglare.frames import Floats

_DEEPEST_SHADOW = np.log(0.2)
_DEPTHS = (-0.06, -0.15, -0.35)
_SHARP = 0.06
"""The least step from one point to the next that parts two patches."""
_SURE, _LIKELY, _POSSIBLE = 0.7, 0.4, 0.15
_MARGIN = np.ones((9, 9), np.uint8)
_RIM = 4
_SHADE = 0.07
"""One bank's frame is darker than the page by this share where the odds of a tone are halved."""
_LEAST_ODDS = 0.2


def shows_paper(relative: Floats, tone: Floats, printed: Floats, on_page: np.ndarray) -> np.ndarray:
    """Where the brightness is the paper's own, in light or in shadow. The other maps are the layout's."""
    tone = _by_patches(relative, tone)
    toned = (tone > _LIKELY) | _pictures(tone) | (relative < _DEEPEST_SHADOW) | ~on_page
    for depth in _DEPTHS:
        toned |= _islands(relative < depth, tone, printed)
    near = cv2.dilate(toned.view(np.uint8), _MARGIN) > 0
    return np.asarray(~near | (on_page & (np.abs(relative) < -_DEPTHS[0] / 3) & (tone < _LIKELY)))


def doubted_in_shade(tone: Floats, shade: Floats) -> Floats:
    """A tone is as dark under every bank, and a crumple's shade is not. `shade` says how much they differ."""
    odds = np.maximum(1 / (1 + np.square(shade / _SHADE)), _LEAST_ODDS)
    return np.asarray(tone * odds / (1 - tone + tone * odds), np.float32)


def _pictures(tone: Floats) -> np.ndarray:
    """The network is sure of a portrait's sitter, but not of the pale backdrop that fills its box."""
    boxes = np.zeros(tone.shape, bool)
    outlines, _ = cv2.findContours((tone > _SURE).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines:
        x, y, across, down = cv2.boundingRect(outline)
        if 2 * cv2.contourArea(outline) > across * down:
            boxes[y : y + down, x : x + across] = True
    return boxes & (tone > _POSSIBLE / 3)


def _means(mask: np.ndarray, *maps: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The labels of a mask's patches, and each map's mean in each. Label 0 and the tiniest get NaN."""
    count, found = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    labels = np.asarray(found, np.int32)
    sampled = labels[::3, ::3].ravel()
    sizes = np.bincount(sampled, minlength=count)
    sizes = np.where((sizes >= 9) & (np.arange(count) > 0), sizes, np.nan)
    return labels, [np.bincount(sampled, values[::3, ::3].ravel(), count) / sizes for values in maps]


def _by_patches(relative: Floats, tone: Floats) -> Floats:
    """The network's map is coarse, so a dark, even patch with sharp edges is judged as a whole."""
    smooth = cv2.morphologyEx(relative, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < _SHARP
    labels, (votes, lit) = _means(smooth, tone, relative > _DEPTHS[0])
    return np.asarray(np.where((lit < 0.05).take(labels), votes.astype(np.float32).take(labels), tone))


def _islands(dark: np.ndarray, tone: Floats, printed: Floats) -> np.ndarray:
    """A shadow reaches in from the side, or falls across print. What does neither is a picture."""
    labels, (votes, lines) = _means(dark, tone, printed)
    kept = votes > np.where(lines < _POSSIBLE, _POSSIBLE / 3, _POSSIBLE)
    for rim in (labels[:_RIM], labels[-_RIM:], labels[:, :_RIM], labels[:, -_RIM:]):
        kept[rim] = False
    return np.asarray(kept.take(labels))
