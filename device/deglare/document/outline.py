"""Four-sided outlines: guessed from a region, then fitted to the edges that are really there."""

from dataclasses import dataclass

import cv2
import numpy as np

from deglare.frames import Floats

_SAMPLES = 40
_SUPPORTED = 0.6
"""The share of each visible side that must lie on an edge."""
_EDGE = 0.15
"""The least step, in the logarithm of brightness, that counts as an edge."""


@dataclass(frozen=True)
class Outline:
    corners: np.ndarray
    """(4, 2), clockwise on screen."""
    step: float
    """The typical step across its weakest visible side."""
    open_sides: int
    """Sides that are out of the frame."""

    @property
    def area(self) -> float:
        return cv2.contourArea(self.corners.astype(np.float32))


def guess_corners(contour: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """Where the region's four longest sides meet, which looks past round corners and dog-ears."""
    hull = cv2.convexHull(contour, clockwise=False)
    starts = cv2.approxPolyDP(hull, 0.008 * cv2.arcLength(hull, True), True)[:, 0].astype(np.float64)
    ends = np.roll(starts, -1, axis=0)
    lengths = np.hypot(*(ends - starts).T)
    last = np.array(shape[::-1]) - 1
    on_border = ((np.maximum(starts, ends) <= 1) | (np.minimum(starts, ends) >= last - 1)).any(axis=1)
    real = lengths * ~on_border
    if not real.any():
        return None
    longest = np.sort(np.argsort(-real)[:4])
    if len(longest) == 4 and real[longest].all():
        corners = meeting_points(starts[longest], ends[longest])
        if corners is not None and cv2.contourArea(corners.astype(np.float32)) < 1.3 * cv2.contourArea(hull):
            return corners
    # A side is missing, so take the page for a rectangle, turned as its longest visible side is.
    along = (ends - starts)[real.argmax()] / real.max()
    axes = np.array([along, [-along[1], along[0]]])
    turned = hull[:, 0] @ axes.T
    (left, top), (right, bottom) = turned.min(axis=0), turned.max(axis=0)
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) @ axes


def meeting_points(starts: np.ndarray, ends: np.ndarray) -> np.ndarray | None:
    """The corners between four lines, or None unless they are near enough to right angles for a page."""
    lines = np.cross(np.c_[starts, np.ones(4)], np.c_[ends, np.ones(4)])
    lines /= np.hypot(lines[:, :1], lines[:, 1:2]) + 1e-9
    points = np.cross(np.roll(lines, 1, axis=0), lines)  # the last column is the sine of each corner's angle
    return points[:, :2] / points[:, 2:] if (points[:, 2] > 0.75).all() else None


def fit_outline(logs: Floats, corners: np.ndarray, lighter: bool) -> Outline | None:
    """Move each side onto the nearest long straight edge. `lighter`: the page is lighter than the platen."""
    reach = max(round(0.015 * np.hypot(*logs.shape)), 4)
    starts, ends = corners.copy(), np.roll(corners, -1, axis=0)
    supports, steps = [], []
    for side in range(4):
        fitted = _fit_side(logs, starts[side], ends[side], reach, 1 if lighter else -1)
        if fitted is None:
            continue
        start, end, rises = fitted
        support = float(np.mean(rises > max(_EDGE, 0.1 * np.median(rises))))
        middle = (starts[side] + ends[side]) / 2
        if (
            support >= _SUPPORTED or min(*middle, *(logs.shape[::-1] - middle)) > reach
        ):  # else it grazes the rim
            starts[side], ends[side] = start, end
            supports.append(support)
            steps.append(float(np.median(rises)))
    fitted_corners = meeting_points(starts, ends)
    if fitted_corners is None or min(supports, default=0) < _SUPPORTED:
        return None
    return Outline(fitted_corners, min(steps), 4 - len(supports))


def _fit_side(
    logs: Floats, start: np.ndarray, end: np.ndarray, reach: int, sign: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The side's new ends and the step at each point on it, or None if it is out of the frame."""
    along = np.linspace(0.05, 0.95, _SAMPLES)
    inward = np.array([start[1] - end[1], end[0] - start[0]]) / max(np.hypot(*(end - start)), 1e-9)
    points = start + along[:, None] * (end - start)
    visible = ((points > 1.5) & (points < np.array(logs.shape[::-1]) - 2.5)).all(axis=1)
    if visible.mean() < 0.25:
        return None
    along, points = along[visible], points[visible]
    grid = points[:, None] + np.arange(-reach - 4, reach + 5)[:, None] * inward
    across = sign * cv2.remap(
        logs, grid.astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )  # type: ignore[call-overload]
    # A page's edge is both sharp and lasting: shading is not sharp, and a printed rule does not last.
    sharp = across[:, 5:-3] - across[:, 3:-5]
    rise = np.minimum(2 * sharp, across[:, 8:] - across[:, :-8])

    places = np.arange(2 * reach + 1)
    lines = np.rint(places[:, None, None] * (1 - along) + places[None, :, None] * along).astype(int)
    rows = np.arange(len(along))
    # Clear steps count nearly alike, so that a dark band’s outer rim is not given up for its inner one.
    merit = (rise / (np.abs(rise) + 3 * _EDGE))[rows, lines].mean(axis=2)
    merit -= 0.15 * (np.abs(places - reach)[:, None] + np.abs(places - reach)) / reach
    best = lines[np.unravel_index(merit.argmax(), merit.shape)]

    near = np.clip(best[:, None] + np.arange(-2, 3), 0, 2 * reach)
    slope = np.maximum(sign * (np.exp(sign * across[:, 5:-3]) - np.exp(sign * across[:, 3:-5])), 0)
    mass = slope[rows[:, None], near] ** 2 + 1e-9
    offsets = (mass * near).sum(axis=1) / mass.sum(axis=1) - reach
    rises = rise[rows[:, None], near].max(axis=1)
    tilt, shift = np.polyfit(along, offsets, 1, w=np.clip(rises, 0.01, 2 * _EDGE))
    return start + shift * inward, end + (shift + tilt) * inward, rises
