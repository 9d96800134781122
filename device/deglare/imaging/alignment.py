"""Finding and undoing a document's movement between the frames of a sequence."""

from dataclasses import replace

import cv2
import numpy as np

from deglare.frames import Grey
from deglare.imaging.exposures import Exposure, Exposures
from deglare.imaging.levels import CLIPPED
from deglare.imaging.light_sum import LightSum
from deglare.imaging.mosaic import cell_min, warp_mosaic
from deglare.imaging.resample import shrink
from deglare.parallel import in_parallel

_STILL_PX = 0.4
"""Less movement than this blurs less than resampling would."""
_FEATURES = 200
_ENOUGH = 8
_CALM = 0.2
"""A place with a larger share of polarized light has too much glare for its print to be followed."""
_AGREEMENT = 0.35
"""The share of the features that must move as one."""


def align(exposures: Exposures) -> Exposures | None:
    """The frames in the reference's geometry: the same object if all lay still, and None if they cannot be
    brought to agree, as when a hand came in or the page bent."""
    as_taken = LightSum.of(exposures)
    if as_taken and as_taken.shift < _STILL_PX and as_taken.details_agree():
        return exposures
    reference, *others = exposures.lit
    texture = _texture(reference)
    points = _features(texture, reference)

    def moved_back(exposure: Exposure) -> tuple[Exposure, np.ndarray | None]:
        movement = _track(texture, exposure, points)
        return exposure if movement is None else _undo(exposure, movement, points, lit=True), movement

    moved, movements = zip(*in_parallel(moved_back, others), strict=True)
    aligned = exposures if list(moved) == others else replace(exposures, lit=[reference, *moved])
    if not as_taken:
        return None if any(each is None for each in movements) else aligned
    choices = [aligned]
    if aligned is not exposures and (dark := exposures.dark):
        # The dark frame is hard to follow. It is taken between the first two lit ones, so it may lie halfway.
        halfway = None if movements[0] is None else (movements[0] + np.eye(2, 3)) / 2
        guesses = [each for each in (_track(texture, dark, points), halfway) if each is not None]
        choices += in_parallel(
            lambda way: replace(aligned, dark=_undo(dark, way, points, lit=False)), guesses
        )
    # Glare on sparse print can pull the features half a pixel although nothing moved.
    sums = [(each, light) for each in choices if (light := LightSum.of(each))]
    best, light = min([(exposures, as_taken), *sums], key=lambda pair: pair[1].shift)
    return best if light.details_agree(_STILL_PX) else None


def unsteadiness(exposures: Exposures) -> str | None:
    """Why the frames do not show one still page in steady light, or None if they do."""
    if len(exposures.lit) < 2:
        return None
    if exposures.dark and (light := LightSum.of(exposures)) and not light.brightness_agrees():
        return "its brightness changed between frames, outside the highlights; keep shadows off the platen"
    return None if align(exposures) is exposures else "the document moved"


def _texture(exposure: Exposure) -> Grey:
    """Print without its lighting, at half size."""
    darkest = cv2.GaussianBlur(cv2.convertScaleAbs(cell_min(exposure.levels)), (3, 3), 0)
    return np.asarray(cv2.divide(darkest, cv2.blur(darkest, (15, 15)).clip(8), scale=128), np.uint8)


def _features(texture: Grey, exposure: Exposure) -> np.ndarray:
    """Corners, away from the glare if there are enough, spread over the page, as (count, 1, 2) in cells."""
    mean, darkest = exposure.mean, shrink(cell_min(exposure.levels), 2)
    polarized = cv2.magnitude(*cv2.split(cv2.blur(exposure.polarized, (7, 7))))  # print averages out
    calm = polarized < _CALM * cv2.blur(mean, (7, 7))
    calm &= cv2.dilate(exposure.clipped, np.ones((11, 11), np.uint8)) == 0
    printed = cv2.morphologyEx(darkest, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 6  # and not noise
    small = shrink(texture, 2)
    for mask in (calm & printed, printed):
        found = cv2.goodFeaturesToTrack(
            small, _FEATURES, 0.05, max(small.shape) / 40, mask=mask.view(np.uint8)
        )
        if found is not None and len(found) >= _ENOUGH:
            return found * 2
    return np.empty((0, 1, 2), np.float32)


def _track(reference: Grey, exposure: Exposure, points: np.ndarray) -> np.ndarray | None:
    """The 2×3 transform from the reference's cells to this frame's, or None if the features disagree."""
    if len(points) < _ENOUGH:
        return np.eye(2, 3)
    texture = _texture(exposure)
    # Following the features near and far in turn: coarse levels see more of the glare than of the print.
    for levels in (1, 4):
        moved, found, _ = cv2.calcOpticalFlowPyrLK(reference, texture, points, points.copy(), maxLevel=levels)
        found = found.ravel() == 1
        if found.sum() < _ENOUGH:
            continue
        movement, agree = cv2.estimateAffinePartial2D(points[found], moved[found], ransacReprojThreshold=0.4)
        if movement is not None and agree.sum() >= max(_AGREEMENT * len(points), _ENOUGH):
            return movement
    return None


def _undo(exposure: Exposure, movement: np.ndarray, points: np.ndarray, lit: bool) -> Exposure:
    if len(points) == 0 or 2 * np.abs(cv2.transform(points, movement) - points).max() < _STILL_PX:
        return exposure
    in_pixels = movement.copy()  # a cell's centre is at pixel 2 × cell + 0.5
    in_pixels[:, 2] = 2 * movement[:, 2] + 0.5 - movement[:, :2].sum(axis=1) / 2
    levels = warp_mosaic(exposure.levels, in_pixels)
    clipped = cv2.dilate((exposure.levels >= CLIPPED).view(np.uint8), np.ones((3, 3), np.uint8))
    # What a lit frame did not see counts as clipped. The dark frame's rim goes on instead.
    flags, unseen = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST, int(lit)
    levels[cv2.warpAffine(clipped, in_pixels, levels.shape[::-1], flags=flags, borderValue=unseen) > 0] = 255
    return Exposure.measure(levels, exposure.lights, exposure.sensitivity, exposure.gain)
