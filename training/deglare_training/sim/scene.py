"""Laying a page in the kiosk, under film and lights."""

import math
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.random import Generator

from deglare.sensor import SENSOR_SHAPE
from deglare_training.sim.fields import Shape, blurred, cell_mask, pick, resized, smooth_noise
from deglare_training.sim.film import FILMS, random_film
from deglare_training.sim.lamps import random_banks, random_room
from deglare_training.sim.pages import PAGE_KINDS
from deglare_training.sim.rendering import Scene
from deglare_training.sim.sheet import Page, box_outline
from deglare_training.sim.troubles import troubled


def lay_down(rng: Generator, page: Page, shape: Shape, degrees: float, fill: float) -> np.ndarray:
    """A homography that turns the page and makes it span `fill` of the frame, a little out of square."""
    height, width = page.pixels.shape
    outline = box_outline((0, 0, width, height), np.eye(3))
    c, s = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    placed = (outline - outline.mean(0)) @ np.array([[c, s], [-s, c]])
    placed += rng.normal(0, 0.004 * min(height, width), (4, 2))
    frame = np.array(shape[::-1])
    placed *= fill * (frame / np.ptp(placed, axis=0)).min()
    placed += (frame - np.ptp(placed, axis=0)) * rng.uniform(0.3, 0.7, 2) - placed.min(0)
    return cv2.getPerspectiveTransform(outline.astype(np.float32), placed.astype(np.float32))


def stage(
    rng: Generator,
    page: Page,
    homography: np.ndarray,
    shape: Shape,
    film: str,
    *,
    view: tuple[float, float, float, float] = (-1, -1, 1, 1),
    banks: int = 4,
    ceiling_lamp: bool = False,
    platen: float = 0.05,
    blur: float = 0.7,
    screen_deg: float = 0.0,
) -> Scene:
    """Put film and lights round a placed page. `view` is the part of the field that `shape` shows."""
    height, width = page.pixels.shape
    cells = (shape[0] // 2, shape[1] // 2)
    printed = cv2.warpPerspective(page.pixels, homography, shape[::-1], borderValue=(255 * platen,))
    grain = smooth_noise(rng, cells, rng.uniform(1, 3)) * (rng.uniform(0, 0.015) / 255) + 1 / 255
    reflectance = blurred(printed * resized(grain, shape), blur)
    lip = round(rng.uniform(0, 0.012) * width)
    cover = cell_mask(box_outline((-lip, -lip, width + 2 * lip, height + 2 * lip), homography), cells)
    foil = cell_mask(box_outline(page.hologram, homography), cells) if page.hologram else None
    emission = None
    if page.kind == "screen":
        lit = cell_mask(box_outline((0, 0, width, height), homography), cells)
        glow = resized(reflectance, cells, cv2.INTER_AREA) * lit * rng.uniform(0.3, 0.7)
        twice = 2 * math.radians(screen_deg)
        emission = np.stack([glow, glow * math.cos(twice), glow * math.sin(twice)])
        reflectance = np.full(shape, platen, np.float32) - resized(lit, shape) * (platen / 2)
    return Scene(
        seed=int(rng.integers(2**31)),
        page=page,
        homography=homography,
        reflectance=reflectance,
        film=random_film(rng, film, cover, None if film == "none" else foil),
        banks=random_banks(rng, banks),
        room=random_room(rng, ceiling_lamp),
        x=np.linspace(view[0], view[2], cells[1], dtype=np.float32)[None],
        y=np.linspace(view[1], view[3], cells[0], dtype=np.float32)[:, None],
        level=rng.uniform(100, 160),
        emission=emission,
    )


def random_scene(
    seed: int,
    shape: Shape = SENSOR_SHAPE,
    *,
    kind: str | None = None,
    film: str | None = None,
    banks: int = 4,
    rotation_deg: float | None = None,
    ceiling_lamp: bool = False,
    screen_deg: float = 0.0,
    troubles: Iterable[str] = (),
) -> Scene:
    """A whole document in a well set-up kiosk. `kind` is one of `PAGE_KINDS`, and `film` of `FILMS`.

    What is left out is drawn from the seed. Scenes that differ only in `film` or in `troubles`, which are
    names from `TROUBLES`, show the same page, placed alike. `shape` is even.
    """
    rng = np.random.default_rng(seed)
    any_kind, any_film = pick(rng, ("form", "letter", "label", "card", "passport")), pick(rng, FILMS[1:])
    kind = kind or any_kind
    sheet = kind in ("form", "letter", "dark", "photo")
    page = PAGE_KINDS[kind](rng, (250 if sheet else 450) * max(shape) / max(SENSOR_SHAPE))
    # People lay a sheet along the platen, and anything smaller nearly upright or upside down.
    degrees = pick(rng, (90, 270) if sheet else (0, 180)) + rng.normal(0, 3)
    fill = rng.uniform(0.86, 0.94) if sheet else rng.uniform(0.55, 0.8)
    homography = lay_down(rng, page, shape, degrees if rotation_deg is None else rotation_deg, fill)
    film = film or any_film
    scene = stage(
        rng, page, homography, shape, film, banks=banks, ceiling_lamp=ceiling_lamp, screen_deg=screen_deg
    )
    return troubled(scene, troubles)
