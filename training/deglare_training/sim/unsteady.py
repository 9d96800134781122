"""What changes from one frame to the next: a lamp on the mains, and a page in someone's hand."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats
from deglare_training.sim.fields import log_uniform, pick

_DEGREES_PER_PIXEL = 0.02
"""How far a page turns for each pixel that it slides."""


@dataclass(frozen=True)
class Mains:
    hz: float
    depth: float
    """1 if the lamp goes out between half waves."""
    phase: float

    def strength(self, start_s: float, exposure_s: float) -> float:
        """The lamp's light over an exposure, where its mean is 1. It peaks twice in each cycle."""
        ripple = math.cos(math.tau * 2 * self.hz * (start_s + exposure_s / 2) + self.phase)
        return 1 + self.depth * ripple * float(np.sinc(2 * self.hz * exposure_s))


def random_mains(rng: Generator) -> Mains:
    return Mains(pick(rng, (50, 60)), rng.uniform(0.4, 1), rng.uniform(0, math.tau))


@dataclass(frozen=True)
class Tremor:
    """Slides along x and y, and a turn, each a sine wave that passes through 0 at time 0."""

    pixels: tuple[float, ...]
    hz: tuple[float, ...]
    phases: tuple[float, ...]

    def offset(self, at_s: float) -> tuple[float, float, float]:
        """Pixels along x and y, and degrees."""
        x, y, turn = (
            size * (math.sin(math.tau * hz * at_s + phase) - math.sin(phase))
            for size, hz, phase in zip(self.pixels, self.hz, self.phases, strict=True)
        )
        return x, y, turn * _DEGREES_PER_PIXEL

    def moved(self, image: Floats, at_s: float, scale: float = 1.0) -> Floats:
        """`scale` is the image's size over the frame's."""
        x, y, degrees = self.offset(at_s)
        if not (x or y or degrees):
            return image
        height, width = image.shape
        motion = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
        motion[:, 2] += np.multiply((x, y), scale)
        moved = cv2.warpAffine(image, motion, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
        return np.asarray(moved, np.float32)


def random_tremor(rng: Generator, pixels_per_mm: float) -> Tremor:
    sizes = rng.uniform(0.5, 1, 3) * log_uniform(rng, 0.05, 0.25) * pixels_per_mm
    return Tremor(
        *(tuple(each.tolist()) for each in (sizes, rng.uniform(3, 10, 3), rng.random(3) * math.tau))
    )
