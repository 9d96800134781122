"""Where a fused page's print is too damaged to read, as a small network sees it.

A streak or a gap may be part of the document's design. So beside the finished page, the network sees what
the frames say of each place: whether they disagree, were clipped, mirrored the room, or held glare.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from deglare.document.flat_page import Cleaned, FlatPage
from deglare.document.geometry import undistort
from deglare.document.layout import BLOCK, Layout, block_extremes, resized
from deglare.document.small_models import load_model
from deglare.frames import Floats, Grey
from deglare.imaging.mosaic import cell_max

CELL = 2 * BLOCK
FEATURES = 16
_MULTIPLE = 2 * CELL
_JUDGED_DPI, _FINEST = 200, 270
"""A page that is finer than the second is reduced to the first."""
_REMOVED, _ABOVE_DARKEST, _ROOM = 0.1, 0.3, 1.0
"""What counts as trouble, in shares of the paper's level: the glare that the model took away, the light that
the darkest frame lacks, and the room's reflection."""
_ON_DARK = 0.5
"""On a dark ground, this share of each is enough."""
_POSSIBLE = 40
"""A probability, out of 255."""
_NEAR = np.ones((9, 9), np.uint8)
_REACH = np.ones((21, 21), np.uint8)
"""The cells that the network sees round each one."""
_SURENESS = 1.5
"""Each cell's share is raised to this power, so that faint doubts about a whole page add up to little."""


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


@dataclass(frozen=True)
class Damage:
    """About how many cells of print OCR would misread, by cause. A character of small type has two."""

    by_hand: bool
    """Most of it is covered. A glint can look like a fingertip, so what is also clipped does not count."""
    slight: Floats
    """A map that spans the page: the share of each cell that is print with any damage at all."""
    covered: float
    clipped: float
    marred: float
    """The camera saw it, through glare that has left its marks."""


def view_of(frame: Cleaned, page: FlatPage) -> View:
    fused, shape = frame.fused, frame.pixels.shape
    assert fused and fused.evidence
    size = _judged_size(frame, page)
    pixels = page.pixels if size == page.crop.size else resized(page.pixels, *size)
    blocks = tuple(math.ceil(side / BLOCK) for side in pixels.shape)
    frame_blocks = fused.evidence.page.shape[::-1]
    clean, before = (resized(image, *frame_blocks) for image in (frame.pixels, fused.mosaic))
    per_paper = 1 / page.light.unit

    def on_page(values: np.ndarray) -> Floats:
        return page.crop.coarse(np.asarray(undistort(values, frame.lens, shape), np.float32), shape, blocks)

    def signed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Small differences matter most."""
        share = on_page(cv2.subtract(first, second, dtype=cv2.CV_32F)) * per_paper
        return np.copysign(np.sqrt(np.minimum(np.abs(share), 1)), share) * 0.5 + 0.5

    shares = [
        np.zeros(blocks, np.float32)
        if page.blind is None
        else resized(page.blind * np.uint8(255), *blocks[::-1]) / 255,
        signed(before, clean),
        signed(fused.evidence.page, fused.evidence.darkest),
        np.sqrt(np.abs(on_page(fused.evidence.room)) * (per_paper / 2)),
        signed(clean, fused.evidence.page),
        *(cv2.resize(each, blocks[::-1]) for each in _layout_maps(page.layout)),
    ]
    evidence = np.stack([cv2.convertScaleAbs(each, alpha=255) for each in shares])
    more = [(0, -side % _MULTIPLE) for side in pixels.shape]
    more_blocks = [(0, -side % (_MULTIPLE // BLOCK)) for side in blocks]
    return View(
        np.asarray(cv2.copyMakeBorder(pixels, *more[0], *more[1], cv2.BORDER_REPLICATE)),
        np.pad(evidence, [(0, 0), *more_blocks], "edge"),
    )


def _judged_size(frame: Cleaned, page: FlatPage) -> tuple[int, ...]:
    scale = _JUDGED_DPI / frame.likely_dpi if frame.likely_dpi > _FINEST else 1
    return tuple(math.ceil(side * scale) for side in page.crop.size)


def _layout_maps(layout: Layout) -> list[np.ndarray]:
    """A hand must reach in over the page's edge, so that no portrait or tint is taken for one."""
    _, labels = cv2.connectedComponents((255 * layout.cover > _POSSIBLE).view(np.uint8))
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


def find_damage(frame: Cleaned, page: FlatPage, model: Path | None = None) -> Damage:
    network, view = load_model("damage", model), view_of(frame, page)
    blind, removed, above_darkest, room, _, printed, cover, _, washed_out, _ = view.evidence
    scale = 1 if page.light.bare_paper else _ON_DARK
    troubled = (blind > 0) | (np.maximum(cover, washed_out) > _POSSIBLE)
    troubled |= room > round(255 * math.sqrt(scale * _ROOM / 2))
    for plane, share in ((removed, _REMOVED), (above_darkest, _ABOVE_DARKEST)):
        reach = round(127.5 * math.sqrt(scale * share))
        troubled |= (plane > 127 + reach) | (plane < 128 - reach)
    # Where the frames show no trouble, the page is as the document is, and the network need not look.
    suspect = _cells_near(troubled & (cv2.dilate(printed, _NEAR) > _POSSIBLE))
    maps = np.zeros((3, *suspect.shape), np.float32)
    for box in _boxes_round(suspect):
        maps[:, box[0], box[1]] = network.run(features(view.part(*box))[None])[0]
    lost, _, slight = maps * suspect
    covered, clipped = _cells_near(cover > _POSSIBLE), _cells_near(blind > 0)

    def total(cells: np.ndarray) -> float:
        return float((lost[suspect & cells] ** _SURENESS).sum())

    by_hand = total(covered & ~clipped) > total(suspect) / 2
    causes = (total(cells) for cells in (covered, clipped & ~covered, ~clipped & ~covered))
    columns, rows = (math.ceil(side / CELL) for side in _judged_size(frame, page))
    return Damage(by_hand, slight[:rows, :columns], *causes)


def _cells_near(blocks: np.ndarray) -> np.ndarray:
    return np.asarray(cv2.dilate(blocks.view(np.uint8), _NEAR)[::2, ::2] > 0)


def _boxes_round(cells: np.ndarray) -> list[tuple[slice, slice]]:
    """They do not overlap, and start and end on even cells."""
    mask = cell_max(cv2.dilate(cells.view(np.uint8), _REACH))
    while True:
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        boxes = [cv2.boundingRect(outline) for outline in outlines]
        if all(mask[y : y + down, x : x + across].all() for x, y, across, down in boxes):
            return [np.s_[2 * y : 2 * (y + down), 2 * x : 2 * (x + across)] for x, y, across, down in boxes]
        for x, y, across, down in boxes:
            mask[y : y + down, x : x + across] = 1
