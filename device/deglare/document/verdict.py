"""Whether an image will read, and if not, why."""

import cv2
import numpy as np

from deglare.document.damage import Damage
from deglare.document.findings import Findings
from deglare.document.geometry import inside, rescaled
from deglare.document.items import Item
from deglare.document.layout import Layout
from deglare.document.lighting import PAPER
from deglare.document.sampling import print_patches
from deglare.frames import Floats, Grey
from deglare.mqtt.capture_result import Box, Reason

TOO_DARK = 24
"""With paper below this grey level, noise breaks small type."""
JUDGED_DPI = 200
"""Sharpness is judged at no more than this, which is all that OCR needs."""
BLURRED = 1.42
"""The `sharpness` of print behind a Gaussian blur of about 2 pixels; a focused lens gives 1.7 or more."""
_MOST_DAMAGE = {"covered": 0.6, "clipped": 0.3, "marred": 1.5}
_MOST_MARRED_ON_DARK = 0.25
"""Glare on paper only weakens strokes, but on a dark ground it adds some."""
_LONE_SHARES = {"clipped": 1 / 2000, "marred": 1 / 1000, "marred_on_dark": 1 / 3000}
"""The limits for one frame, as shares of the page's print."""
_LEAST_PRINT = 2000
_MOST_LONE_HIDDEN = 6.0
"""About three characters, however long the page is."""
_MOST_WASHED_OUT = 14.0
_MOST_HIDDEN = 14.0
"""In cells of the layout. On the kiosk a cell is 2 mm square, and holds about one character of small type."""
_LIKELY = 0.3
"""Lower probabilities are not summed, or a large hand on a wide margin would add up to a word."""
_POSSIBLE, _SURE = 0.15, 0.7
_WIDEST_MARGIN = 0.36
"""As a share of the way from a side to the middle."""
_USUAL_PRINT = 0.25
"""The share of a page's middle that is print."""
_PRINT_IN_GAPS = 0.5
_GAP = np.ones((25, 25), np.uint8)
"""In cells: the widest gap in the print that is taken for a finger's."""
_PATCH, _PATCHES = 80, 32
_MAX_BOXES = 200


def damage_fault(damage: Damage, bare_paper: bool, fused: bool) -> Reason | None:
    """The causes add up, each against its own limit."""
    amount = (_when_fused if fused else _in_one_frame)(damage, bare_paper)
    return None if amount <= 1 else "covered" if damage.by_hand else "glare"


def _when_fused(damage: Damage, bare_paper: bool) -> float:
    most_marred = _MOST_DAMAGE["marred"] if bare_paper else _MOST_MARRED_ON_DARK
    glare = damage.clipped / _MOST_DAMAGE["clipped"] + damage.marred / most_marred
    return damage.covered / _MOST_DAMAGE["covered"] + glare


def _in_one_frame(damage: Damage, bare_paper: bool) -> float:
    """Film mars a few letters in nearly every such frame, and would in a retake, so their share counts."""
    most_marred = _LONE_SHARES["marred" if bare_paper else "marred_on_dark"]
    printed = max(damage.print, _LEAST_PRINT)
    glare = (damage.clipped / _LONE_SHARES["clipped"] + damage.marred / most_marred) / printed
    return damage.covered / _MOST_LONE_HIDDEN + max(glare, damage.clipped / _MOST_LONE_HIDDEN)


def is_washed_out(layout: Layout, item: Item) -> bool:
    return washed_out(layout, item) > _MOST_WASHED_OUT


def is_covered(findings: Findings, item: Item, shape: tuple[int, ...]) -> bool:
    others = [other for other in findings.items if other is not item]
    return hidden(findings.layout, item, others, shape) > _MOST_HIDDEN


def washed_out(layout: Layout, item: Item) -> float:
    """How much of the item's print glare has taken. Blurred print is faint too, so there must be glare."""
    least = np.where(layout.glare > 0.5, _POSSIBLE, _LIKELY)
    return float(
        layout.washed_out[item.region & (layout.glare > _POSSIBLE) & (layout.washed_out > least)].sum()
    )


