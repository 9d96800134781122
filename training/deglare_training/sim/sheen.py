"""Marks that light up from one side only, and keep only part of the light's polarization.

Maps have one value for each 2×2 cell of the sensor.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats
from deglare_training.sim.fields import blurred, log_uniform, smooth_noise
from deglare_training.sim.lamps import Lamp


@dataclass(frozen=True)
class Sheen:
    strength: Floats
    """At its brightest, where white paper under every bank gives 1."""
    bearing: Floats
    """The side from which each place lights up, in radians."""
    narrowness: float
    polarization: float

    def glare(self, lamp: Lamp) -> Floats:
        """Stokes S0, S1 and S2, as `Lamp.glare` gives them."""
        s0 = self.strength * np.exp(self.narrowness * (np.cos(self.bearing - lamp.bearing) - 1))
        kept, twice = self.polarization * lamp.polarization, 2 * lamp.polarizer
        return np.stack([s0, s0 * (kept * math.cos(twice)), s0 * (kept * math.sin(twice))])


def hologram(rng: Generator, patch: Floats, per_mm: float) -> Sheen:
    """Rings, stripes or blots of fine gratings, each of which sends one side's light to the camera."""
    cells = (patch.shape[0], patch.shape[1])
    contours = smooth_noise(rng, cells, max(2, per_mm * log_uniform(rng, 4, 25))) * rng.uniform(0.7, 3)
    zones = np.floor(contours).astype(np.int32) % 16
    bearing, strength = rng.uniform(0, math.tau, 16), rng.random(16) * (rng.random(16) < 0.8)
    shine = blurred((strength * log_uniform(rng, 0.3, 1.5)).astype(np.float32)[zones], 0.6)
    return Sheen(shine * patch, bearing.astype(np.float32)[zones], rng.uniform(4, 9), rng.uniform(0.2, 0.8))


def scratches(rng: Generator, cover: Floats, per_mm: float) -> Sheen:
    """Hairlines, each of which catches the light that crosses it."""
    strength, bearing = np.zeros(cover.shape, np.uint8), np.zeros(cover.shape, np.float32)
    area_mm = cover.size / per_mm**2
    for _ in range(3 + int(min(400, area_mm * log_uniform(rng, 5e-4, 6e-3)))):
        heading, step = rng.uniform(0, math.tau), per_mm * log_uniform(rng, 4, 70) / 8
        turns = heading + np.cumsum(rng.normal(rng.normal(0, 0.04), 0.02, 9))
        path = rng.random(2) * cover.shape[::-1] + np.cumsum(np.c_[np.cos(turns), np.sin(turns)], 0) * step
        points = [(path * 16).astype(np.int32)]
        cv2.polylines(strength, points, False, (int(rng.integers(50, 256)),), 1, cv2.LINE_AA, 4)
        cv2.polylines(bearing, points, False, (heading + math.pi / 2,), 3, cv2.LINE_8, 4)
    peak = np.float32(log_uniform(rng, 0.3, 1.5) / 255)
    return Sheen(strength * cover * peak, bearing, rng.uniform(3, 7), rng.uniform(0.2, 0.7))


def toner(rng: Generator, ink: Floats, per_mm: float) -> Sheen:
    """Fused toner shines where paper does not, so print can turn as light as the page."""
    cells, scale = (ink.shape[0], ink.shape[1]), max(2, per_mm * log_uniform(rng, 40, 150))
    strength = (0.6 + 0.4 * smooth_noise(rng, cells, scale)).clip(0) * log_uniform(rng, 0.25, 0.9)
    bearing = smooth_noise(rng, cells, scale) + rng.uniform(0, math.tau)
    return Sheen(strength * ink, bearing, rng.uniform(3, 6), rng.uniform(0.5, 0.9))
