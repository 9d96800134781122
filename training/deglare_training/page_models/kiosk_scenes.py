"""Small kiosk scenes with more than their share of troubles, for the models that judge and refine."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import FrameSequence
from deglare_training.sim import pictures, sensor, text
from deglare_training.sim.fields import log_uniform, pick, smooth_noise
from deglare_training.sim.film import FILMS
from deglare_training.sim.pages import MM_PER_POINT, PAGE_KINDS
from deglare_training.sim.rendering import Scene
from deglare_training.sim.scene import lay_down, stage
from deglare_training.sim.sheet import Page, Sheet
from deglare_training.sim.troubles import TROUBLES, troubled
from deglare_training.tabletop.scripts import SCRIPTS, TRAINING_FONTS, specimen
from deglare_training.tabletop.sheets import random_design

_SHAPE = (768, 912)
_CUT = (780, 960)
"""The most that is taken of a page, in its own pixels."""
_CHANCES = dict.fromkeys(TROUBLES, 0.2) | {"dark_card": 0.33, "hologram": 0.3, "fingers": 0.15, "hand": 0.04}
_SUNLIT, _LARGE_TYPE = 0.22, 0.25


@dataclass(frozen=True)
class Odds:
    troubles: dict[str, float] = field(default_factory=_CHANCES.copy)
    films: tuple[str, ...] = (*FILMS[1:], *FILMS)
    """One that is named twice comes up twice as often."""
    glints: float = 0.15
    harsh: float = 0.0
    """Of frosted film under small, strong banks, which leaves speckle in every frame."""
    worn: float = 0.0


def _prose(rng: Generator) -> Page:
    sheet, ink = Sheet(rng.uniform(125, 150), rng.uniform(100, 118), 200), rng.uniform(0.03, 0.25)
    if rng.random() < 0.15:
        sheet.overprint(lambda shape: pictures.guilloche(rng, shape), 0, 0, sheet.width, sheet.height)
    face = text.random_face(rng, plain=rng.random() < 0.85)
    points = rng.uniform(14, 26) if rng.random() < _LARGE_TYPE else rng.uniform(8.5, 14)
    y = margin = rng.uniform(4, 14)
    pitch = points * MM_PER_POINT * rng.uniform(1.25, 1.7)
    while y < sheet.height - margin - 4:
        count = 20 if rng.random() < 0.8 else int(rng.integers(2, 8))
        sheet.write(text.phrase(rng, count), margin, y, face, points, ink, sheet.width - margin)
        y += pitch + 3 * (count < 20)
    return sheet.page("letter")


def _part_of_a_document(rng: Generator) -> Page:
    kind = pick(rng, ("form", "form", "letter", "label", "card", "passport", "dark", "photo"))
    page = PAGE_KINDS[kind](rng, 280 if kind == "card" else rng.uniform(190, 230))
    top, left = rng.integers(np.subtract(page.pixels.shape, _CUT).clip(0) + 1)
    pixels = np.ascontiguousarray(page.pixels[top : top + _CUT[0], left : left + _CUT[1]])
    return replace(page, pixels=pixels, hologram=None if top or left else page.hologram)


def _design(rng: Generator) -> Page:
    """In any script, and with no words to check."""
    pixels = random_design(rng, [specimen(rng, pick(rng, SCRIPTS), TRAINING_FONTS, 6, 1800)]).pixels
    lying = pixels if len(pixels) < pixels.shape[1] else cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE)
    return Page("letter", np.asarray(lying), 180, ())


def _worn(rng: Generator, page: Page) -> Page:
    """With specks, hairlines and gaps of its own, so that only the camera can tell what is glare."""
    pixels = page.pixels.copy()
    ink, paper = np.percentile(pixels[::3, ::3], (1, 90))
    for _ in range(round(log_uniform(rng, 30, 600))):
        start = rng.random(2) * pixels.shape[::-1]
        end = start + rng.normal(0, log_uniform(rng, 1, 20), 2)
        level = paper if rng.random() < 0.5 else rng.uniform(ink, paper)
        first, last = np.array([start, end], int).tolist()
        cv2.line(pixels, first, last, (float(level),), round(log_uniform(rng, 1, 7)), cv2.LINE_AA)
    faded = smooth_noise(rng, (len(pixels), pixels.shape[1]), log_uniform(rng, 5, 60)) - rng.uniform(0.8, 3)
    return replace(page, pixels=cv2.convertScaleAbs(pixels + (paper - pixels) * faded.clip(0, 0.8)))


def random_page(rng: Generator, odds: Odds) -> Page:
    page = (_prose, _part_of_a_document, _design)[rng.choice(3, p=(0.58, 0.24, 0.18))](rng)
    return _worn(rng, page) if odds.worn and rng.random() < odds.worn else page


def random_kiosk_scene(rng: Generator, page: Page, odds: Odds) -> tuple[Scene, Scene]:
    """A scene with its troubles, and the same with only those that are the page's own."""
    place = lay_down(rng, page, _SHAPE, rng.normal(0, 2), rng.uniform(0.86, 0.96))
    span, sunlit = pick(rng, (2, 2, rng.uniform(0.8, 2))), rng.random() < _SUNLIT
    left, top = rng.uniform(-1, 1 - span, 2).tolist()
    harsh = odds.harsh and rng.random() < odds.harsh
    bare = stage(
        rng,
        page,
        place,
        _SHAPE,
        "frosted" if harsh else pick(rng, odds.films),
        view=(left, top, left + span, top + span),
        banks=pick(rng, (4, 4, 4, 4, 2, 3, 6)),
        ceiling_lamp=sunlit or rng.random() < 0.3,
        blur=rng.uniform(0.55, 0.9),
    )
    if harsh:
        radiance, roughness = rng.uniform(10, 30), rng.uniform(0.06, 0.13)
        banks = [replace(bank, radiance=radiance) for bank in bare.banks]
        bare = replace(bare, banks=banks, film=replace(bare.film, roughness=roughness))
    names = [name for name, chance in odds.troubles.items() if rng.random() < chance / (3 if harsh else 1)]
    scene = troubled(bare, names)
    if sunlit:
        scene = replace(scene, room=replace(scene.room, radiance=log_uniform(rng, 1.5, 10)))
    return scene, troubled(bare, {"dark_card"}.intersection(names))


def glinted(rng: Generator, sequence: FrameSequence, odds: Odds) -> FrameSequence:
    """Some have lone glints in every frame, as drops and dents give, which the film does not."""
    if rng.random() >= odds.glints:
        return sequence
    light, (y, x) = np.zeros(_SHAPE, np.float32), np.ogrid[: _SHAPE[0], : _SHAPE[1]]
    for _ in range(rng.integers(2, 12)):
        (row, column), radius = rng.random(2) * _SHAPE, log_uniform(rng, 4, 24)
        reach = np.hypot((y - row) * log_uniform(rng, 0.5, 2), x - column).astype(np.float32) / radius
        light += log_uniform(rng, 150, 1500) * np.exp(-(np.minimum(reach, 4) ** rng.uniform(2, 6)))
    by_the_room = rng.random() < 0.5
    frames = (
        replace(each, pixels=sensor.quantised(each.pixels + light)) if each.lights or by_the_room else each
        for each in sequence.frames
    )
    return replace(sequence, frames=tuple(frames))
