"""Truth that no model made: a document's bare sequence, laid over its sequence under film."""

from pathlib import Path

import cv2
import numpy as np

from deglare.errors import InputError
from deglare.files.capture_folder import read_sequence
from deglare.frames import Floats, FrameSequence, Grey
from deglare.imaging.exposures import Exposures
from deglare.imaging.fusion import fuse
from deglare.imaging.mosaic import cell_min

_FEATURES, _ENOUGH_MATCHES = 3000, 20
_LEAST_LIKENESS = 0.6
"""The correlation of the print in the two, once aligned, below which they show different things."""
_BLOCK = 16
_ROUNDS = 8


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
    flags = cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpPerspective(image, homography, image.shape[::-1], flags=flags), np.uint8)


def in_light_of(bare: Grey, seen: Grey) -> Grey:
    """`bare` with the light of `seen`, the fused view under film, which also fills in what `bare` lacks.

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
    return np.where(known, (bare * gain + 0.5).clip(0, 255).astype(np.uint8), seen)


def _print(mosaic: Grey) -> Floats:
    """At half size, without its lighting."""
    cells = cv2.GaussianBlur(cell_min(mosaic).astype(np.float32), (0, 0), 0.8)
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
