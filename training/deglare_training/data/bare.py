"""Truth that no model made: a document's bare sequence, laid over its sequence under film."""

from pathlib import Path

import cv2
import numpy as np

from deglare.errors import InputError
from deglare.files.capture_folder import read_sequence
from deglare.frames import Floats, FrameSequence, Grey
from deglare.imaging.exposures import Exposures
from deglare.imaging.fusion import fuse
from deglare.imaging.mosaic import intensity
from deglare.imaging.resample import shrink

_FEATURES, _ENOUGH_MATCHES = 3000, 20
_LEAST_LIKENESS = 0.6
"""The correlation of the print in the two, once aligned, below which they show different things."""
_BLOCK = 16
_ROUNDS = 8
_WINDOW = (65, 65)
_STIFFNESS = 0.1
"""In squared grey levels for each pixel. Paper with no more slope than this stays where it is."""
_SOFTENING = 1.0
"""In pixels."""
_MOST_SHARPENING = 0.3


def fused(sequence: FrameSequence) -> Grey:
    return fuse(Exposures.of(sequence), sequence).mosaic


def aligned_bare(bare: Path, under_film: Grey) -> Grey:
    """The bare document where the one under film lies, and 0 where the bare sequence did not see."""
    image = fused(read_sequence(bare))
    if image.shape != under_film.shape:
        raise InputError(f"{bare}: its frames have another size than those under film")
    in_cells = _homography(_print(under_film), _print(image))
    if in_cells is None:
        raise InputError(f"{bare}: its print cannot be aligned with the print under film")
    to_pixels = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]])
    homography = to_pixels @ in_cells @ np.linalg.inv(to_pixels)
    places = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in image.shape[::-1])))

    def warped() -> Grey:
        sources = cv2.perspectiveTransform(places, homography)
        return np.asarray(cv2.remap(image, sources, None, cv2.INTER_LANCZOS4), np.uint8)  # type: ignore[call-overload]

    places += _slip(under_film, warped())
    return warped()


def _slip(wanted: Grey, given: Grey) -> Floats:
    """(height, width, 2): the fraction of a pixel by which each part of `given` is still out of line."""
    first, second = (_finer_than(intensity(each).astype(np.float32), 3) for each in (wanted, given))
    x, y = (cv2.Sobel(second, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
    left = first - second
    xx, xy, yy, ex, ey = (
        cv2.blur(cv2.blur(each, _WINDOW), _WINDOW) for each in (x * x, x * y, y * y, x * left, y * left)
    )
    xx, yy = xx + _STIFFNESS, yy + _STIFFNESS
    return np.asarray(
        np.dstack([yy * ex - xy * ey, xx * ey - xy * ex]) / (xx * yy - xy * xy)[..., None]
    ).clip(-1, 1)


def _finer_than(levels: np.ndarray, sigma: float) -> np.ndarray:
    return np.asarray(levels - cv2.GaussianBlur(levels, (0, 0), sigma))


def in_light_of(bare: Grey, seen: Grey) -> Grey:
    """`bare` with the light and sharpness of `seen`, the fused view under film, which fills in its gaps.

    The light may only curve gently, so it cannot follow the glare that fusion left.
    """
    height, width = bare.shape
    known = cv2.erode((bare > 0).view(np.uint8), np.ones((9, 9), np.uint8))
    size = max(2, width // _BLOCK), max(2, height // _BLOCK)
    ours, theirs, whole = (
        cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_AREA).ravel()
        for each in (bare, seen, known)
    )
    x, y = np.meshgrid(*(np.linspace(-1, 1, side) for side in size))
    terms = np.polynomial.polynomial.polyvander2d(x.ravel(), y.ravel(), (2, 2))
    usable = weights = (whole > 0.99) * 1.0
    for _ in range(_ROUNDS):
        fit = np.linalg.lstsq(terms * (ours * weights)[:, None], theirs * weights, rcond=None)[0]
        above = theirs - ours * (terms @ fit)
        weights = usable / np.sqrt(1 + np.where(above > 0, above**2, -above))  # glare only adds
    gain = cv2.resize((terms @ fit).reshape(size[::-1]).astype(np.float32), (width, height))
    lit = np.where(known, bare * gain, seen)
    return (_as_sharp_as(lit, seen) + 0.5).clip(0, 255).astype(np.uint8)


def _as_sharp_as(image: Floats, seen: Grey) -> Floats:
    """Turning the page and resampling it soften its print, and a model would learn to do the same."""
    detail = _finer_than(image, _SOFTENING)
    # The blur takes out the pattern of the polarizers.
    lacking, added = (_finer_than(cv2.GaussianBlur(each, (3, 3), 0), 2) for each in (seen - image, detail))
    amount = np.clip(np.vdot(lacking, added) / (np.vdot(added, added) + 1e-6), 0, _MOST_SHARPENING)
    return np.asarray(image + amount * detail, np.float32)


def _print(mosaic: Grey) -> Floats:
    """At half size, without its lighting. Each cell's darkest pixel would lie to one side under glare."""
    cells = cv2.GaussianBlur(shrink(mosaic, 2), (0, 0), 0.8)
    return np.asarray(cells / cv2.blur(cells, (21, 21)).clip(25), np.float32).clip(0, 2)


def _homography(wanted: Floats, given: Floats) -> np.ndarray | None:
    """From `wanted` to `given`: found by features, so that the page may have turned, and then refined."""
    sift = cv2.SIFT.create(_FEATURES)
    (points, traits), (other_points, other_traits) = (
        sift.detectAndCompute(cv2.convertScaleAbs(each, None, 127), None) for each in (wanted, given)
    )
    if min(len(points), len(other_points)) < _ENOUGH_MATCHES:
        return None
    nearest = cv2.BFMatcher().knnMatch(traits, other_traits, 2)
    matches = [best for best, second in nearest if best.distance < 0.8 * second.distance]
    if len(matches) < _ENOUGH_MATCHES:
        return None
    here = np.array([points[match.queryIdx].pt for match in matches])
    there = np.array([other_points[match.trainIdx].pt for match in matches])
    rough, agree = cv2.findHomography(here, there, cv2.USAC_MAGSAC, 1.5)
    if rough is None or agree.sum() < _ENOUGH_MATCHES:
        return None
    on_page = np.zeros(given.shape, np.uint8)
    cv2.fillConvexPoly(on_page, cv2.convexHull(there[agree.ravel() > 0].astype(np.int32)), (1,))
    enough = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-5)
    try:
        likeness, refined = cv2.findTransformECC(
            wanted, given, rough.astype(np.float32), cv2.MOTION_HOMOGRAPHY, enough, on_page, 1
        )
    except cv2.error:  # it did not converge
        return None
    return refined if likeness >= _LEAST_LIKENESS else None
