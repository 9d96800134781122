"""From light to grey levels: the polarizer mosaic, noise and clipping."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import SONY_LAYOUT, Floats, Grey
from deglare_training.sim.fields import resized

FULL_WELL = 10_500
"""Electrons at full scale, at 0 dB, in an IMX250."""
_EXTINCTION = 0.99
# A cell's value belongs at its middle; its first pixel lies a quarter of a cell before that.
_TO_PIXEL = (np.array([0.25, 0.75, 0], np.float32), np.array([0, 0.75, 0.25], np.float32))


def through_polarizers(stokes: Floats) -> Floats:
    """The full-size mosaic that light of these Stokes maps, (3, cells down, cells across), gives."""
    mosaic = np.empty((stokes.shape[1] * 2, stokes.shape[2] * 2), np.float32)
    for index, degrees in enumerate(SONY_LAYOUT):
        row, column = divmod(index, 2)
        c, s = (_EXTINCTION * wave(2 * math.radians(degrees)) for wave in (math.cos, math.sin))
        passed = stokes[0] + c * stokes[1] + s * stokes[2]
        mosaic[row::2, column::2] = cv2.sepFilter2D(passed, -1, _TO_PIXEL[column], _TO_PIXEL[row])
    return mosaic


def without_polarizers(stokes: Floats) -> Floats:
    return resized(stokes[0], (stokes.shape[1] * 2, stokes.shape[2] * 2))


def quantised(light: Floats) -> Grey:
    return (light + 0.5).clip(0, 255).astype(np.uint8)


def with_noise(rng: Generator, light: Floats, strength: float = 1.0) -> Floats:
    """Add shot and read noise to light in grey levels. `strength` 1 is the sensor at 0 dB."""
    sigma = np.sqrt(light.clip(0) * (255 / FULL_WELL) + 0.1) * strength
    return light + sigma * rng.standard_normal(light.shape, np.float32)
