"""The weighted sum of a sequence's pixels, at full size."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from deglare.frames import Floats, Grey
from deglare.imaging.exposures import BLOCK, Exposure
from deglare.imaging.levels import CLIPPED

_MOSTLY = 0.9
_UNSEEN = 1e6
_NOISE = 6.0
"""Pixels within about so many grey levels of the darkest count as much as it does."""
_ROOM_DOUBT = 0.25
"""This share of the room's light may have been subtracted wrongly, and does not make a pixel the darkest."""


class Evidence(NamedTuple):
    """For each block, on the mosaic's scale: what can tell the glare that is left from the page."""

    page: Floats
    """What the page was taken to be."""
    darkest: Floats
    """What the darkest frame shows."""
    room: Floats
    """The room's light, where it was subtracted."""


@dataclass(frozen=True)
class Blend:
    mosaic: Grey
    unseen: Grey
    """1 for each pixel that is clipped, or in deep shadow, in every frame."""
    evidence: Evidence


class Mix:
    """What each frame's pixels are multiplied by, in some rows of blocks.

    `lit` says where each frame is out of deep shadow.
    """

    def __init__(
        self,
        gains: dict[Exposure, np.ndarray],
        weights: dict[Exposure, np.ndarray],
        lit: dict[Exposure, np.ndarray],
        contested: np.ndarray,
        dark: Exposure | None,
        strengths: dict[Exposure, float],
        subtracted: np.ndarray,
        top: int,
    ) -> None:
        self._gains, self._lit, self._dark, self.subtracted = gains, lit, dark, subtracted
        rows = slice(top, top + len(subtracted))
        self._by_pixel = contested | reduce(np.logical_and, (e.clipped[rows] | ~lit[e] for e in gains))
        total = reduce(np.add, weights.values())
        self._factors = {e: gains[e] * weights[e] / total for e in gains}
        self._dark_parts = {e: strengths[e] * e.sensitivity / dark.sensitivity for e in gains} if dark else {}
        if dark:
            held = reduce(np.add, (self._factors[e] * part for e, part in self._dark_parts.items()))
            self._factors[dark] = -held * subtracted

    def write(self, rows: slice, own_rows: slice, result: Blend) -> None:
        """`rows` of the frame's blocks are `own_rows` of these."""
        mosaic = _by_block_rows(result.mosaic)[rows]
        total, term = np.zeros(mosaic.shape, np.float32), np.empty(mosaic.shape, np.float32)
        for exposure, factor in self._factors.items():
            term[:] = _by_block_rows(exposure.levels)[rows]
            term *= cv2.merge([factor[own_rows][: len(mosaic)]] * BLOCK).reshape(len(mosaic), 1, -1)
            total += term
        flat = total.reshape(BLOCK * len(total), -1)
        cv2.convertScaleAbs(np.maximum(flat, 0, out=flat), mosaic.reshape(flat.shape))
        if (places := np.nonzero(self._by_pixel[own_rows][: len(mosaic)]))[0].size:
            self._write_by_pixel(
                (places[0] + rows.start, places[1]), (places[0] + own_rows.start, places[1]), result
            )

    def _write_by_pixel(
        self, places: tuple[np.ndarray, ...], own: tuple[np.ndarray, ...], result: Blend
    ) -> None:
        """Blocks in which every frame may have glare or clipping are mixed pixel by pixel, darkest first."""
        subtracted, values, ranks = self.subtracted[own][:, None, None], [], []
        room = _blocks_at(self._dark.levels, places) * subtracted if self._dark else None
        for exposure, gain in self._gains.items():
            pixels, by = _blocks_at(exposure.levels, places), gain[own][:, None, None]
            value = cautious = pixels * by
            if room is not None:
                reflection = room * (by * self._dark_parts[exposure])
                value, cautious = value - reflection, value - (1 - _ROOM_DOUBT) * reflection
            values.append(value)
            usable = (pixels < CLIPPED) & self._lit[exposure][own][:, None, None]
            ranks.append(np.where(usable, cautious, np.float32(_UNSEEN)))
        darkest = reduce(np.minimum, ranks)
        weights = [1 / np.square(1 + np.square((rank - darkest) / _NOISE)) for rank in ranks]
        seen = darkest < _UNSEEN
        mixed = seen * sum(map(np.multiply, weights, values)) / sum(weights)
        if not seen.all():
            mixed = np.where(seen, mixed, _stand_ins(mixed, seen, subtracted))
            _by_block(result.unseen)[places] = ~seen
        _by_block(result.mosaic)[places] = mixed.clip(0, 255).round()


def _stand_ins(blocks: np.ndarray, seen: np.ndarray, subtracted: np.ndarray) -> np.ndarray:
    """Where the room's reflection was subtracted, a clipped pixel's cell has others that are free of glare.

    Elsewhere the pixel stays clipped, which tells the model what happened.
    """
    sums, counts = (
        each.reshape(-1, 2, 2, 2, 2).sum(axis=(2, 4)).repeat(2, axis=1).repeat(2, axis=2)
        for each in (blocks, seen)
    )
    return np.where((counts > 0) & (subtracted > _MOSTLY), sums / np.maximum(counts, 1), 255)


def _by_block_rows(pixels: np.ndarray) -> np.ndarray:
    """A view as (rows of blocks, BLOCK, width)."""
    return pixels.reshape(-1, BLOCK, pixels.shape[1])


def _blocks_at(pixels: np.ndarray, places: tuple[np.ndarray, ...]) -> np.ndarray:
    """As (count, BLOCK, BLOCK) floats. A block's row is fetched as one item, which is far faster."""
    rows = _by_block_rows(pixels).view(f"V{BLOCK * pixels.itemsize}")[places[0], :, places[1]]
    return np.ascontiguousarray(rows).view(pixels.dtype).reshape(-1, BLOCK, BLOCK).astype(np.float32)


def _by_block(pixels: np.ndarray) -> np.ndarray:
    """A view as (rows of blocks, columns of blocks, BLOCK, BLOCK)."""
    return pixels.reshape(len(pixels) // BLOCK, BLOCK, -1, BLOCK).swapaxes(1, 2)
