"""Which way up a page is, judged from the shapes of its letters by a very small classifier."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from deglare.frames import Floats, Grey

MODEL = Path(__file__).with_name("upright.onnx")
"""Made by `python -m deglare_training.upright`."""
PATCH = 48
VIEW_SIDE = 1500

_SIDES = (VIEW_SIDE, 1000, 640, 400)
"""The size of the type is unknown, so the page is looked at in several sizes."""
_PATCHES = 40
_BATCH = 8  # all at once, their activations would be a small capture's largest use of memory
_MARGIN = 0.2
"""In mean log-probability. Legible print gives five times as much."""


def quarter_turns(page: Grey, likely_upright: bool = False) -> int:
    """How many quarter turns anticlockwise from upright the page is. 0 where its print does not say.

    A scan or a photo is `likely_upright`, and is turned only on clear evidence.
    """
    patches = [patch for side in _SIDES for patch in _busiest_patches(page, side)]
    if not patches:
        return 0
    # Each patch is shown another way round, so that any leaning of the classifier cancels out.
    shown = np.stack([np.rot90(patch, index) for index, patch in enumerate(patches)])
    network = cv2.dnn.readNetFromONNX(_model())
    votes: list[np.ndarray] = []
    for start in range(0, len(shown), _BATCH):
        network.setInput(standardised(shown[start : start + _BATCH]))
        votes.extend(np.maximum(network.forward(), -4))
    totals = np.sum([np.roll(vote, -index) for index, vote in enumerate(votes)], axis=0)
    best = int(np.argmax(totals))
    return best if totals[best] - totals[0] > _MARGIN * (len(patches) if likely_upright else 10) else 0


def standardised(patches: np.ndarray) -> Floats:
    """(count, PATCH, PATCH) grey levels as the classifier's input."""
    values = patches.astype(np.float32)[:, None]
    values -= values.mean(axis=(2, 3), keepdims=True)
    return values / (values.std(axis=(2, 3), keepdims=True) + 10)


@cache
def _model() -> np.ndarray:
    return np.frombuffer(MODEL.read_bytes(), np.uint8)


def _busiest_patches(page: Grey, side: int) -> list[Grey]:
    scale = side / max(page.shape)
    if min(page.shape) * scale < PATCH or scale > 2:
        return []
    if scale < 0.7:
        page = np.asarray(cv2.GaussianBlur(page, (0, 0), 0.35 / scale))
    view = np.asarray(cv2.resize(page, None, fx=scale, fy=scale), np.uint8)
    # Letters have edges both ways; rules and bars have them only one way.
    step = PATCH // 2
    grid = (view.shape[1] // step, view.shape[0] // step)
    whole = view[: grid[1] * step, : grid[0] * step]
    twists = cv2.convertScaleAbs(cv2.Sobel(whole, cv2.CV_16S, 1, 1))
    cells = cv2.resize(twists.clip(15) - 15, grid, interpolation=cv2.INTER_AREA).astype(np.float32)
    busy = (cells[:-1, :-1] + cells[1:, :-1] + cells[:-1, 1:] + cells[1:, 1:]) / 4
    # An even spread over the print, or a QR code would take every place.
    places = np.argwhere(busy > max(1, 0.2 * np.percentile(busy, 98)))
    chosen = places[np.linspace(0, len(places) - 1, min(len(places), _PATCHES)).astype(int)] * step
    return [view[top : top + PATCH, left : left + PATCH] for top, left in chosen]
