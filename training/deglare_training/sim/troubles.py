"""What a kiosk meets outside the laboratory. Each trouble has a name, and any of them can be combined."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats
from deglare_training.sim import relief, sensor, sheen
from deglare_training.sim.fields import blurred, cell_mask, log_uniform, pick, resized, smooth_noise
from deglare_training.sim.hands import random_hand, with_hand
from deglare_training.sim.lens import random_flare
from deglare_training.sim.relief import Obstacle, Relief
from deglare_training.sim.rendering import Scene
from deglare_training.sim.unsteady import random_mains, random_tremor


def _on_page(scene: Scene) -> Floats:
    return cell_mask(scene.corners, scene.cells)


def _as_seen(scene: Scene, on_page: np.ndarray) -> Floats:
    """An 8-bit image of the page's size as the frame shows it, from 0 to 1, with 0 all round."""
    return blurred(cv2.warpPerspective(on_page, scene.homography, scene.shape[::-1]) / np.float32(255), 0.7)


def _dark_card(rng: Generator, scene: Scene) -> Scene:
    """Light print on a ground that may be as dark as the platen."""
    ground, ink = log_uniform(rng, 0.03, 0.2), rng.uniform(0.6, 0.95)
    pixels = (255 * ink - scene.page.pixels * (ink - ground)).astype(np.uint8)
    bare = 1 - _as_seen(scene, np.full_like(pixels, 255))
    platen = float(np.median(scene.reflectance[bare > 0.999])) if (bare > 0.999).any() else ground
    reflectance = _as_seen(scene, pixels) + bare * platen
    return replace(scene, page=replace(scene.page, pixels=pixels), reflectance=reflectance)


def _bent(scene: Scene, shape: Relief) -> Scene:
    """The page takes on this shape, and its film with it."""
    page, film = _on_page(scene), scene.film
    x, y = shape.slope_x * page, shape.slope_y * page
    total = Relief(scene.relief.slope_x + x, scene.relief.slope_y + y) if scene.relief else Relief(x, y)
    return replace(
        scene, relief=total, film=replace(film, slope_x=film.slope_x + x, slope_y=film.slope_y + y)
    )


def _folds(rng: Generator, scene: Scene) -> Scene:
    return _bent(scene, relief.folds(rng, scene.cells, scene.corners / 2, scene.cells_per_mm))


def _crumples(rng: Generator, scene: Scene) -> Scene:
    return _bent(scene, relief.crumples(rng, scene.cells, scene.cells_per_mm))


def _thick(rng: Generator, scene: Scene) -> Scene:
    """A booklet: its top page curves down at the edges, and it shades the platen."""
    page, per_mm = _on_page(scene), scene.cells_per_mm
    inset = cv2.distanceTransform((page > 0.5).astype(np.uint8), cv2.DIST_L2, 5)
    reach = per_mm * rng.uniform(4, 20)
    heights = -np.exp(-blurred(inset, 1 + per_mm) / reach) * reach * rng.uniform(0.15, 0.5)
    block = Obstacle(page, per_mm * rng.uniform(4, 20), lit=page)
    return replace(_bent(scene, relief.from_heights(heights)), obstacles=(*scene.obstacles, block))


def _hologram(rng: Generator, scene: Scene) -> Scene:
    height, width = scene.page.pixels.shape
    side = round(min(height, width) * rng.uniform(0.25, 0.6))
    box = (int(rng.integers(width - side)), int(rng.integers(height - side)), side, side)
    patch = _on_page(scene) if rng.random() < 0.25 else cell_mask(scene.outline(box), scene.cells)
    return replace(scene, sheens=(*scene.sheens, sheen.hologram(rng, patch, scene.cells_per_mm)))


def _scratches(rng: Generator, scene: Scene) -> Scene:
    return replace(scene, sheens=(*scene.sheens, sheen.scratches(rng, _on_page(scene), scene.cells_per_mm)))


def _toner(rng: Generator, scene: Scene) -> Scene:
    ink = resized(_as_seen(scene, 255 - scene.page.pixels), scene.cells, cv2.INTER_AREA)
    return replace(scene, sheens=(*scene.sheens, sheen.toner(rng, ink, scene.cells_per_mm)))


def _shadow(rng: Generator, scene: Scene) -> Scene:
    """A sleeve outside the field hides one bank from part of the page."""
    blots = smooth_noise(rng, scene.cells, max(scene.cells) * rng.uniform(0.25, 0.6))
    outline = (blots > np.quantile(blots[::4, ::4], rng.uniform(0.55, 0.85))).astype(np.float32)
    sleeve = Obstacle(outline, scene.cells_per_mm * rng.uniform(30, 150), only=pick(rng, scene.banks))
    return replace(scene, obstacles=(*scene.obstacles, sleeve))


def _flicker(rng: Generator, scene: Scene) -> Scene:
    """A strong ceiling lamp on the mains, which the film mirrors."""
    lamp = replace(
        scene.room,
        power=rng.uniform(0.08, 0.3),
        radiance=log_uniform(rng, 0.3, 2),
        mirror_slope=(rng.normal(0, 0.06), rng.normal(0, 0.06)),
    )
    return replace(scene, room=lamp, mains=random_mains(rng))


TROUBLES: dict[str, Callable[[Generator, Scene], Scene]] = {
    "dark_card": _dark_card,
    "folds": _folds,
    "crumples": _crumples,
    "thick": _thick,
    "hologram": _hologram,
    "scratches": _scratches,
    "toner": _toner,
    "shadow": _shadow,
    "fingers": lambda rng, scene: with_hand(scene, random_hand(rng, scene, rng.uniform(8, 30))),
    "hand": lambda rng, scene: with_hand(scene, random_hand(rng, scene, rng.uniform(70, 170))),
    "flicker": _flicker,
    "tremor": lambda rng, scene: replace(scene, tremor=random_tremor(rng, 2 * scene.cells_per_mm)),
    "flare": lambda rng, scene: replace(scene, flare=random_flare(rng)),
    "vignetting": lambda rng, scene: replace(scene, vignetting=rng.uniform(0.1, 0.4)),
    "uneven_polarizers": lambda rng, scene: replace(
        scene, polarizers=sensor.uneven_polarizers(rng, scene.shape)
    ),
}
"""In the order in which they are applied: the page, what lies over it, the room, and the camera."""


def troubled(scene: Scene, names: Iterable[str]) -> Scene:
    """The scene with these troubles. Each is drawn from the scene's seed, whichever others there are."""
    wanted = set(names)
    if unknown := sorted(wanted - set(TROUBLES)):
        raise ValueError(f"no trouble is called {', '.join(unknown)}; there are {', '.join(TROUBLES)}")
    for name, add in TROUBLES.items():
        if name in wanted:
            scene = add(np.random.default_rng([scene.seed, zlib.crc32(name.encode())]), scene)
    return scene
