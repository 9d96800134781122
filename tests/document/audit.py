"""Random kiosk scenes, each read with Tesseract beside the same page without its troubles."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from deglare.document.pipeline import process, process_photo
from deglare.frames import Frame, FrameSequence, Photo
from deglare.sensor import Sensor
from deglare_training.sim import text
from deglare_training.sim.fields import log_uniform, pick
from deglare_training.sim.film import FILMS
from deglare_training.sim.rendering import EXPOSURE_US
from deglare_training.sim.scene import lay_down, stage
from deglare_training.sim.sheet import Sheet
from deglare_training.sim.troubles import TROUBLES, troubled
from tests.document.scenes import tesseract

SHAPE = (768, 912)
SCENES_PER_PAGE = 10
LOST = 0.03
_SEED = 424242
"""Each seed begins with this, and none of training's does."""
_CHANCE = 0.12
"""Of each trouble, and of sunlight. Two scenes in three have more than one."""


@dataclass(frozen=True)
class Outcome:
    number: int
    troubles: tuple
    reasons: tuple
    lost: float
    """The share of the words that read without the troubles, and not with them."""

    @property
    def wrongly_ok(self):
        return not self.reasons and self.lost >= LOST


def page_of(rng):
    """About 100 words in type that this small frame resolves, so that Tesseract's own slips stay rare."""
    sheet = Sheet(rng.uniform(135, 150), rng.uniform(105, 118), 200)
    margin, ink, face = rng.uniform(7, 14), rng.uniform(0.03, 0.2), text.random_face(rng, plain=True)
    y, points = margin, rng.uniform(10.5, 12)
    while y < sheet.height - margin - 4:
        count = 14 if rng.random() < 0.8 else int(rng.integers(3, 8))
        sheet.write(text.phrase(rng, count), margin, y, face, points, ink, sheet.width - margin)
        y += points * 0.53 + 3 * (count < 14)
    return sheet.page("letter")


def scene_of(number, plain=False):
    """The scene and the names of its troubles. Ten in a row share a page, its place and its lamps."""
    rng = np.random.default_rng([_SEED, number // SCENES_PER_PAGE])
    page = page_of(rng)
    place = lay_down(rng, page, SHAPE, pick(rng, (0, 180)) + rng.normal(0, 3), rng.uniform(0.86, 0.94))
    bare = stage(rng, page, place, SHAPE, "none")
    if plain:
        return bare, ()
    rng = np.random.default_rng([_SEED, number, 1])
    film, sunlit = pick(rng, FILMS), rng.random() < _CHANCE
    scene = stage(rng, page, place, SHAPE, film, ceiling_lamp=sunlit or rng.random() < 0.25)
    names = [name for name in TROUBLES if rng.random() < _CHANCE]
    scene = troubled(replace(scene, banks=bare.banks, level=bare.level), names)
    if sunlit:
        scene = replace(scene, room=replace(scene.room, radiance=log_uniform(rng, 2, 12)))
    return scene, (film, *names, *["sun"] * sunlit)


def words(texts):
    return Counter(word for word in re.findall(r"[a-z0-9]+", " ".join(texts).lower()) if len(word) > 1)


def read(documents):
    return words(tesseract(each.image, "--psm", "11") for each in documents if each.image is not None)


def from_banks(scene, clean):
    return process(scene.capture(), clean)


def without_polarizers(scene, clean):
    return process(scene.capture(polarized=False), clean)


def from_one_frame(scene, clean):
    """As on a kiosk that switches no lights."""
    sequence = FrameSequence(
        (Frame(scene.frame(), None, EXPOSURE_US),), Sensor("polarized"), round(scene.dpi, 1)
    )
    return process(sequence, clean)


def from_a_photo(scene, clean):
    light = scene.frame(polarized=False) / 255
    return process_photo(Photo(np.rint(255 * light ** (1 / 2.2)).astype(np.uint8)), clean)


def outcomes(numbers, clean, take=from_banks):
    readable = {}
    for number in numbers:
        if (page := number // SCENES_PER_PAGE) not in readable:
            scene, _ = scene_of(number, plain=True)
            readable[page] = read(take(scene, clean)) & words(scene.page.words)
        scene, troubles = scene_of(number)
        documents = take(scene, clean)
        lost = (readable[page] - read(documents)).total() / readable[page].total()
        yield Outcome(number, troubles, tuple(reason for each in documents for reason in each.reasons), lost)
