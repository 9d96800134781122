"""Light that the lens scatters."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats
from deglare_training.sim.fields import blurred, log_uniform, resized

_COARSE = 8


@dataclass(frozen=True)
class Flare:
    """A halo round everything bright, a veil over the frame, and a ghost opposite each glint."""

    halo: float
    """Like `haze` and `ghost`, a share of the light."""
    radius: float
    """The halo's, as a share of the frame's width."""
    haze: float
    ghost: float
    polarization: float
    """How much of it survives the scattering."""

    def veil(self, glare: Floats, diffuse: Floats) -> Floats:
        """The scattered light, as Stokes maps of `glare`'s shape."""
        cells = (glare.shape[1], glare.shape[2])
        small = (max(1, cells[0] // _COARSE), max(1, cells[1] // _COARSE))
        planes = [resized(plane, small, cv2.INTER_AREA) for plane in glare]
        planes[0] += resized(diffuse, small, cv2.INTER_AREA)
        veils = []
        for plane, kept in zip(planes, (1, self.polarization, self.polarization), strict=True):
            spread = blurred(plane, max(0.5, self.radius * small[1]))
            scattered = self.halo * spread + self.ghost * spread[::-1, ::-1] + self.haze * plane.mean()
            veils.append(resized(scattered * kept, cells))
        return np.stack(veils)


def random_flare(rng: Generator) -> Flare:
    return Flare(
        halo=log_uniform(rng, 0.008, 0.04),
        radius=log_uniform(rng, 0.008, 0.04),
        haze=log_uniform(rng, 0.002, 0.015),
        ghost=rng.uniform(0, 0.004),
        polarization=rng.uniform(0.2, 0.8),
    )
