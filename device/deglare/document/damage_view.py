"""What the damage models see of a finished page.

A streak or a gap may be part of the document's design. So beside the page, they see what the camera says of
each place: whether it was clipped, held glare or mirrored the room, and whether the frames disagree.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from deglare.document.flat_page import Cleaned, FlatPage
from deglare.document.geometry import undistort
from deglare.document.layout import BLOCK, Layout, block_extremes, resized
from deglare.frames import Floats, Grey
from deglare.imaging.levels import CLIPPED
from deglare.imaging.mosaic import cell_min

CELL = 2 * BLOCK
FEATURES = {"damage": 16, "lone_damage": 17}
POSSIBLE = 40
"""A probability, out of 255."""
_MULTIPLE = 2 * CELL
_JUDGED_DPI, _FINEST = 200, 270
"""A page that is finer than the second is reduced to the first."""


@dataclass(frozen=True)
class View:
    page: Grey
    evidence: Grey
    """(maps, rows, columns), with a value for each block of the page."""

    def part(self, rows: slice, columns: slice) -> "View":
        """The slices count cells."""
        top, bottom, left, right = (CELL * at for at in (rows.start, rows.stop, columns.start, columns.stop))
        evidence = self.evidence[:, top // BLOCK : bottom // BLOCK, left // BLOCK : right // BLOCK]
        return View(self.page[top:bottom, left:right].copy(), evidence.copy())


def view_of(frame: Cleaned, page: FlatPage) -> View:
    size = judged_size(frame, page)
    pixels = page.pixels if size == page.crop.size else resized(page.pixels, *size)
    on_page = _OnPage(frame, page, tuple(math.ceil(side / BLOCK) for side in pixels.shape))
    blocks = on_page.blocks
    shares = [
        np.zeros(blocks, np.float32)
        if page.blind is None
        else resized(page.blind * np.uint8(255), *blocks[::-1]) / 255,
        *(_from_banks if frame.fused else _from_one_frame)(frame, on_page),
        *(cv2.resize(each, blocks[::-1]) for each in _layout_maps(page.layout)),
    ]
    evidence = np.stack([cv2.convertScaleAbs(each, alpha=255) for each in shares])
    more = [(0, -side % _MULTIPLE) for side in pixels.shape]
    more_blocks = [(0, -side % (_MULTIPLE // BLOCK)) for side in blocks]
    return View(
        np.asarray(cv2.copyMakeBorder(pixels, *more[0], *more[1], cv2.BORDER_REPLICATE)),
        np.pad(evidence, [(0, 0), *more_blocks], "edge"),
    )


@dataclass(frozen=True)
class _OnPage:
    """From maps that span the frame to a value from 0 to 1 for each block of the page."""

    frame: Cleaned
    page: FlatPage
    blocks: tuple[int, ...]

    def plain(self, values: np.ndarray) -> Floats:
        shape = self.frame.pixels.shape
        straight = np.asarray(undistort(values, self.frame.lens, shape), np.float32)
        return self.page.crop.coarse(straight, shape, self.blocks)

    def amount(self, light: np.ndarray, most: float) -> np.ndarray:
        """`most` is a share of the paper's level. Small amounts matter most."""
        return np.sqrt(np.abs(self.plain(light)) * (1 / self.page.light.unit / most))

    def difference(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        share = self.plain(cv2.subtract(first, second, dtype=cv2.CV_32F)) * (1 / self.page.light.unit)
        return np.copysign(np.sqrt(np.minimum(np.abs(share), 1)), share) * 0.5 + 0.5


def _from_banks(frame: Cleaned, on_page: _OnPage) -> list[np.ndarray]:
    assert frame.fused and frame.fused.evidence
    page, darkest, room = frame.fused.evidence
    clean, before = (resized(image, *page.shape[::-1]) for image in (frame.pixels, frame.fused.mosaic))
    return [
        on_page.difference(before, clean),
        on_page.difference(page, darkest),
        on_page.amount(room, 2),
        on_page.difference(clean, page),
    ]


def _from_one_frame(frame: Cleaned, on_page: _OnPage) -> list[np.ndarray]:
    """What the model took from a cell's darkest pixel, no polarizer showed it: that much is a guess."""
    assert frame.given is not None
    scale = on_page.blocks[1] / on_page.page.crop.size[0]
    size = [max(round(side * scale), 1) for side in frame.pixels.shape[::-1]]
    clean, before = (resized(image, *size) for image in (frame.pixels, frame.given))
    guessed = cv2.subtract(cell_min(frame.given), cell_min(frame.pixels))
    return [
        on_page.difference(before, clean),
        on_page.amount(resized(guessed, *size), 1),
        on_page.amount(resized(cv2.absdiff(guessed, cv2.blur(guessed, (3, 3))), *size), 0.25),
        np.sqrt(on_page.plain(resized(cv2.inRange(frame.given, CLIPPED, 255), *size)) / 255),
        cv2.resize(on_page.page.layout.glare, on_page.blocks[::-1]),
    ]


def judged_size(frame: Cleaned, page: FlatPage) -> tuple[int, ...]:
    scale = _JUDGED_DPI / frame.likely_dpi if frame.likely_dpi > _FINEST else 1
    return tuple(math.ceil(side * scale) for side in page.crop.size)


def _layout_maps(layout: Layout) -> list[np.ndarray]:
    """A hand must reach in over the page's edge, so that no portrait or tint is taken for one."""
    _, labels = cv2.connectedComponents((255 * layout.cover > POSSIBLE).view(np.uint8))
    islands = ~np.isin(labels, np.r_[0, labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    kept = cv2.dilate(islands.view(np.uint8), np.ones((3, 3), np.uint8)) == 0
    cover, hidden = (each * kept for each in (layout.cover, layout.hidden))
    return [layout.print, cover, hidden, layout.washed_out, layout.tone]


def features(view: View) -> Floats:
    """For each block: its four quarters, its darkest and lightest level, and the evidence."""
    half = cv2.resize(view.page, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    quarters = (half[row::2, column::2] for row in (0, 1) for column in (0, 1))
    planes = np.stack([*quarters, *block_extremes(view.page), *view.evidence]).astype(np.float32)
    planes -= 127.5
    planes *= 1 / 127.5
    return planes
