"""The frames that a mosaic was fused from, kept so that any part of them can be looked at again."""

from functools import cached_property

import cv2
import numpy as np

from deglare.frames import Floats
from deglare.imaging.exposures import BLOCK, Exposures
from deglare.imaging.levels import CLIPPED
from deglare.imaging.resample import enlarge
from deglare.imaging.shading import Shading

_UNSEEN = 1e6
"""The level of a clipped pixel."""


class FrameStack:
    """It holds only the frames' pixels, since their measured blocks take as much memory again."""

    def __init__(self, exposures: Exposures, shading: Shading) -> None:
        dark, lit = exposures.dark, [exposures.lit[0], *exposures.sources]
        self._blocks = exposures.lit[0].mean.shape
        self._dark = (dark.levels, shading.scale / dark.sensitivity) if dark else None
        self._lit = [(e.levels, shading.scale / e.sensitivity, shading.strengths[e]) for e in lit]
        self._coarse_shares = [shading.lit[e] for e in lit]

    @cached_property
    def _shares(self) -> list[Floats]:
        return [enlarge(share, self._blocks) for share in self._coarse_shares]

    def part(self, rows: slice, columns: slice) -> list[Floats]:
        """The room's light, the reference frame, and then each bank's frame. The slices are of whole blocks.

        Each lit frame is without the room's light and divided by its own, so that all show the page as the
        mosaic does, but for their glare and shade.
        """
        box = rows, columns
        blocks = tuple(slice(each.start // BLOCK, each.stop // BLOCK) for each in box)
        levels, gain = self._dark or (self._lit[0][0], 0.0)
        room = np.multiply(levels[box], gain, dtype=np.float32)
        frames = [room]
        for (levels, gain, strength), share in zip(self._lit, self._shares, strict=True):
            own = cv2.addWeighted(levels[box], gain, room, -strength, 0, dtype=cv2.CV_32F)
            own = own / enlarge(share[blocks], own.shape)
            frames.append(np.where(levels[box] < CLIPPED, own, np.float32(_UNSEEN)))
        return frames
