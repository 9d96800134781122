"""Laying one view of a document on another by its print, to a fraction of a pixel. It needs no outline."""

from dataclasses import dataclass

import cv2
import numpy as np

from deglare.frames import Floats, Grey

_POINTS = 500
_FEWEST_POINTS = 6
_AGREE_PX = 2.0
"""How far a bent page may stray from the best plane fit."""
_WELL_TRACKED = 0.6
"""If this share of the points agrees, the document was only nudged, and no search is needed."""
_FEATURES = 800
_FEATURE_PATCH = 21
_GRID = 16
_BEND_PX = 32
"""The distance over which a page's bending is smoothed, so that a changed entry cannot be bent to fit."""


@dataclass(frozen=True)
class _Fit:
    homography: np.ndarray
    """From the fixed image to the moving one, like `targets` from `points`."""
    points: Floats
    targets: Floats


def register(fixed: Grey, moving: Grey) -> Floats | None:
    """For each pixel of `fixed`, its x and y in `moving`. Both are ink on black. None if they share none."""
    small = cv2.pyrDown(fixed)
    corners = cv2.goodFeaturesToTrack(small, _POINTS, 0.02, max(small.shape[1] / 60, 4))
    if corners is None or len(corners) < _FEWEST_POINTS:
        return None
    points = 2 * np.asarray(corners, np.float32)
    fits = [_track(fixed, moving, points, np.eye(3))]
    if not fits[0] or len(fits[0].points) < _WELL_TRACKED * len(points):
        guess = _search(small, cv2.pyrDown(moving))
        fits += [] if guess is None else [_track(fixed, moving, points, guess)]
    best = max(filter(None, fits), key=lambda fit: len(fit.points), default=None)
    return _dense(best, fixed.shape) if best else None


def _search(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray | None:
    """A rough homography at any angle, for images of twice this size."""
    orb = cv2.ORB.create(_FEATURES, nlevels=1, edgeThreshold=_FEATURE_PATCH // 2, patchSize=_FEATURE_PATCH)
    orb.setFastThreshold(8)
    (here, described), (there, others) = (orb.detectAndCompute(each, None) for each in (fixed, moving))
    if min(len(here), len(there)) < _FEWEST_POINTS:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(described, others)
    if len(matches) < _FEWEST_POINTS:
        return None
    pairs = 2 * np.array([(here[each.queryIdx].pt, there[each.trainIdx].pt) for each in matches], np.float32)
    turn, _ = cv2.estimateAffinePartial2D(pairs[:, 0].copy(), pairs[:, 1].copy(), ransacReprojThreshold=5)
    return None if turn is None else np.vstack([turn, (0, 0, 1)])


def _track(fixed: Grey, moving: Grey, points: Floats, guess: np.ndarray) -> _Fit | None:
    near = cv2.warpAffine(moving, guess[:2], fixed.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    found, tracked, error = cv2.calcOpticalFlowPyrLK(fixed, near, points, points.copy(), maxLevel=2)
    # What is left after tracking must be small beside the print itself, or it is other print.
    print_around = cv2.blur(fixed, (21, 21))[tuple(points[:, 0, ::-1].astype(int).T)]
    good = (tracked[:, 0] > 0) & (error[:, 0] < 0.5 * print_around)
    if np.count_nonzero(good) < _FEWEST_POINTS:
        return None
    points, targets = points[good], np.asarray(cv2.perspectiveTransform(found[good], guess), np.float32)
    affine, agree = cv2.estimateAffine2D(points, targets, ransacReprojThreshold=2 * _AGREE_PX)
    if affine is None or np.count_nonzero(agree) < _FEWEST_POINTS:
        return None
    points, targets = points[agree[:, 0] > 0], targets[agree[:, 0] > 0]
    homography = cv2.findHomography(points, targets)[0] if len(points) > 5 * _FEWEST_POINTS else None
    return _Fit(np.vstack([affine, (0, 0, 1)]) if homography is None else homography, points, targets)


def _dense(fit: _Fit, shape: tuple[int, ...]) -> Floats:
    """The plane fit, and a smooth field of what it leaves over."""
    rows, columns = (side // _GRID + 3 for side in shape)  # a ring of nodes lies outside the image
    strays = (fit.targets - cv2.perspectiveTransform(fit.points, fit.homography))[:, 0]
    weights = 1 / (1 + (np.linalg.norm(strays, axis=1, keepdims=True) / (_AGREE_PX / 2)) ** 2)
    sums = np.zeros((rows, columns, 3), np.float32)
    np.add.at(
        sums, tuple(fit.points[:, 0, ::-1].astype(int).T // _GRID + 1), np.c_[strays * weights, weights]
    )
    sums = np.asarray(cv2.GaussianBlur(sums, (0, 0), _BEND_PX / _GRID))
    nodes = (np.mgrid[:rows, :columns][::-1].transpose(1, 2, 0) - 0.5) * _GRID - 0.5
    field = cv2.perspectiveTransform(nodes.astype(np.float32, order="C"), fit.homography)
    field += sums[..., :2] / (sums[..., 2:] + 0.005)
    whole = cv2.resize(field, None, fx=_GRID, fy=_GRID, interpolation=cv2.INTER_LINEAR)
    return np.asarray(whole[_GRID : _GRID + shape[0], _GRID : _GRID + shape[1]], np.float32)
