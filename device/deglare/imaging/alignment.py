"""Finding and undoing a document's movement between the frames of a sequence."""

from dataclasses import replace

import cv2
import numpy as np

from deglare.frames import Grey
from deglare.imaging.exposures import Exposure, Exposures
from deglare.imaging.resample import shrink

_STILL_PX = 0.4
"""Less movement than this blurs less than resampling would."""
_FEATURES = 200
_ENOUGH = 8
_AGREEMENT = 0.35
"""The share of the features that must move as one."""
_UNEXPLAINED = 0.001
"""The share of the frame, about two words, whose detail may differ between the frames."""


def align(exposures: Exposures) -> Exposures | None:
    """The frames in the reference's geometry: the same object if all lay still, and None if they cannot be
    brought to agree, as when a hand came in or the page bent."""
    reference = _texture(exposures.lit[0])
    points = _features(reference, exposures.lit[0])
    lit, lost = exposures.lit[:1], False
    for exposure in exposures.lit[1:]:
        movement = _track(reference, exposure, points)
        lost |= movement is None
        lit.append(exposure if movement is None else _undo(exposure, movement, points))
    aligned = exposures if lit == exposures.lit else replace(exposures, lit=lit)
    if not (aligned.timed and aligned.banks_of(lit[0])):
        return None if lost else aligned
    if _adds_up(aligned):
        return aligned
    # Glare on sparse print can pull the features half a pixel although nothing moved.
    return exposures if aligned is not exposures and _adds_up(exposures) else None


def _texture(exposure: Exposure) -> Grey:
    """Print without its lighting, at half size."""
    darkest = cv2.GaussianBlur(cv2.convertScaleAbs(exposure.darkest), (3, 3), 0)
    return np.asarray(cv2.divide(darkest, cv2.blur(darkest, (15, 15)).clip(8), scale=128), np.uint8)


def _features(texture: Grey, exposure: Exposure) -> np.ndarray:
    """Corners away from the glare, spread over the page, as (count, 1, 2) in cells."""
    mean, darkest = shrink(exposure.mean, 2), shrink(exposure.darkest, 2)
    calm = cv2.blur(darkest, (7, 7)) > 0.75 * cv2.blur(mean, (7, 7)) + 3
    calm &= cv2.blur(shrink(exposure.clipped, 2), (11, 11)) < 1e-3
    calm &= cv2.morphologyEx(darkest, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 6  # print, not noise
    small = shrink(texture, 2)
    found = cv2.goodFeaturesToTrack(small, _FEATURES, 0.1, max(small.shape) / 40, mask=calm.view(np.uint8))
    return np.empty((0, 1, 2), np.float32) if found is None else found * 2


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


def _undo(exposure: Exposure, movement: np.ndarray, points: np.ndarray) -> Exposure:
    if len(points) == 0 or 2 * np.abs(cv2.transform(points, movement) - points).max() < _STILL_PX:
        return exposure
    in_pixels = movement.copy()  # a cell's centre is at pixel 2 × cell + 0.5
    in_pixels[:, 2] = 2 * movement[:, 2] + 0.5 - movement[:, :2].sum(axis=1) / 2
    size, flags = exposure.levels.shape[::-1], cv2.WARP_INVERSE_MAP
    # Resampling mixes the angles. That is harmless where there is no glare, and the rest gets little weight.
    levels = cv2.warpAffine(exposure.levels, in_pixels, size, flags=flags | cv2.INTER_CUBIC, borderValue=255)
    clipped = cv2.resize(exposure.clipped * np.uint8(255), size, interpolation=cv2.INTER_NEAREST)
    levels[cv2.warpAffine(clipped, in_pixels, size, flags=flags | cv2.INTER_LINEAR, borderValue=255) > 0] = (
        255
    )
    return replace(exposure, levels=levels)


def _adds_up(exposures: Exposures) -> bool:
    """Whether the banks' frames sum to the frame that has them all, as they do if nothing moved."""
    together, dark = exposures.lit[0], exposures.dark
    factor = max(round(together.mean.shape[1] / 612), 1)
    light = exposures.light_sum(factor)
    if light is None or not (usable := cv2.dilate(light.clipped, np.ones((9, 9), np.uint8)) == 0).any():
        return True
    level, summed, room, banks = light.level, light.banks, light.room, light.parts
    frames = [together, *banks, *filter(None, [dark])]
    # LEDs on one supply dim when all are lit, and the room's light may flicker: only the detail must agree.
    dimming = (level - room)[usable].sum() / max(summed[usable].sum(), 1)
    difference = level - room - dimming * summed
    error = np.abs(difference - cv2.blur(difference, (7, 7)))
    level = np.asarray(cv2.dilate(level, np.ones((5, 5), np.uint8)), np.float32)
    noise = np.median(error[usable & (level >= level[usable].mean() - 1)])
    rounding = 0.4 * sum(1 / frame.sensitivity for frame in frames)
    rounding += 0.6 * (len(banks) - 1) / (dark.sensitivity * factor) if dark else 0
    return bool(np.mean(usable & (error > np.maximum(0.03 * level + rounding, 7 * noise))) < _UNEXPLAINED)
