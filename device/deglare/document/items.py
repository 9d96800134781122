"""The documents in a frame, each with corners that hold all of its print."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from deglare.document.geometry import frame_corners, from_top_left, rescaled
from deglare.document.layout import Layout
from deglare.document.regions import find_regions, printed_cells, shared_out, stray_marks
from deglare.document.sides import Side, box_round, corners_of, fit_side, guess_corners
from deglare.document.skew import line_direction
from deglare.frames import Grey

_FAINT = 0.06
"""An edge with less than this share of the clearest side's step may be noise, or a sleeve's."""
_QUIET_ZONE = 0.08
"""Of its size: what is kept round print that runs along a side, since that may be a code's own edge."""
_WIDEST_BAND = 0.5
"""Of the rest of the document."""
_LEAST_STRAYS = 12
_FILLS_FRAME = 0.9
_CUT = 0.02
"""A corner that lies this share of the frame's diagonal beyond its rim is cut off."""


@dataclass(frozen=True)
class Item:
    corners: np.ndarray
    """(4, 2), clockwise in the frame's pixels."""
    region: np.ndarray
    """True for its cells of the layout."""
    whole_frame: bool = False
    beyond_frame: bool = False
    """A side or a corner is out of the frame."""


def find_items(working: Grey, layout: Layout, shape: tuple[int, ...]) -> list[Item]:
    """In reading order. `shape` is the frame's. Where no edges can be trusted, the one item is all of it."""
    printed = printed_cells(layout)
    regions = find_regions(layout, printed)
    shares, strays = shared_out(printed, regions), shared_out(stray_marks(working, layout, regions), regions)
    items = [_fitted(working, layout, shape, *each) for each in zip(regions, shares, strays, strict=True)]
    found = [item for item in items if item is not None]
    if found and all(item or not share.any() for item, share in zip(items, shares, strict=True)):
        height = min(np.ptp(item.corners[:, 1]) for item in found)
        top = min(item.corners[:, 1].mean() for item in found)
        return sorted(
            found, key=lambda i: (round((i.corners[:, 1].mean() - top) / height), i.corners[:, 0].mean())
        )
    if not printed.any() and np.mean(layout.document > 0.5) < _FILLS_FRAME:
        return []
    rim = frame_corners(shape)
    along = line_direction(working, printed, shape)
    corners = rim if along is None else from_top_left(box_round(rim, along))
    return [Item(corners, np.ones_like(printed), whole_frame=True)]


def _fitted(
    working: Grey,
    layout: Layout,
    shape: tuple[int, ...],
    region: np.ndarray,
    printed: np.ndarray,
    strays: np.ndarray,
) -> Item | None:
    contours, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    cells = np.concatenate(contours)[:, 0]
    on_rim = ((cells == 0) | (cells == np.array(region.shape[::-1]) - 1)).any(axis=1)
    outline, cell = rescaled(cells, region.shape, shape), np.sqrt(np.prod(shape) / region.size)
    guess = guess_corners(outline, on_rim)
    sides = [fit_side(working, layout, shape, guess[index - 1], guess[index]) for index in range(4)]
    clearest = max(side.step for side in sides)
    sides = [side if side.step > _FAINT * clearest else replace(side, step=0) for side in sides]
    seen = sum(side.seen for side in sides)
    least = 1 if printed.any() and any(side.open for side in sides) else 2
    if seen < least or (seen < 3 and region.mean() > _FILLS_FRAME):
        return None
    sides = [_completed(sides, index, outline, cell) for index in range(4)]
    if (edges := corners_of(sides)) is None:
        return None
    beyond = max(-edges.min(), (edges - shape[::-1]).max()) > _CUT * math.hypot(*shape)
    marks, doubtful = (
        rescaled(np.argwhere(cells)[:, ::-1], region.shape, shape) for cells in (printed, strays)
    )
    sides = [_past(sides[i], np.r_[marks, _adjoining(sides, i, doubtful, outline)], cell) for i in range(4)]
    if (corners := corners_of(sides)) is None:
        return None
    return Item(from_top_left(corners), region | printed, False, beyond or any(side.open for side in sides))


def _completed(sides: list[Side], index: int, outline: np.ndarray, cell: float) -> Side:
    """A side that shows no edge takes its direction from those that do, and clears the whole region."""
    side, opposite = sides[index], sides[index - 2]
    if side.seen:
        return side
    if opposite.seen:
        side = replace(side, inward=-opposite.inward)
    else:
        across: np.ndarray = np.zeros(2) + sum(
            way * sides[(index - way) % 4].inward for way in (1, -1) if sides[(index - way) % 4].seen
        )
        side = replace(side, inward=np.array([-across[1], across[0]]) / np.hypot(*across))
    return side.moved_out(cell * (0.5 if side.open else 1) - side.depth(outline).min())


def _adjoining(sides: list[Side], index: int, strays: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """The stray marks just beyond one side, if they may be print on a band that was taken for the desk.

    Beyond an edge they are so only if the desk has few others, and so no pattern of its own.
    """
    side = sides[index]
    depths, between = (
        side.depth(strays),
        (sides[index - 1].depth(strays) > 0) & (sides[index - 3].depth(strays) > 0),
    )
    near = between & (depths < 0) & (depths > -_WIDEST_BAND * np.ptp(side.depth(outline)))
    likely = near.sum() >= _LEAST_STRAYS and (not side.seen or near.mean() > 0.8)
    return np.asarray(strays[near & likely])


def _past(side: Side, marks: np.ndarray, cell: float) -> Side:
    """The side, moved out if any print lies on it or beyond."""
    depths = side.depth(marks)
    close = depths < 0.5 * cell
    if not close.any() or (side.open and depths.min() > 0):
        return side
    size = np.ptp(depths)
    return side.moved_out(
        max(2 * cell, _QUIET_ZONE * size * (close.sum() * cell > 0.3 * size)) - depths.min()
    )
