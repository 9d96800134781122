"""A document lying in the kiosk, from which any frame can be taken."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import SENSOR_SHAPE, Capture, Floats, Frame, Grey, Sensor
from deglare_training.sim import sensor
from deglare_training.sim.fields import Shape, blurred, pick, resized, smooth_noise
from deglare_training.sim.film import FILMS, Film, random_film
from deglare_training.sim.lamps import Lamp, random_banks, random_room
from deglare_training.sim.pages import PAGE_KINDS
from deglare_training.sim.sheet import Box, Page

EXPOSURE_US = 4000.0
"""With every bank lit, this exposure gives white paper the scene's `level`."""


@dataclass(frozen=True)
class Scene:
    seed: int
    page: Page
    homography: np.ndarray
    """From the page's pixels to the frame's."""
    reflectance: Floats
    """The page on its platen, as the lens sees it."""
    film: Film
    banks: list[Lamp]
    room: Lamp
    x: Floats
    y: Floats
    level: float
    emission: Floats | None = None
    """A screen's own light, as Stokes maps."""

    @property
    def corners(self) -> np.ndarray:
        """(4, 2) in frame pixels, clockwise from the upright page's top left."""
        height, width = self.page.pixels.shape
        return self.outline((0, 0, width, height))

    def outline(self, box: Box) -> np.ndarray:
        """The corners, in the frame, of a box on the page."""
        return _outline(box, self.homography)

    @property
    def dpi(self) -> float:
        height, width = self.page.pixels.shape
        area = cv2.contourArea(self.corners.astype(np.float32))
        return self.page.dpi * math.sqrt(area / (height * width))

    def _lamps(self, lights: Sequence[int] | None) -> list[Lamp]:
        return [self.room, *(self.banks if lights is None else (self.banks[bank] for bank in lights))]

    def diffuse(self, lights: Sequence[int] | None = None) -> Floats:
        """The light from the page itself, in grey levels. None means every bank."""
        shading = np.sum([lamp.shading(self.x[:, ::8], self.y[::8]) for lamp in self._lamps(lights)], axis=0)
        return self.reflectance * resized(shading * self.level, (self.y.size * 2, self.x.size * 2))

    def glare(self, lights: Sequence[int] | None = None) -> Floats:
        """All other light, as Stokes maps in grey levels."""
        stokes = np.zeros((3, self.y.size, self.x.size), np.float32)
        for lamp in self._lamps(lights):
            if lamp.radiance:
                stokes += lamp.glare(self.film, self.x, self.y)
        if self.emission is not None:
            stokes += self.emission
        return stokes * self.level

    def truth(self) -> Grey:
        """The frame with every bank lit, if there were no glare and no noise."""
        return sensor.quantised(self.diffuse())

    def frame(
        self, lights: Sequence[int] | None = None, exposure_us: float = EXPOSURE_US, polarized: bool = True
    ) -> Grey:
        optics = sensor.through_polarizers if polarized else sensor.without_polarizers
        light = (self.diffuse(lights) + optics(self.glare(lights))) * (exposure_us / EXPOSURE_US)
        rng = np.random.default_rng([self.seed, *((0,) if lights is None else (1, len(lights), *lights))])
        return sensor.quantised(sensor.with_noise(rng, light))

    def capture(self, polarized: bool = True) -> Capture:
        """The kiosk's sequence: every bank, none, then each alone at a longer exposure."""
        every = tuple(range(len(self.banks)))
        plan = [(every, EXPOSURE_US), ((), EXPOSURE_US)]
        if len(every) > 1:
            plan += [((bank,), EXPOSURE_US * len(every) / 2) for bank in every]
        frames = tuple(Frame(self.frame(lights, time, polarized), lights, time) for lights, time in plan)
        kind = Sensor("polarized" if polarized else "mono")
        return Capture(frames, kind, round(self.dpi, 1), f"{self.page.kind}-{self.seed}")


def _outline(box: Box, homography: np.ndarray) -> np.ndarray:
    x, y, width, height = box
    corners = np.array([[[x, y], [x + width, y], [x + width, y + height], [x, y + height]]], np.float64)
    return cv2.perspectiveTransform(corners - 0.5, homography)[0]


def _cell_mask(outline: np.ndarray, cells: Shape) -> Floats:
    mask = cv2.fillConvexPoly(np.zeros(cells, np.uint8), np.round(outline / 2).astype(np.int32), (1,))
    return blurred(mask.astype(np.float32), 0.8)


def lay_down(rng: Generator, page: Page, shape: Shape, degrees: float, fill: float) -> np.ndarray:
    """A homography that turns the page and makes it span `fill` of the frame, a little out of square."""
    height, width = page.pixels.shape
    outline = _outline((0, 0, width, height), np.eye(3))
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
    cover = _cell_mask(_outline((-lip, -lip, width + 2 * lip, height + 2 * lip), homography), cells)
    foil = _cell_mask(_outline(page.hologram, homography), cells) if page.hologram else None
    emission = None
    if page.kind == "screen":
        lit = _cell_mask(_outline((0, 0, width, height), homography), cells)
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
) -> Scene:
    """A whole document in a well set-up kiosk. `kind` is one of `PAGE_KINDS`, and `film` of `FILMS`.

    What is left out is drawn from the seed. Scenes that differ only in `film` show the same page, placed
    alike. `shape` is even.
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
    return stage(
        rng, page, homography, shape, film, banks=banks, ceiling_lamp=ceiling_lamp, screen_deg=screen_deg
    )
