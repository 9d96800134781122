"""Where a page's print is too damaged to read, as a small network sees it.

The `damage` model judges what was fused from several banks, and `lone_damage` one frame or a photo.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from deglare.config.document import DocumentConfig
from deglare.document.damage_view import CELL, POSSIBLE, View, features, judged_size, view_of
from deglare.document.flat_page import Cleaned, FlatPage
from deglare.document.small_models import load_model
from deglare.frames import Floats
from deglare.imaging.mosaic import cell_max

_REMOVED, _ABOVE_DARKEST, _ROOM = 0.1, 0.3, 1.0
"""What counts as trouble, in shares of the paper's level: the glare that the model took away, the light that
the darkest frame lacks, and the room's reflection."""
_ON_DARK = 0.5
"""On a dark ground, this share of each is enough."""
_NEAR = np.ones((9, 9), np.uint8)
_REACH = np.ones((21, 21), np.uint8)
"""The cells that the network sees round each one."""
_SURENESS = 1.5
"""Each cell's share is raised to this power, so that faint doubts about a whole page add up to little."""


@dataclass(frozen=True)
class Damage:
    """About how many cells of print OCR would misread, by cause. A character of small type has two."""

    by_hand: bool
    """Most of it is covered. A glint can look like a fingertip, so what is also clipped does not count."""
    slight: Floats
    """A map that spans the page: the share of each cell that is print with any damage at all."""
    print: float
    """All of the page's cells of print, damaged or not."""
    covered: float
    clipped: float
    marred: float
    """The camera saw it, through glare that has left its marks."""


def find_damage(frame: Cleaned, page: FlatPage, config: DocumentConfig) -> Damage:
    if frame.fused:
        network = load_model("damage", config.damage_model)
    else:
        network = load_model("lone_damage", config.lone_damage_model)
    view = view_of(frame, page)
    blind, *_, printed, cover, _, _, _ = view.evidence
    # Where the camera shows no trouble, the page is as the document is, and the network need not look.
    troubled = _troubled(view, bool(frame.fused), 1 if page.light.bare_paper else _ON_DARK)
    suspect = _cells_near(troubled & (cv2.dilate(printed, _NEAR) > POSSIBLE))
    maps = np.zeros((3, *suspect.shape), np.float32)
    for box in _boxes_round(suspect):
        maps[:, box[0], box[1]] = network.run(features(view.part(*box))[None])[0]
    lost, _, slight = maps * suspect
    covered, clipped = _cells_near(cover > POSSIBLE), _cells_near(blind > 0)

    def total(cells: np.ndarray) -> float:
        return float((lost[suspect & cells] ** _SURENESS).sum())

    by_hand = total(covered & ~clipped) > total(suspect) / 2
    causes = (total(cells) for cells in (covered, clipped & ~covered, ~clipped & ~covered))
    columns, rows = (math.ceil(side / CELL) for side in judged_size(frame, page))
    return Damage(by_hand, slight[:rows, :columns], float(page.layout.print.mean()) * rows * columns, *causes)


def _troubled(view: View, fused: bool, scale: float) -> np.ndarray:
    """For each block. `scale` multiplies the amounts of light that count."""

    def differs(plane: np.ndarray, share: float) -> np.ndarray:
        reach = round(127.5 * math.sqrt(scale * share))
        return (plane > 127 + reach) | (plane < 128 - reach)

    blind, removed, *own, _, cover, _, washed_out, _ = view.evidence
    troubled = (blind > 0) | (np.maximum(cover, washed_out) > POSSIBLE) | differs(removed, _REMOVED)
    if not fused:
        *_, glare = own
        return troubled | (glare > POSSIBLE)
    above_darkest, room, _ = own
    mirrored = room > round(255 * math.sqrt(scale * _ROOM / 2))
    return troubled | mirrored | differs(above_darkest, _ABOVE_DARKEST)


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
