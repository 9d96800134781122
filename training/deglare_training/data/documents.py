"""Whole, upright documents under simulated film, with their text: what OCR is scored on."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from deglare.frames import Grey
from deglare.sensor import SENSOR_SHAPE
from deglare_training.data.pairs import Entity, Pair
from deglare_training.sim.fields import pick
from deglare_training.sim.film import FILMS
from deglare_training.sim.scene import Scene, lay_down, random_scene, stage
from deglare_training.sim.sheet import Page
from deglare_training.sim.showcase import showcase_subject

_STANDING = (SENSOR_SHAPE[1], SENSOR_SHAPE[0])
_UNSEEN_SEEDS = 10**9
"""Far from the seeds that `deglare simulate` uses, whose captures someone may have trained on."""


def _pair(name: str, scene: Scene, polarized: bool) -> Pair:
    entities = []
    for text, box in scene.page.lines:
        outline = scene.outline(box)
        (left, top), (right, bottom) = np.floor(outline.min(0)), np.ceil(outline.max(0))
        entities.append(Entity(text, (int(left), int(top), int(right), int(bottom))))
    return Pair(name, scene.frame(polarized=polarized), scene.truth(), tuple(entities))


@dataclass(frozen=True)
class SimulatedDocuments:
    polarized: bool
    endless: bool = True

    def __len__(self) -> int:
        return 2**31

    def pair(self, index: int) -> Pair:
        kind, film = showcase_subject(index)
        shape = _STANDING if kind in ("form", "letter") else SENSOR_SHAPE
        scene = random_scene(_UNSEEN_SEEDS + index, shape, kind=kind, film=film, rotation_deg=0)
        return _pair(f"{index:03}-{kind}-{film}", scene, self.polarized)


def scan_under_film(name: str, scan: Grey, entities: Iterable[Entity], polarized: bool) -> Pair:
    """A glare-free scan, as the kiosk would see it."""
    rng = np.random.default_rng(zlib.crc32(name.encode(errors="replace")))
    zoom = min(want / have for want, have in zip(_STANDING, scan.shape, strict=True))
    kernel = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
    printed = cv2.convertScaleAbs(
        cv2.resize(scan, None, fx=zoom, fy=zoom, interpolation=kernel), None, 0.95, 12
    )
    lines = []
    for entity in entities:
        left, top, right, bottom = (round(edge * zoom) for edge in entity.box)
        lines.append((entity.text, (left, top, right - left, bottom - top)))
    page = Page("scan", np.asarray(printed), printed.shape[0] / 11, tuple(lines))
    scene = stage(rng, page, lay_down(rng, page, _STANDING, 0, 0.94), _STANDING, pick(rng, FILMS[2:]))
    return _pair(name, scene, polarized)
