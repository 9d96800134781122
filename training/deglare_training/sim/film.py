"""The plastic over a page: which way its surface faces, and what it does to polarized light.

Maps here have one value for each 2×2 cell of the sensor.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats
from deglare_training.sim.fields import Shape, blurred, log_uniform, smooth_noise

FILMS = ("none", "flat", "wavy", "creased", "frosted")


@dataclass(frozen=True)
class Film:
    slope_x: Floats
    slope_y: Floats
    gloss: Floats
    """How much each place mirrors: 0 off the film, about 1 on it."""
    roughness: float
    """How far the surface spreads a reflection, as a slope."""
    underside: float
    """The share of the reflection that comes from the lower surface, and so crosses the film twice."""
    axis: Floats
    retardance: Floats
    coherence: float
    """White light's colours are retarded differently; this much of the effect survives their sum."""

    def reflect(self, angle: float) -> tuple[Floats, Floats]:
        """Stokes S1 and S2, over S0, of the reflection of light polarized at `angle` radians."""
        s1, s2 = math.cos(2 * angle), math.sin(2 * angle)
        c, s = np.cos(2 * self.axis), np.sin(2 * self.axis)
        # A retarder keeps the part along its axis, and turns the part across it into circular light.
        lost = (s2 * c - s1 * s) * (self.underside * (1 - self.coherence * np.cos(self.retardance)))
        return np.add(s1, lost * s, dtype=np.float32), np.subtract(s2, lost * c, dtype=np.float32)


def _waves(rng: Generator, shape: Shape, scale: float, slope: float) -> list[Floats]:
    return [smooth_noise(rng, shape, scale) * slope for _ in range(2)]


def _creases(rng: Generator, shape: Shape, scale: float) -> list[Floats]:
    """The slopes of a crumpled sheet: ridges that wander, and straight folds."""
    height = np.zeros(shape, np.float32)
    for _ in range(rng.integers(1, 4)):
        size = scale * log_uniform(rng, 0.5, 2)
        ridges = np.abs(smooth_noise(rng, shape, size)) * (size * rng.uniform(0.03, 0.14))
        height += ridges * (0.8 + 0.4 * smooth_noise(rng, shape, size * 3)).clip(0)
    folds = np.zeros(shape, np.uint8)
    for _ in range(int(shape[0] * shape[1] * log_uniform(rng, 2e-5, 2e-3))):
        path = rng.random(2) * shape[::-1] + np.cumsum(
            rng.normal(0, scale / 4, 2) + rng.normal(0, scale / 8, (4, 2)), axis=0
        )
        cv2.polylines(folds, [path.astype(np.int32)], False, (int(rng.integers(60, 256)),), 1, cv2.LINE_AA)
    width = log_uniform(rng, 0.6, 4)
    height = blurred(height, log_uniform(rng, 0.5, 3))
    height += blurred(folds.astype(np.float32), width) * (width**2 * rng.uniform(0.002, 0.012))
    return [np.asarray(cv2.Sobel(height, cv2.CV_32F, dx, 1 - dx, scale=1 / 8), np.float32) for dx in (1, 0)]


def random_film(rng: Generator, kind: str, cover: Floats, hologram: Floats | None = None) -> Film:
    """A film of one of `FILMS`, lying where `cover` is 1."""
    shape = (cover.shape[0], cover.shape[1])
    swell = rng.uniform(0.06, 0.22) if kind in ("wavy", "frosted") else rng.uniform(0.01, 0.08)
    layers = [_waves(rng, shape, log_uniform(rng, 50, 350), swell)]
    layers.append(_waves(rng, shape, log_uniform(rng, 6, 40), log_uniform(rng, 0.001, 0.02)))
    if kind == "creased":
        layers.append(_creases(rng, shape, log_uniform(rng, 10, 90)))
    if kind == "frosted":
        layers.append(_waves(rng, shape, log_uniform(rng, 1.2, 5), log_uniform(rng, 0.015, 0.1)))
    if hologram is not None:  # a grating sends each of its patches' light another way
        layers.append([np.round(wave) * hologram * 0.17 for wave in _waves(rng, shape, 14, 1.2)])
    roughness = {"none": (0.2, 0.5), "frosted": (0.03, 0.12)}.get(kind, (0.006, 0.04))
    stress = log_uniform(rng, 100, 600)
    return Film(
        slope_x=np.sum([layer[0] for layer in layers], axis=0) + np.float32(rng.normal(0, 0.05)),
        slope_y=np.sum([layer[1] for layer in layers], axis=0) + np.float32(rng.normal(0, 0.05)),
        gloss=cover * (rng.uniform(0, 0.1) if kind == "none" else 1),
        roughness=log_uniform(rng, *roughness),
        underside=0.0 if kind == "none" else rng.uniform(0.1, 0.55),
        axis=smooth_noise(rng, shape, stress) * rng.uniform(0, 0.5) + rng.uniform(0, math.pi),
        retardance=smooth_noise(rng, shape, stress) * rng.uniform(0, 2) + rng.uniform(0, 2 * math.pi),
        coherence=rng.uniform(0.2, 1),
    )
