"""LED banks and room light: how each lights the page, and how the film mirrors it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from deglare.frames import Floats
from deglare_training.sim.fields import log_uniform, pick
from deglare_training.sim.film import Film


@dataclass(frozen=True)
class Lamp:
    """Positions in the field of view are `x` and `y` from -1 to 1, one for each cell."""

    power: float
    """Its share of the light on the page."""
    mirror_slope: tuple[float, float]
    """The slope at which film in the middle of the field mirrors it into the camera."""
    size: tuple[float, float]
    """Half its width and height, as slopes."""
    radiance: float
    """How much brighter than white paper its image in smooth film is."""
    falloff: float
    polarizer: float
    """Radians."""
    polarization: float

    @property
    def bearing(self) -> float:
        """Which way it lies from the middle of the field, in radians."""
        return math.atan2(self.mirror_slope[1], self.mirror_slope[0])

    @property
    def lean(self) -> tuple[float, float]:
        """How far a ray to it goes along x and y for each unit that it rises."""
        x, y = self.mirror_slope
        doubled = 2 / max(1 - x * x - y * y, 0.2)
        return x * doubled, y * doubled

    def shading(self, x: Floats, y: Floats) -> Floats:
        towards = self.mirror_slope[0] * x + self.mirror_slope[1] * y
        return self.power * np.exp(self.falloff * (4 * towards - 0.3 * (x * x + y * y)))

    def glare(self, film: Film, x: Floats, y: Floats) -> Floats:
        """Stokes S0, S1 and S2 of its reflection, (3, height, width), where white paper gives 1."""
        spread = [math.hypot(half, film.roughness) for half in self.size]
        miss = np.square((film.slope_x + 0.16 * x - self.mirror_slope[0]) / spread[0])
        miss += np.square((film.slope_y + 0.16 * y - self.mirror_slope[1]) / spread[1])
        peak = self.radiance * self.size[0] * self.size[1] / (spread[0] * spread[1])
        # Scratches and dust put a wide halo round the lamp's image.
        lobe = np.exp(-0.5 * np.minimum(miss, 60)) + 0.02 / np.square(1 + 0.25 * miss)
        s0 = lobe * film.gloss * peak
        s1, s2 = film.reflect(self.polarizer)
        return np.stack([s0, s0 * s1 * self.polarization, s0 * s2 * self.polarization])


def random_banks(rng: Generator, count: int) -> list[Lamp]:
    """A ring of banks round the camera, with polarizers well or badly lined up."""
    first = rng.uniform(0, math.pi) if rng.random() < 0.5 else pick(rng, range(4)) * math.pi / 4
    twist = pick(rng, (0, 0, 0, 0, math.pi / 2, math.pi / 4))
    bearing, reach = rng.uniform(0, 2 * math.pi), rng.uniform(0.12, 0.3)
    size = (log_uniform(rng, 0.01, 0.045), log_uniform(rng, 0.01, 0.045))
    radiance, falloff, error = log_uniform(rng, 2, 20), rng.uniform(0.05, 0.4), rng.uniform(0, 0.12)
    banks = []
    for index in range(count):
        around = bearing + 2 * math.pi * index / count
        slope = (reach * math.cos(around), reach * math.sin(around))
        polarizer = first + index * twist + rng.normal(0, error)
        power = rng.uniform(0.85, 1.15) / count
        banks.append(Lamp(power, slope, size, radiance, falloff, polarizer, rng.uniform(0.94, 0.995)))
    return banks


def random_room(rng: Generator, ceiling_lamp: bool) -> Lamp:
    """Room light is unpolarized, and reflection at these steep angles polarizes it only a little."""
    return Lamp(
        power=rng.uniform(0.03, 0.2) if ceiling_lamp else rng.uniform(0, 0.05),
        mirror_slope=(rng.normal(0, 0.13), rng.normal(0, 0.13)),
        size=(log_uniform(rng, 0.015, 0.08), log_uniform(rng, 0.015, 0.08)),
        radiance=log_uniform(rng, 0.2, 2) if ceiling_lamp else 0.0,
        falloff=0.1,
        polarizer=rng.uniform(0, math.pi),
        polarization=rng.uniform(0.03, 0.4),
    )