def hidden(layout: Layout, item: Item, others: list[Item], shape: tuple[int, ...]) -> float:
    """How much of the item's print lies under something. `shape` is the frame's.

    That must reach in from outside the item, so that no portrait or logo can be taken for a hand.
    """
    page = inside(item.region.shape, rescaled(item.corners, shape, item.region.shape))
    page[[0, -1]] = page[:, [0, -1]] = 0
    _, labels = cv2.connectedComponents((layout.cover > _POSSIBLE).view(np.uint8))
    outside = cv2.erode(page, np.ones((3, 3), np.uint8)) == 0
    covers = np.isin(labels, labels[outside & (labels > 0)])
    for other in others:
        covers |= other.region & ~item.region
    near = cv2.dilate(covers.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    # Well inside the margins, even paper that is blank all round may have a signature under the hand.
    depth = cv2.distanceTransform(page, cv2.DIST_L2, 3)
    unknown = covers & (layout.cover > _SURE) & (depth > _WIDEST_MARGIN * depth.max())
    marked = layout.hidden[near & (page > 0) & (layout.hidden > _LIKELY)].sum()
    # A dark hand on a dark card is hardly seen, but it leaves a gap in the print.
    in_gaps = covers & (page > 0) & _gaps(layout.print)
    return float(marked + _USUAL_PRINT * unknown.sum() + _PRINT_IN_GAPS * in_gaps.sum())


def _gaps(printed: Floats) -> np.ndarray:
    """Where there is no print, but print on either side."""
    mask = (printed > 0.5).view(np.uint8)
    filled = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _GAP, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    return np.asarray(filled > cv2.dilate(mask, np.ones((3, 3), np.uint8)))


def print_at_rim(layout: Layout, item: Item) -> bool:
    """Whether its print runs out of the frame."""
    printed = item.region & (layout.print > 0.5)
    return bool(printed[[0, -1]].sum() + printed[:, [0, -1]].sum() >= 3)


def is_blank(flat: Grey, layout: Layout) -> bool:
    """The network and the pixels must agree. `layout` spans the page."""
    if (np.maximum(layout.print, layout.tone) > 0.5).any():
        return False
    down, across = (side // 30 for side in flat.shape)
    marks = cv2.blur(flat[down : len(flat) - down, across : flat.shape[1] - across], (3, 3)) < 0.8 * PAPER
    return bool(np.count_nonzero(marks) < 1e-5 * flat.size)


def sharpness(page: Grey, printed: Floats, scale: float) -> float | None:
    """How many times steeper the print's edges are than after a slight blur, which changes little in what
    is blurred already. It is that of the worst direction, so that a smear counts. None without print."""
    patches = print_patches(page, printed, _PATCH, scale, _PATCHES)
    if not patches:
        return None
    crisp = cv2.GaussianBlur(np.concatenate(patches), (3, 3), 0.6)
    soft = cv2.GaussianBlur(crisp, (11, 11), 2)
    ratios = []
    for direction in ((0, 1), (1, 0), (1, 1), (1, -1)):
        before, after = _slopes(crisp, *direction), _slopes(soft, *direction)
        edges = after > max(0.5 * float(np.percentile(after[::2, ::2], 99.8)), 6)
        if edges.sum() >= 100:
            ratios.append(float(np.linalg.norm(before[edges]) / np.linalg.norm(after[edges])))
    return min(ratios, default=None)


def _slopes(patches: np.ndarray, down: int, across: int) -> Floats:
    """At every second pixel each way, and clear of the seams between the patches."""
    squares, rim = patches.reshape(-1, _PATCH, _PATCH), 7
    ahead, behind = (
        squares[:, rim + way * down : way * down - rim : 2, rim + way * across : way * across - rim : 2]
        for way in (1, -1)
    )
    return np.abs(ahead.astype(np.float32) - behind)


def unrecovered_boxes(blind: Grey, shape: tuple[int, ...]) -> tuple[Box, ...]:
    """A page's blind regions, in its image of this shape. Neighbours share a box."""
    gap = 7
    while True:
        joined = cv2.dilate(blind, np.ones((gap, gap), np.uint8))
        regions, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if len(regions) <= _MAX_BOXES:
            break
        gap = 2 * gap + 1
    boxes, scale = [], np.divide(shape[::-1], blind.shape[::-1])
    for left, top, width, height in map(cv2.boundingRect, regions):
        x, y, across, down = cv2.boundingRect(blind[top : top + height, left : left + width])
        start = np.floor(scale * (left + x, top + y))
        end = np.minimum(np.ceil(scale * (left + x + across, top + y + down)), shape[::-1])
        boxes.append((int(start[0]), int(start[1]), int(end[0] - start[0]), int(end[1] - start[1])))
    return tuple(sorted(boxes, key=lambda box: (box[1], box[0])))
