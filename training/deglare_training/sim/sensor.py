"""From light to grey levels: the polarizer mosaic, noise and clipping."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats, Grey
from deglare.sensor import SONY_LAYOUT
from deglare_training.sim.fields import Shape, resized, smooth_noise

FULL_WELL = 10_500
"""Electrons at full scale, at 0 dB, in an IMX250."""
_HOT_GAIN = 40
# A cell's value belongs at its middle; its first pixel lies a quarter of a cell before that.
_TO_PIXEL = (np.array([0.25, 0.75, 0], np.float32), np.array([0, 0.75, 0.25], np.float32))


@dataclass(frozen=True)
class Polarizers:
    """The sensor's micro-polarizers. Each tuple follows a cell's pixels in reading order."""

    degrees: tuple[float, ...] = SONY_LAYOUT
    extinction: tuple[float, ...] = (0.99,) * 4
    """The share of polarized light that each tells apart."""
    gain: Floats | None = None
    """How much each pixel passes, at full size. A hot pixel's is huge."""


PERFECT = Polarizers()


def uneven_polarizers(rng: Generator, shape: Shape) -> Polarizers:
    """Each angle is a little off, and passes its own share of the light, which drifts across the sensor."""
    cells = (shape[0] // 2, shape[1] // 2)
    gain = 1 + rng.standard_normal(shape, np.float32) * rng.uniform(0.002, 0.008)
    for row, column in np.ndindex(2, 2):
        drift = smooth_noise(rng, cells, max(cells) / 2) * 0.004
        gain[row::2, column::2] += drift + rng.normal(0, 0.008)
    gain.flat[rng.integers(gain.size, size=1 + gain.size // 100_000)] = _HOT_GAIN
    degrees = np.add(SONY_LAYOUT, rng.normal(0, 1, 4))
    return Polarizers(tuple(degrees.tolist()), tuple(rng.uniform(0.95, 0.995, 4).tolist()), gain)


def through_polarizers(stokes: Floats, polarizers: Polarizers = PERFECT) -> Floats:
    """The full-size mosaic that light of these Stokes maps, (3, cells down, cells across), gives."""
    mosaic = np.empty((stokes.shape[1] * 2, stokes.shape[2] * 2), np.float32)
    for index, (degrees, extinction) in enumerate(
        zip(polarizers.degrees, polarizers.extinction, strict=True)
    ):
        row, column = divmod(index, 2)
        c, s = (extinction * wave(2 * math.radians(degrees)) for wave in (math.cos, math.sin))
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
