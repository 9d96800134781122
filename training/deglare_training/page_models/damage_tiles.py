"""Examples for the `damage` model: tiles of kiosk scenes, finished by the product's own steps."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from deglare.config.inference import ModelConfig
from deglare.document.damage import CELL, View, view_of
from deglare.document.flat_page import flat_page
from deglare.document.lighting import PAPER
from deglare.document.pipeline import Cleaner, clean_and_examine
from deglare.frames import Grey
from deglare.inference.backends import open_bundle
from deglare.inference.bundle import read_bundle
from deglare.inference.exact import clean_exactly
from deglare.inference.store import shipped
from deglare_training.page_models.damage_labels import damaged_print
from deglare_training.page_models.kiosk_scenes import captured, random_kiosk_scene, random_page
from deglare_training.sim.sensor import quantised

_SIDE = 24
"""Of a tile, in cells."""
_TILES = 40
"""From a page whose tiles all have the weight 1."""
_LEAST_WEIGHT, _MOST_WEIGHT = 0.12, 1.6


@dataclass(frozen=True)
class Tile:
    view: View
    maps: Grey
    """Those of `damaged_print`, out of 255."""


class DamageTiles:
    def __init__(self, rng: Generator) -> None:
        self._rng, self._waiting = rng, list[Tile]()

    def draw(self) -> Tile:
        while not self._waiting:
            if page := self._finished_page():
                self._waiting = self._cut(page)
        return self._waiting.pop()

    @cached_property
    def _clean(self) -> Cleaner:
        backend = open_bundle(read_bundle(shipped("mosaic")), ModelConfig(backend="onnxruntime"), Path())
        return partial(clean_exactly, backend)

    def _finished_page(self) -> Tile | None:
        scene, bare = random_kiosk_scene(self._rng, random_page(self._rng))
        frame, findings = clean_and_examine(captured(self._rng, scene), self._clean)
        if not frame.fused or len(findings.items) != 1:
            return None
        page = flat_page(frame, findings.layout, findings.items[0].corners)
        if min(page.pixels.shape) < _SIDE * CELL:
            return None
        hand = np.zeros(scene.shape, bool) if scene.hand is None else scene.hand
        truth = page.crop.apply(quantised(bare.reflectance * PAPER), cv2.INTER_CUBIC)
        maps = damaged_print(page.pixels, truth, page.crop.apply(hand.view(np.uint8), cv2.INTER_NEAREST, 0))
        # The labels are in the page's own pixels, so it must not be reduced.
        return Tile(view_of(replace(frame, dpi=None), page), np.rint(255 * maps).astype(np.uint8))

    def _cut(self, page: Tile) -> list[Tile]:
        """Tiles with damage come up more often."""
        lost = cv2.boxFilter(page.maps[0], cv2.CV_32F, (_SIDE, _SIDE), anchor=(0, 0), normalize=False) / 255
        weights = np.minimum(_LEAST_WEIGHT + np.sqrt(lost, dtype=float), _MOST_WEIGHT)
        weights = weights[: len(lost) - _SIDE + 1, : lost.shape[1] - _SIDE + 1]
        count = self._rng.poisson(_TILES * weights.mean())
        tiles = []
        for place in self._rng.choice(weights.size, count, p=weights.ravel() / weights.sum()):
            rows, columns = (slice(start, start + _SIDE) for start in divmod(place, weights.shape[1]))
            tiles.append(Tile(page.view.part(rows, columns), page.maps[:, rows, columns].copy()))
        return tiles
