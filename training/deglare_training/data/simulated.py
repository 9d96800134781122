"""Endless training pairs from the simulator, over far more conditions than a good kiosk meets."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats, Grey
from deglare.sensor import ModelKind
from deglare_training.data.pairs import Pair
from deglare_training.sim import sensor
from deglare_training.sim.fields import Shape, blurred, log_uniform, pick, resized, smooth_noise
from deglare_training.sim.pages import PAGE_KINDS
from deglare_training.sim.photo import as_photo, as_scan, reversed_out
from deglare_training.sim.pictures import scenery
from deglare_training.sim.scene import Scene, stage
from deglare_training.sim.sheet import Page
from deglare_training.sim.troubles import troubled

_SMALL = ("label", "card", "passport")
_PAGES = {
    "mosaic": ("form",) * 5 + ("letter",) * 6 + ("photo",) * 4 + ("dark",) * 2 + _SMALL,
    "grey": ("form",) * 9 + ("letter",) * 9 + ("photo",) * 4 + ("dark",) + _SMALL,
}
_PICTURES = ("photo",) * 5 + ("dark",)
_FILMS = {
    "mosaic": ("none", "flat") + ("wavy",) * 3 + ("creased",) * 3 + ("frosted",) * 3,
    "grey": ("none",) * 2 + ("creased",) * 8 + ("wavy", "frosted"),
}
_TROUBLE_SHARES = {
    "dark_card": 0.03,
    "folds": 0.08,
    "crumples": 0.06,
    "thick": 0.04,
    "hologram": 0.04,
    "scratches": 0.06,
    "toner": 0.05,
    "shadow": 0.05,
    "fingers": 0.04,
    "hand": 0.06,
    "flare": 0.3,
    "vignetting": 0.3,
    "uneven_polarizers": 0.3,
}
"""How often the mosaic model meets each trouble that shows in one frame."""
_BONDED_SHARE = 0.4
"""A laminate has no air beneath it, so its lower surface mirrors little and its glare stays polarized."""
_PAIRS_PER_PAGE = 4
_PAGES_IN_USE = 24


@lru_cache(maxsize=8 * _PAGES_IN_USE)
def _page(model: ModelKind, seed: int, number: int, pictures: bool) -> Page:
    rng = np.random.default_rng([seed, number, 1])
    kind = pick(rng, _PICTURES if pictures else _PAGES[model])
    return PAGE_KINDS[kind](rng, {"photo": 130, "card": 400, "passport": 300}.get(kind, 220))


def _window(rng: Generator, page: Page, shape: Shape, zoom: float) -> np.ndarray:
    """A homography that shows any part of the page, often with its edges."""
    degrees = rng.uniform(0, 360) if rng.random() < 0.2 else 90 * rng.integers(4) + rng.normal(0, 4)
    spot = np.array(page.pixels.shape[::-1]) * rng.uniform(0.22, 0.78, 2)
    affine = cv2.getRotationMatrix2D(tuple(spot), degrees, zoom)
    affine[:, 2] += np.array(shape[::-1]) / 2 - spot
    return np.vstack([affine, [0, 0, 1]])


def _scene(rng: Generator, page: Page, shape: Shape, kind: ModelKind) -> Scene:
    zoom = log_uniform(rng, 0.6, 1.5 if kind == "mosaic" else 1.1)
    light_print = kind == "grey" and rng.random() < 0.22
    if light_print:
        page = reversed_out(rng, page)
    left, top = rng.uniform(-1, 0, 2)
    scene = stage(
        rng,
        page,
        _window(rng, page, shape, zoom),
        shape,
        # In one image a picture's own highlights look like glare, so there the model is to do nothing.
        "none" if (kind, page.kind) == ("grey", "photo") else pick(rng, _FILMS[kind]),
        view=(left, top, left + 1, top + 1),
        banks=pick(rng, (1, 2, 4, 4, 4)),
        ceiling_lamp=rng.random() < 0.2,
        platen=log_uniform(rng, 0.015, 0.12) if rng.random() < 0.8 else rng.uniform(0.1, 1),
        blur=log_uniform(rng, 0.4, 1.4),
    )
    if light_print and rng.random() < 0.7:  # as bright as glints are
        return replace(scene, level=rng.uniform(130, 280))
    if kind == "grey" and rng.random() < 0.12:  # a phone exposes paper to white
        return replace(scene, level=rng.uniform(210, 340))
    if page.kind in ("photo", "dark") or rng.random() < 0.25:
        return replace(scene, level=log_uniform(rng, 45, 420 if page.kind in ("photo", "dark") else 260))
    return replace(scene, level=rng.uniform(70, 190) if kind == "mosaic" else log_uniform(rng, 45, 210))


def _polarized(rng: Generator, s0: Floats, degree: float) -> Floats:
    shape = (s0.shape[0], s0.shape[1])
    twice = smooth_noise(rng, shape, log_uniform(rng, 60, 600)) * rng.uniform(0, 1) + rng.uniform(0, math.tau)
    return np.stack([s0, s0 * degree * np.cos(twice), s0 * degree * np.sin(twice)])


def _veil(rng: Generator, cells: Shape) -> Floats:
    """A polarized picture over everything: a window or the sky, mirrored, or a screen."""
    small = (cells[0] // 2, cells[1] // 2)
    picture = blurred(scenery(rng, small), log_uniform(rng, 0.5, 12))
    picture = picture * rng.random() + 0.3 * np.exp(0.5 * smooth_noise(rng, small, 150))
    return _polarized(rng, resized(picture, cells) * log_uniform(rng, 15, 200), rng.uniform(0.8, 1))


def _as_mosaic(rng: Generator, scene: Scene, diffuse: Floats, noise: float) -> tuple[Floats, Floats]:
    """The light on the sensor, and its target."""
    stokes = scene.glare()
    cells = (stokes.shape[1], stokes.shape[2])
    if rng.random() < 0.2:  # as fusion leaves it: little glare, and several frames' worth of light
        stokes, noise = stokes * log_uniform(rng, 0.01, 0.3), noise * 0.6
    if rng.random() < (0.5 if scene.page.kind == "photo" else 0.04):
        stokes += _veil(rng, cells)
    # Matte things polarize light a little too, and that is not glare.
    matte = _polarized(rng, np.ones(cells, np.float32), rng.uniform(0, 0.07))
    light = diffuse * sensor.through_polarizers(matte) + sensor.through_polarizers(stokes, scene.polarizers)
    if scene.polarizers.gain is not None:
        light *= scene.polarizers.gain
    noisy = sensor.with_noise(rng, light, noise)
    # Fine texture and faint ink look like noise, so the target keeps some, and in a picture most.
    return noisy, diffuse + (noisy - light) * (0.7 if scene.page.kind == "photo" else 0.2)


def _with_unpolarized_glare(target: Floats, light: Floats) -> Floats:
    """Glare that polarization hardly shows could be a lighter patch of page, so the target keeps it."""
    coarse = (light.shape[0] // 8, light.shape[1] // 8)
    # From the glare alone: the edges of print would pass for polarization, and make the target blotchy.
    added = light - target
    planes = [added[row::2, column::2] for row in (0, 1) for column in (0, 1)]
    *angles, page = (blurred(resized(each, coarse, cv2.INTER_AREA), 0.7) for each in (*planes, target))
    glare, sign = np.mean(angles, axis=0), np.ptp(angles, axis=0)
    shown = 0.1 * sign + 8 * (sign - 0.1 * (glare + blurred(page, 3))).clip(0)
    return target + resized((glare - shown).clip(0), (light.shape[0], light.shape[1]))


def blank_where_hidden(target: Grey, glare: Grey) -> Grey:
    """Where glare clips every pixel, ask for plain background: asking for the text teaches inventing it."""
    hidden = (cv2.erode(glare, np.ones((3, 3), np.uint8)) >= 250) & (target < 250)
    if not hidden.any():
        return target
    background = cv2.medianBlur(np.ascontiguousarray(target[::4, ::4]), 15)
    return np.where(hidden, cv2.resize(background, target.shape[::-1]), target)


@dataclass(frozen=True)
class SimulatedPairs:
    kind: ModelKind
    seed: int = 0
    shape: Shape = (1024, 1216)
    pictures: bool = False
    """Only pictures and dark pages, mostly bare: what a network is tempted to smooth and to darken."""
    endless: bool = True

    def __len__(self) -> int:
        return 2**31

    def pair(self, index: int) -> Pair:
        rng = np.random.default_rng([self.seed, index])
        # Setting type costs more than lighting it, so neighbouring pairs share a few pages.
        number = index // _PAIRS_PER_PAGE + int(rng.integers(_PAGES_IN_USE))
        page = _page(self.kind, self.seed, number, self.pictures)
        if self.kind == "grey" and rng.random() < 0.14:
            scan = as_scan(rng, page)[: self.shape[0], : self.shape[1]]
            return Pair(f"simulated-{index}", scan, scan)
        scene = _scene(rng, page, self.shape, self.kind)
        if self.pictures and rng.random() < 0.8:
            scene = replace(scene, film=replace(scene.film, gloss=scene.film.gloss * 0))
        if self.kind == "mosaic":
            if rng.random() < _BONDED_SHARE:
                underside = scene.film.underside * rng.uniform(0, 0.5)
                scene = replace(scene, film=replace(scene.film, underside=underside))
            scene = troubled(scene, [name for name, share in _TROUBLE_SHARES.items() if rng.random() < share])
        diffuse, noise = scene.diffuse(), log_uniform(rng, 0.5, 2)
        if rng.random() < 0.3:  # shadows, and the sheen of paper that is not flat
            diffuse *= np.exp(smooth_noise(rng, self.shape, log_uniform(rng, 150, 900)) * rng.uniform(0, 0.3))
        if rng.random() < 0.3:  # the page buckles with its film
            diffuse *= resized(1 + scene.film.slope_x.clip(-0.5, 0.5) * rng.normal(0, 0.15), self.shape)
        light, diffuse = (_as_mosaic if self.kind == "mosaic" else as_photo)(rng, scene, diffuse, noise)
        if rng.random() < (0.35 if self.kind == "grey" or page.kind == "photo" else 0.06):  # a tone curve
            gamma = rng.uniform(0.45, 0.9)
            light, diffuse = (255 * (image.clip(0) / 255) ** gamma for image in (light, diffuse))
        if self.kind == "mosaic":
            diffuse = _with_unpolarized_glare(diffuse, light)
        glare = sensor.quantised(light)
        return Pair(f"simulated-{index}", glare, blank_where_hidden(sensor.quantised(diffuse), glare))
