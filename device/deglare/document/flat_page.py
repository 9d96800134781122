"""A cleaned frame, and one of its items as a straight and evenly lit page."""

from dataclasses import dataclass

import cv2
import numpy as np

from deglare.calibration import Lens
from deglare.document.geometry import Crop, undistort
from deglare.document.layout import MAPS, Layout
from deglare.document.lighting import Light, flatten, measure_light
from deglare.frames import Floats, Grey
from deglare.imaging.fusion import Fused
from deglare.imaging.resample import shrink

_FRAME_INCHES = 13
_NOISY = 8
"""Below this grey level, the frames differ by their noise."""


@dataclass(frozen=True)
class Cleaned:
    """A frame without its glare, and how it was taken."""

    pixels: Grey
    blind: Grey | None
    """1 where no frame saw the page; None if there is no such place."""
    dpi: float | None
    lens: Lens | None = None
    photo: bool = False
    screen: bool = False
    moved: bool = False
    given: Grey | None = None
    """What the model was given. None if no model ran."""
    fused: Fused | None = None
    """How that came about, if several banks' frames made it."""

    @property
    def likely_dpi(self) -> float:
        """Without a resolution, the frame is taken to span about a sheet of paper."""
        return self.dpi or max(self.pixels.shape) / _FRAME_INCHES


@dataclass(frozen=True)
class FlatPage:
    """It lies as the item does, at the frame's resolution."""

    crop: Crop
    pixels: Grey
    blind: Grey | None
    layout: Layout
    light: Light


def flat_page(frame: Cleaned, layout: Layout, corners: np.ndarray) -> FlatPage:
    """`layout` spans the frame."""
    crop, shape = Crop(corners), frame.pixels.shape
    cell = np.sqrt(np.prod(shape) / layout.document.size)
    cells = tuple(max(round(side / cell), 1) for side in crop.size[::-1])
    layout = Layout(*(crop.coarse(getattr(layout, name), shape, cells) for name in MAPS))
    pixels = crop.apply(frame.pixels, cv2.INTER_CUBIC, lens=frame.lens)
    blind = None if frame.blind is None else crop.apply(frame.blind, cv2.INTER_NEAREST, 0, frame.lens)
    light = measure_light(pixels, layout, crop.coarse(_shade(frame), shape, cells) if frame.fused else None)
    return FlatPage(crop, flatten(pixels, light), blind, layout, light)


def _shade(frame: Cleaned) -> Floats:
    """A map that spans the undistorted frame: the share of the page's light that its darkest frame lacks."""
    assert frame.fused and frame.fused.evidence
    evidence = frame.fused.evidence
    page, darkest = (cv2.blur(shrink(each, 2), (3, 3)) for each in (evidence.page, evidence.darkest))
    shade = np.maximum(page - darkest, 0) / np.maximum(page, _NOISY)
    return np.asarray(undistort(shade, frame.lens, frame.pixels.shape), np.float32)
