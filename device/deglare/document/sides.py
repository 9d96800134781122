"""A document's four sides: guessed from its region, then fitted to the edges that are really there."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from deglare.document.layout import CELL, Layout
from deglare.frames import Floats, Grey

_SAMPLES = 96
_ALONG = np.linspace(0.04, 0.96, _SAMPLES)
_REACH = 3 * CELL
"""How far from the guess an edge is looked for, in working pixels."""
_TRUST = 1.5 * CELL
"""How far the network's outline usually lies from the edge, at most."""
_FAINTEST = 0.012
"""The least step, in the logarithm of brightness, that counts as an edge."""
_SEEN = 0.5
"""The share of a side's visible length that must lie on an edge."""
_INSET = 1.0
"""In working pixels. The edge itself is half desk, and would draw a dark line round the page."""
_SQUAREST = 0.7
"""The sine of the sharpest corner that perspective is taken to explain."""


@dataclass(frozen=True)
class Side:
    """A line through the frame. The document lies where `depth` is positive."""

    point: np.ndarray
    inward: np.ndarray
    step: float = 0.0
    """Across the edge that it lies on, in the logarithm of brightness; 0 if it lies on none."""
    open: bool = False
    """It is out of the frame."""

    @classmethod
    def through(cls, start: np.ndarray, end: np.ndarray, step: float = 0.0) -> "Side":
        across = np.array([start[1] - end[1], end[0] - start[0]])
        return cls((start + end) / 2, across / max(np.hypot(*across), 1e-9), step)

    @property
    def seen(self) -> bool:
        return self.step > 0

    def depth(self, points: np.ndarray) -> np.ndarray:
        return np.asarray((points - self.point) @ self.inward)

    def moved_out(self, distance: float) -> "Side":
        return replace(self, point=self.point - distance * self.inward)


def corners_of(sides: list[Side]) -> np.ndarray | None:
    """Where four sides meet, or None unless they make a shape that a page could have."""
    lines = np.array([[*side.inward, -side.inward @ side.point] for side in sides])
    points = np.cross(np.roll(lines, 1, axis=0), lines)  # the last column is the sine of each corner's angle
    if (points[:, 2] < _SQUAREST).any():
        return None
    corners = points[:, :2] / points[:, 2:]
    return corners if all(side.depth(corners[index - 1]) > 1 for index, side in enumerate(sides)) else None


def box_round(points: np.ndarray, along: np.ndarray) -> np.ndarray:
    """The corners of the smallest rectangle round the points that has a side in this direction."""
    axes = np.array([along, [-along[1], along[0]]]) / np.hypot(*along)
    turned = points @ axes.T
    (left, top), (right, bottom) = turned.min(axis=0), turned.max(axis=0)
    return np.asarray(np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) @ axes)


def guess_corners(outline: np.ndarray, on_rim: np.ndarray) -> np.ndarray:
    """Where an outline's four longest sides meet, which looks past round corners and dog-ears.

    `on_rim` marks its points that lie on the frame's rim, and so on no side of the document.
    """
    order = cv2.convexHull(outline.astype(np.float32), clockwise=False, returnPoints=False)[:, 0].astype(int)
    hull = outline[order].astype(np.float32)
    starts = cv2.approxPolyDP(hull, 0.01 * cv2.arcLength(hull, True), True)[:, 0].astype(np.float64)
    ends = np.roll(starts, -1, axis=0)
    middles = np.linalg.norm(outline - (starts + ends)[:, None] / 2, axis=2).argmin(axis=1)
    lengths = np.hypot(*(ends - starts).T) * np.where(on_rim[middles], 1e-3, 1)
    longest = np.sort(np.argsort(-lengths)[:4])
    if len(longest) == 4 and not on_rim[middles[longest]].any():
        corners = corners_of([Side.through(starts[index], ends[index]) for index in longest])
        if corners is not None and cv2.contourArea(corners.astype(np.float32)) < 1.25 * cv2.contourArea(hull):
            return corners
    return box_round(hull, (ends - starts)[lengths.argmax()])


