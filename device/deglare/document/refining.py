"""A second look at the frames, wherever a readable page's print is slightly marred.

Fusion weighs the frames by rules, and HighlightRNet sees only their sum. Here a small network sees every
frame beside that result. It is too slow for whole frames, and where print is lost it could only guess.
"""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from deglare.document.flat_page import Cleaned, FlatPage
from deglare.document.geometry import distort, rescaled
from deglare.document.small_models import load_model
from deglare.frames import Floats, Grey
from deglare.imaging.blanking import blank
from deglare.imaging.exposures import BLOCK
from deglare.imaging.resample import enlarge
from deglare.imaging.shade import ranked
from deglare.parallel import in_parallel

PLANES = 8
WHITE = 160
"""The paper's level in the first plane."""
SPREAD = 64
"""So many levels of a plane are 1 in the network's input and output."""

_MARRED, _DOUBTFUL = 0.04, 0.01
"""Of `Damage.slight`. If a page has a marred cell, all its doubtful ones are refined."""
_HALF_WAY = 0.25
"""A difference of this share of the paper's level is stored as half of the largest."""
_CORE, _MARGIN = 32, 4
"""In blocks: what one run of the network refines, and what it also sees on each side."""
_SIDE = _CORE + 2 * _MARGIN
_REACH, _FADE = np.ones((25, 25), np.uint8), (5, 5)
"""In blocks round a doubtful cell."""


def refined(frame: Cleaned, page: FlatPage, slight: Floats, model: Path | None = None) -> Cleaned | None:
    """The frame, changed only near the page's `Damage.slight`. None if there is nothing to do."""
    assert frame.fused
    network = load_model("refine", model)
    if slight.max() < _MARRED or min(frame.pixels.shape) < _SIDE * BLOCK:
        return None
    weights, pixels, paper = _weights(frame, page, slight > _DOUBTFUL), frame.pixels.copy(), page.light.unit

    def refine(corner: np.ndarray) -> None:
        start = np.clip(corner - _MARGIN, 0, np.subtract(weights.shape, _SIDE))
        seen, box = planes(frame, paper, start, _SIDE), square(start, _SIDE)
        levels = seen[0] + SPREAD * _interleaved(network.run(features(seen)[None])[0])
        weight = enlarge(weights[tuple(slice(at, at + _SIDE) for at in start)], levels.shape)
        mixed = frame.pixels[box] + weight * (levels * (paper / WHITE) - frame.pixels[box])
        core = square(corner - start, _CORE)
        pixels[box][core] = mixed[core].clip(0, 255).round()

    wanted = cv2.dilate(weights, np.ones((_CORE, _CORE), np.uint8), anchor=(0, 0))[::_CORE, ::_CORE]
    in_parallel(refine, np.argwhere(wanted > 0) * _CORE)
    return replace(frame, pixels=blank(pixels, frame.fused.blind))


def planes(frame: Cleaned, paper: float, start: np.ndarray, side: int) -> Grey:
    """A square of the cleaned frame, the room's light, and how the mosaic and the camera's frames differ
    from the first. `start` is its first row and column, and like `side` counts blocks.

    The banks are ranked pixel by pixel, so that their order and number do not matter.
    """
    assert frame.fused and frame.fused.stack
    box = square(start, side)
    clean = frame.pixels[box].astype(np.float32)
    room, reference, *banks = frame.fused.stack.part(*box)
    ranks = ranked(banks)
    compared: list[np.ndarray] = [frame.fused.mosaic[box], reference]
    compared += [ranks[at] for at in (0, 1, len(banks) // 2, -1)]
    differences = np.stack([room, *(each - clean for each in compared)])
    differences *= 127 / (np.abs(differences) + _HALF_WAY * paper)
    first = cv2.convertScaleAbs(clean, alpha=WHITE / paper)
    return np.stack([first, *(cv2.convertScaleAbs(each, beta=128) for each in differences)])


def features(planes: Grey) -> Floats:
    """Each plane's four polarizer angles become four planes."""
    angles = np.stack([planes[:, row::2, column::2] for row in (0, 1) for column in (0, 1)], 1)
    scaled = np.subtract(angles.reshape(-1, *angles.shape[2:]), 128, dtype=np.float32)
    scaled *= 1 / SPREAD
    return scaled


def _interleaved(angles: Floats) -> Floats:
    _, rows, columns = angles.shape
    return angles.reshape(2, 2, rows, columns).transpose(2, 0, 3, 1).reshape(2 * rows, 2 * columns)


def square(start: np.ndarray, side: int) -> tuple[slice, ...]:
    """From blocks to pixels."""
    return tuple(slice(BLOCK * at, BLOCK * (at + side)) for at in start)


def _weights(frame: Cleaned, page: FlatPage, doubtful: np.ndarray) -> Floats:
    """For each whole block of the frame, how much of the network's answer it takes."""
    on_page = rescaled(np.argwhere(doubtful)[None, :, ::-1], doubtful.shape, page.pixels.shape)
    in_frame = distort(cv2.perspectiveTransform(on_page, np.linalg.inv(page.crop.transform))[0], frame.lens)
    mask = np.zeros(np.floor_divide(frame.pixels.shape, BLOCK), np.uint8)
    mask[tuple((in_frame[:, ::-1] // BLOCK).clip(0, np.subtract(mask.shape, 1)).astype(int).T)] = 1
    return np.asarray(cv2.boxFilter(cv2.dilate(mask, _REACH), cv2.CV_32F, _FADE))
