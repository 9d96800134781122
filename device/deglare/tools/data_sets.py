"""Whether a sequence is fit to train on, and its images in the layouts of public data sets."""

import cv2
import numpy as np

from deglare.frames import FrameSequence, Grey
from deglare.imaging.alignment import unsteadiness
from deglare.imaging.exposures import Exposures
from deglare.imaging.fusion import TrainingPair, training_pairs
from deglare.imaging.levels import to_grey
from deglare.imaging.mosaic import intensity
from deglare.imaging.resample import shrink
from deglare.sensor import SONY_LAYOUT

_HIGHLIGHT = 12
"""A frame that is this many grey levels above its target has glare there."""
_MATCH = 3
_LEAST_MATTE = 0.2


def rejection(sequence: FrameSequence) -> str | None:
    """Why this sequence would teach the wrong thing, or None."""
    return unsteadiness(Exposures.of(sequence))


def brightness_matches(pair: TrainingPair) -> bool:
    """Outside the highlights a frame and its target must be alike, or a model learns to dim the page."""
    target = shrink(pair.target, 8)
    excess = shrink(pair.frame, 8) - target
    paper = target >= np.percentile(target, 98) / 2  # The dark platen matches at any brightness.
    matte = paper & (excess < _HIGHLIGHT) & (shrink(pair.valid.view(np.uint8), 8) == 1)
    return bool(matte.sum() >= _LEAST_MATTE * paper.sum() and np.abs(excess[matte]).mean() <= _MATCH)


def nsh_pairs(sequence: FrameSequence) -> list[tuple[Grey, Grey] | None]:
    """For each light, what a plain camera would see with glare and without; None for a rejected pair."""
    plain = intensity if sequence.sensor.kind == "polarized" else np.asarray
    return [
        # Where no frame saw the page, the target keeps the glare: nothing may be made up there.
        (plain(pair.frame), plain(np.where(pair.valid, pair.target, pair.frame)))
        if brightness_matches(pair)
        else None
        for pair in training_pairs(sequence)
    ]


def shdocs_images(sequence: FrameSequence) -> dict[str, Grey]:
    """SHDocs' six half-size images, from the frame with every bank lit."""
    mosaic = to_grey(sequence.frames[0].pixels, sequence.sensor, sequence.calibration)
    layout = sequence.sensor.layout
    # to_grey moves pixels only for layouts that are not Sony's turned or mirrored.
    layout = layout if abs(layout[0] - layout[3]) == 90 else SONY_LAYOUT
    images = {f"i{angle}": mosaic[place // 2 :: 2, place % 2 :: 2] for place, angle in enumerate(layout)}
    half_of_s0 = np.asarray(cv2.addWeighted(images["i0"], 0.5, images["i90"], 0.5, 0))
    return images | {"s0_norm": half_of_s0, "deglared": np.minimum.reduce(list(images.values()))}