@cache
def _lines() -> np.ndarray:
    """Every straight line along a strip, as flat indices of its samples."""
    places = np.arange(2 * _REACH + 1)
    across = np.rint(places[:, None, None] * (1 - _ALONG) + places[:, None] * _ALONG).astype(int)
    return np.asarray((across + len(places) * np.arange(_SAMPLES)).reshape(-1, _SAMPLES))


def fit_side(
    working: Grey, layout: Layout, shape: tuple[int, ...], start: np.ndarray, end: np.ndarray
) -> Side:
    """The straight edge near a guessed side. `shape` is the frame's, in whose pixels the points are."""
    guess, pixel = Side.through(start, end), np.sqrt(np.prod(shape) / working.size)
    along = _ALONG
    offsets = np.arange(-_REACH - 3, _REACH + 4)
    points = start + along[:, None] * (end - start)
    x, y = (points.T[:, :, None] + guess.inward[:, None, None] * pixel * offsets).astype(np.float32)

    def strip(image: np.ndarray) -> Floats:
        columns = (x + 0.5) * (image.shape[1] / shape[1]) - 0.5
        sampled = cv2.remap(
            image,
            columns,
            (y + 0.5) * (len(image) / shape[0]) - 0.5,
            cv2.INTER_LINEAR,
            None,
            cv2.BORDER_REPLICATE,
        )
        return sampled.astype(np.float32)

    body, levels = strip(layout.document), strip(working)
    framed = (x > 0) & (y > 0) & (x < shape[1] - 1) & (y < shape[0] - 1)
    visible = ((body < 0.7) & framed).any(axis=1) | framed[:, _REACH - CELL]
    if visible.mean() < 0.25:
        return replace(guess, open=True)
    visible &= strip(layout.cover)[:, _REACH + 3] < 0.5
    if visible.sum() < 8:
        return guess
    along, body, levels = along[visible], body[visible, 3:-3], cv2.blur(levels[visible], (1, 3))

    # A page's edge is both sharp and lasting: shading is not sharp, and a printed rule does not last.
    logs = np.log(levels + 6)
    sharp, lasting = logs[:, 4:-2] - logs[:, 2:-4], logs[:, 6:] - logs[:, :-6]
    steps = np.minimum(2 * np.abs(sharp), np.abs(lasting)) * (sharp * lasting > 0)
    faintest = max(_FAINTEST, 1 / (float(np.median(levels)) + 6), 3 * float(np.median(steps)))
    # The outline says where each point's edge should be: as far in as the document's map falls short of 1.
    places = np.arange(2 * _REACH + 1)
    astray = np.abs(places - (1 - body).sum(axis=1, keepdims=True)) / _TRUST
    merit = np.log1p(steps / faintest) - 0.5 * np.minimum(astray, 2) ** 2
    merits = np.zeros((_SAMPLES, len(places)), np.float32)
    merits[visible] = merit
    best = _lines()[merits.take(_lines()).sum(axis=1).argmax(), visible] % len(places)
    rows = np.arange(len(along))

    near = rows[:, None], np.clip(best[:, None] + np.arange(-3, 4), 0, 2 * _REACH)
    on_edge = steps[near][:, 2:-2].max(axis=1) > 1.5 * faintest
    if on_edge.mean() < _SEEN:
        return guess
    mass = np.square(levels[:, 4:-2] - levels[:, 2:-4])[near] + 1e-6
    found = ((mass * near[1]).sum(axis=1) / mass.sum(axis=1) - _REACH) * pixel
    tilt, shift = np.polyfit(along[on_edge], found[on_edge], 1)
    shift += _INSET * pixel
    step = float(np.median(steps[near].max(axis=1)))
    return Side.through(start + shift * guess.inward, end + (shift + tilt) * guess.inward, step)
