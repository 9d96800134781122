"""Mixing a sequence's frames: at each cell, those with the least glare and noise count the most."""

from dataclasses import dataclass

import cv2
import numpy as np

from deglare.frames import Floats, Grey
from deglare.imaging.exposures import Exposure, Exposures
from deglare.imaging.levels import CLIPPED
from deglare.imaging.resample import enlarge
from deglare.imaging.shading import Shading

_SHOT_NOISE = 0.03  # variance for each grey level, near that of an IMX250MZR at 0 dB
_READ_NOISE = 0.3
_GLARE_COST = 1.0
"""Glare leaves a bias, which does not average out as noise does."""
_CLIPPED_GLARE = 40.0
"""The least glare, in grey levels, to assume beside a clipped pixel, where it cannot be measured."""
_ROOM_GLARE = 1.5
"""Above this many grey levels, the room's reflection costs more than the noise of subtracting it."""
_STRIP = 32  # rows of cells whose arrays together stay in the processor's cache
_MARGIN = 2
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Blend:
    mosaic: Grey
    unseen: Grey
    """1 for each pixel that every frame clipped."""


def blend(exposures: Exposures, shading: Shading, brightness: Floats) -> Blend:
    """`brightness` is a coarse map of the wanted light, as a share of the light of every bank together."""
    shape = exposures.lit[0].mean.shape
    shares = [enlarge(share, shape) for share in shading.lit]
    room, wanted = enlarge(shading.room, shape), enlarge(brightness, shape)
    mosaic, unseen = (np.empty((2 * shape[0], 2 * shape[1]), np.uint8) for _ in range(2))
    for top in range(0, shape[0], _STRIP):
        start = max(top - _MARGIN, 0)
        rows = slice(start, top + _STRIP + _MARGIN)
        strip = _Strip(exposures, rows, [share[rows] for share in shares], room[rows])
        kept = slice(2 * (top - start), 2 * (top - start + _STRIP))
        for whole, part in zip((mosaic, unseen), strip.mix(wanted[rows]), strict=True):
            whole[2 * top : 2 * (top + _STRIP)] = part[kept]
    return Blend(mosaic, unseen)


class _Strip:
    """Some rows of cells. Each frame is divided by its share of the light, so all show the same page."""

    def __init__(self, exposures: Exposures, rows: slice, shares: list[Floats], room: Floats) -> None:
        self._exposures, self._rows = exposures, rows
        dark = exposures.dark
        room_light = _smooth(dark.mean[rows]) if dark else np.zeros_like(room)
        lights = [_smooth(e.mean[rows]) for e in exposures.lit]
        pages = [(light - room_light) / share for light, share in zip(lights, shares, strict=True)]
        penalties = [cv2.dilate(e.clipped[rows], _SQUARE) * np.float32(1e4) for e in exposures.lit]
        darkest = np.minimum.reduce([page + penalty for page, penalty in zip(pages, penalties, strict=True)])

        # The room's light is welcome where it is diffuse. Where the film mirrors a lamp, it is subtracted.
        reflection = np.square(room_light - room * darkest)
        self._subtracted = reflection / (reflection + np.float32(_ROOM_GLARE**2))
        kept = room * (1 - self._subtracted)
        self._gains, self._weights = [], []
        for exposure, share, light, page, penalty in zip(
            exposures.lit, shares, lights, pages, penalties, strict=True
        ):
            gain = 1 / ((share + kept) * np.float32(exposure.sensitivity))
            noise = light * np.float32(_SHOT_NOISE * exposure.gain * exposure.sensitivity) + _READ_NOISE
            glare = np.maximum(page - darkest, np.minimum(penalty, _CLIPPED_GLARE))
            self._gains.append(gain)
            variance = np.abs(noise) * gain * gain + np.float32(1e-3)
            self._weights.append(1 / (variance * np.square(1 + _GLARE_COST * glare * glare / variance)))

    def mix(self, brightness: Floats) -> tuple[np.ndarray, np.ndarray]:
        """The strip's part of `Blend`."""
        dark = self._exposures.dark
        room = self._pixels(dark) * _widen(self._subtracted / np.float32(dark.sensitivity)) if dark else None
        total: np.ndarray = np.zeros(self._pixels(self._exposures.lit[0]).shape, np.float32)
        weights: np.ndarray = np.zeros_like(total)
        for exposure, gain, weight in zip(self._exposures.lit, self._gains, self._weights, strict=True):
            pixels = self._pixels(exposure)
            usable = _widen(weight) * (pixels < CLIPPED)
            light = pixels if room is None else pixels - room * np.float32(exposure.sensitivity)
            total += usable * light * _widen(gain * brightness)
            weights += usable
        total, weights = (array.reshape(-1, array.shape[2]) for array in (total, weights))
        unseen = weights == 0
        mosaic = total / (weights + np.float32(1e-30))
        if unseen.any():
            # Where a lamp's reflection was subtracted, the pixels beside a clipped one are free of glare and
            # can stand in for it. Elsewhere it stays clipped, which tells the network what happened.
            seen = _smooth((~unseen).astype(np.float32))
            lamp = np.repeat(_widen(self._subtracted)[:, 0], 2, axis=0) > 0.9
            stand_in = np.where(
                (seen > 1e-3) & lamp & (dark is not None), _smooth(mosaic) / (seen + 1e-9), 255
            )
            mosaic = np.where(unseen, stand_in, mosaic)
        return cv2.convertScaleAbs(np.maximum(mosaic, 0)), unseen

    def _pixels(self, exposure: Exposure) -> np.ndarray:
        """(rows of cells, 2, width), so that a value for each cell, once widened, applies to both rows."""
        return exposure.levels.reshape(-1, 2, exposure.levels.shape[1])[self._rows]


def _smooth(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (3, 3), 0)


def _widen(cells: np.ndarray) -> np.ndarray:
    return cv2.merge([cells, cells]).reshape(len(cells), 1, -1)
