"""What is not flat: surfaces that face one lamp and not another, and things that cast shadows.

Maps have one value for each 2×2 cell of the sensor, and lengths are in cells.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats
from deglare_training.sim.fields import Shape, blurred, log_uniform, resized, smooth_noise, softened
from deglare_training.sim.lamps import Lamp

_BOUNCED = 0.06
"""The share of a lamp's light that reaches full shade by way of the kiosk's walls."""
_ROOM_SPREAD = 0.6
"""Half the width of the room's light, as a slope."""


@dataclass(frozen=True)
class Relief:
    """Which way the surface faces, as the slopes that `Film` uses."""

    slope_x: Floats
    slope_y: Floats

    def facing(self, lamp: Lamp) -> Floats:
        """Lambert's law: the light that each place gets, where a level one gets 1."""
        x, y = lamp.lean
        cosine = (1 + self.slope_x * x + self.slope_y * y) / np.sqrt(1 + self.slope_x**2 + self.slope_y**2)
        return np.maximum(cosine, _BOUNCED)


@dataclass(frozen=True)
class Obstacle:
    """A level shape that hangs over the platen."""

    outline: Floats
    """1 inside the shape."""
    height: float
    lit: Floats | None = None
    """1 where the camera sees something that stands as high, and so is not shaded."""
    only: Lamp | None = None
    """The one lamp that it shades, if it hangs outside the field. `outline` is then the shadow's."""

    def unshadowed(self, lamp: Lamp, broad: bool) -> Floats:
        """The share of the lamp that each place sees."""
        if self.only is not None and lamp != self.only:
            return np.ones((1, 1), np.float32)
        x, y = (0, 0) if self.only else lamp.lean
        away = np.array([[1, 0, -x * self.height], [0, 1, -y * self.height]])
        shade = cv2.warpAffine(self.outline, away, self.outline.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        spread = _ROOM_SPREAD if broad else 2 * max(lamp.size)
        shade = softened(np.asarray(shade, np.float32), spread * self.height)
        return 1 - (1 - _BOUNCED) * (shade if self.lit is None else shade * (1 - self.lit))


def from_heights(heights: Floats) -> Relief:
    x, y = (cv2.Sobel(heights, cv2.CV_32F, dx, 1 - dx, scale=-1 / 8) for dx in (1, 0))
    return Relief(np.asarray(x, np.float32), np.asarray(y, np.float32))


def folds(rng: Generator, cells: Shape, corners: np.ndarray, per_mm: float) -> Relief:
    """A sheet that was folded in halves or thirds and opened again. `corners` are in cells."""
    y, x = (np.arange(side, dtype=np.float32) for side in cells)
    slopes = np.zeros((2, *cells), np.float32)
    for turn in rng.permutation(2)[: rng.integers(1, 3)]:
        start, side = corners[0], corners[1 + 2 * turn] - corners[0]
        parts, sign = int(rng.integers(2, 4)), float(rng.choice((-1, 1)))
        for part in range(1, parts):
            at = (start + side * (part / parts + rng.normal(0, 0.02))).tolist()
            angle = math.atan2(side[1], side[0]) + rng.normal(0, 0.02)
            across = (x[None] - at[0]) * math.cos(angle) + (y[:, None] - at[1]) * math.sin(angle)
            # Paper is steepest at the crease, and settles towards the platen.
            settling = np.exp(-np.abs(across) / (per_mm * log_uniform(rng, 6, 60)))
            slope = np.tanh(across / (per_mm * rng.uniform(0.2, 0.8))) * settling * rng.uniform(0.25, 0.7)
            sign = -sign
            slopes += [slope * (sign * math.cos(angle)), slope * (sign * math.sin(angle))]
    return Relief(slopes[0], slopes[1])


def crumples(rng: Generator, cells: Shape, per_mm: float) -> Relief:
    """Flat facets of several sizes that meet at creases."""
    small = (cells[0] // 2 + 1, cells[1] // 2 + 1)
    slopes = np.zeros((*small, 2), np.float32)
    size, steepness = per_mm / 2 * log_uniform(rng, 15, 45), rng.uniform(0.1, 0.26)
    for _ in range(3):
        seeds = np.ones(small, np.uint8)
        seeds.flat[rng.integers(seeds.size, size=2 + int(seeds.size / max(size, 2) ** 2))] = 0
        _, facet = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
        slopes += (rng.standard_normal((facet.max() + 1, 2), np.float32) * steepness)[facet.astype(int)]
        size, steepness = size / 2.2, steepness * 0.7
    slopes = blurred(slopes, max(0.5, per_mm * rng.uniform(0.1, 0.3)))
    uneven = (1 + 0.35 * smooth_noise(rng, cells, max(2, 70 * per_mm))).clip(0.1)
    return Relief(resized(slopes[..., 0], cells) * uneven, resized(slopes[..., 1], cells) * uneven)
