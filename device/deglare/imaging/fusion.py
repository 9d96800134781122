"""One mosaic with little glare, from a sequence of frames under different lights."""

from dataclasses import dataclass

import cv2
import numpy as np

from deglare.frames import FrameSequence, Grey
from deglare.imaging.alignment import align
from deglare.imaging.blend import blend
from deglare.imaging.exposures import Exposures
from deglare.imaging.frame_stack import FrameStack
from deglare.imaging.levels import CLIPPED
from deglare.imaging.mix import Evidence
from deglare.imaging.shading import fit_shading

_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Fused:
    mosaic: Grey
    """As the frame with every bank lit would be without most of its glare. Plain grey from a mono camera."""
    blind: Grey
    """1 where no frame saw the page, at any angle."""
    moved: bool = False
    """The frames disagree, so the mosaic is one frame alone."""
    evidence: Evidence | None = None
    stack: FrameStack | None = None


@dataclass(frozen=True)
class TrainingPair:
    frame: Grey
    """The raw frame, as a back end takes it."""
    target: Grey
    """The fused mosaic, in that frame's own light. It keeps the paper's slight polarization."""
    valid: np.ndarray
    """True where the target is known."""


def fuse(exposures: Exposures, sequence: FrameSequence) -> Fused:
    height, width = sequence.frames[0].pixels.shape
    aligned = align(exposures) if len(exposures.lit) > 1 else exposures
    if aligned is None or (len(aligned.lit) == 1 and aligned.dark is None):
        frame = np.ascontiguousarray(exposures.lit[0].grey[:height, :width])
        return Fused(frame, blind_regions(frame >= CLIPPED), moved=aligned is None)
    polarized = sequence.sensor.kind == "polarized"
    shading = fit_shading(aligned, sequence.calibration, polarized)
    mixed = blend(aligned, shading, polarized)
    mosaic = np.ascontiguousarray(mixed.mosaic[:height, :width])
    blind = blind_regions(mixed.unseen[:height, :width])
    return Fused(mosaic, blind, evidence=mixed.evidence, stack=FrameStack(aligned, shading))


def training_pairs(sequence: FrameSequence, which: slice = slice(None)) -> list[TrainingPair]:
    """Lit frames with their targets. None come of a lone frame, or of a document that moved."""
    exposures = Exposures.of(sequence)
    if len(exposures.lit) < 2 or align(exposures) is not exposures:
        return []
    crop = tuple(slice(side) for side in sequence.frames[0].pixels.shape)
    polarized = sequence.sensor.kind == "polarized"
    shading = fit_shading(exposures, sequence.calibration, polarized)
    pairs = []
    for exposure in exposures.lit[which]:
        mixed = blend(exposures, shading, polarized, like=exposure)
        doubtful = cv2.dilate(mixed.unseen | (mixed.mosaic >= CLIPPED), _SQUARE, iterations=2)
        frame = np.ascontiguousarray(exposure.grey[crop])
        pairs.append(TrainingPair(frame, np.ascontiguousarray(mixed.mosaic[crop]), doubtful[crop] == 0))
    return pairs


def blind_regions(clipped: np.ndarray) -> Grey:
    """1 in every 3×3 patch of clipped pixels. A smaller one has a neighbour that saw the same stroke."""
    if not clipped.any():
        return clipped.view(np.uint8)
    return np.asarray(cv2.morphologyEx(clipped.view(np.uint8), cv2.MORPH_OPEN, _SQUARE))
