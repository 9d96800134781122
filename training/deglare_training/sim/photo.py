"""Pages as an ordinary camera or a scanner gives them, for the grey model."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats, Grey
from deglare_training.sim import sensor
from deglare_training.sim.fields import log_uniform, pick, resized
from deglare_training.sim.scene import Scene
from deglare_training.sim.sheet import Page

_KEPT_GLINTS = 0.2
"""The share of a glint that the target keeps, so that a light mark taken for one is dimmed, not erased."""
_KEPT_VEIL = 0.6
"""An even veil hardly shows in one image, and a network that guesses at it dims pages that have none."""


def reversed_out(rng: Generator, page: Page) -> Page:
    """Light print on a ground of any tone. With no polarizers, only its shape tells it from glints."""
    ground = rng.uniform(0.1, 0.7) if rng.random() < 0.85 else 0
    negative = (255 - page.pixels * (1 - ground)).astype(np.uint8)
    if rng.random() < 0.75:
        return replace(page, kind="dark", pixels=negative)
    # In bands across an ordinary page, as on a leaflet; that counts as a picture, which gets no film.
    bands = np.arange(len(negative)) // rng.integers(80, 500) % 2 == 0
    return replace(page, kind="photo", pixels=np.where(bands[:, None], negative, page.pixels))


def as_photo(rng: Generator, scene: Scene, diffuse: Floats, noise: float) -> tuple[Floats, Floats]:
    """The light and its target: without polarizers, in a room, and often through a poor lens or from afar."""
    film, shape = scene.film, (diffuse.shape[0], diffuse.shape[1])
    # Each facet of a crumpled sheet shades the page a little differently. That is the page's own look.
    bearing = rng.uniform(0, math.tau)
    tilt = film.slope_x * math.cos(bearing) + film.slope_y * math.sin(bearing)
    facets = np.tanh((tilt - tilt.mean()) / (2 * tilt.std())) * rng.uniform(0, 0.22)
    flare = rng.uniform(0, 0.65) ** 2
    diffuse = diffuse * resized(1 + facets - flare, shape) + cv2.blur(diffuse, (65, 65)) * flare
    # One image gives no second opinion on its noise, so the target keeps it, and with it all detail.
    diffuse = sensor.with_noise(rng, diffuse, noise * rng.random())
    light = diffuse
    if film.underside:
        room = film.gloss * (scene.level * rng.uniform(0, 0.06))  # film mirrors the walls and ceiling too
        steeper = log_uniform(rng, 1, 3)  # as if the lamps stood nearer the camera
        tilted = replace(film, slope_x=film.slope_x * steeper, slope_y=film.slope_y * steeper)
        glints = replace(scene, film=tilted).glare()[:1] * log_uniform(rng, 0.08, 0.7)
        light = diffuse + sensor.without_polarizers(glints + room)
        kept = sensor.without_polarizers(_KEPT_GLINTS * glints + _KEPT_VEIL * room)
        # Light print looks too much like glints, so a page of it is to be left as it is.
        diffuse = light if scene.page.kind == "dark" else diffuse + kept
    scale = min(1, log_uniform(rng, 0.4, 1.3))
    return _scaled(light, scale), _scaled(diffuse, scale)


def as_scan(rng: Generator, page: Page) -> Grey:
    """A scan or a screenshot: crisp, evenly lit, often with pure white or black, and with no glare at all."""
    if rng.random() < 0.2:
        page = reversed_out(rng, page)
    light = _scaled(page.pixels, log_uniform(rng, 0.3, 1), pick(rng, (cv2.INTER_AREA, cv2.INTER_LINEAR)))
    light = sensor.with_noise(rng, light, pick(rng, (0, 0, 1, 4)))
    black, white = rng.uniform(-120, 60), rng.uniform(200, 340)
    scan = sensor.quantised(black + light * ((white - black) / 255))
    if rng.random() < 0.4:
        scan = 255 - scan
    if rng.random() < 0.4:  # inside a margin of any tone
        margin = int(rng.integers(8, 160))
        scan = np.pad(scan, margin, constant_values=pick(rng, (0, 255, int(rng.integers(256)))))
    return scan


def _scaled(image: np.ndarray, scale: float, interpolation: int = cv2.INTER_AREA) -> Floats:
    return resized(image, (round(image.shape[0] * scale), round(image.shape[1] * scale)), interpolation)
