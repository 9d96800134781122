"""What the `damage` and `refine` models' examples share: scenes taken through the product's own steps."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.random import Generator

from deglare.config.inference import ModelConfig
from deglare.document.flat_page import Cleaned, FlatPage, flat_page
from deglare.document.layout import Layout
from deglare.document.pipeline import Cleaner, clean_and_examine
from deglare.inference.backends import open_bundle
from deglare.inference.bundle import read_bundle
from deglare.inference.exact import clean_exactly
from deglare.inference.store import shipped
from deglare_training.page_models.kiosk_scenes import Odds, captured, random_kiosk_scene, random_page
from deglare_training.sim.rendering import Scene
from deglare_training.sim.sheet import Page

Example = TypeVar("Example")


@dataclass(frozen=True)
class Capture:
    scene: Scene
    bare: Scene
    """With only those troubles that are the page's own."""
    frame: Cleaned
    layout: Layout
    page: FlatPage


class KioskTiles(ABC, Generic[Example]):
    odds = Odds()

    def __init__(self, rng: Generator) -> None:
        self._rng, self._waiting = rng, list[Example]()

    def draw(self) -> Example:
        while not self._waiting:
            if capture := self._capture(self._page()):
                self._waiting = self._cut(capture)
        return self._waiting.pop()

    @abstractmethod
    def _cut(self, capture: Capture) -> list[Example]: ...

    def _page(self) -> Page:
        return random_page(self._rng)

    def _corners(self, weights: np.ndarray, usual_count: float) -> np.ndarray:
        """(count, 2) rows and columns of `weights`, each as likely as its weight."""
        places = self._rng.choice(
            weights.size, self._rng.poisson(usual_count), p=weights.ravel() / weights.sum()
        )
        return np.c_[np.divmod(places, weights.shape[1])]

    @cached_property
    def _clean(self) -> Cleaner:
        backend = open_bundle(read_bundle(shipped("mosaic")), ModelConfig(backend="onnxruntime"), Path())
        return partial(clean_exactly, backend)

    def _capture(self, page: Page) -> Capture | None:
        scene, bare = random_kiosk_scene(self._rng, page, self.odds)
        frame, findings = clean_and_examine(captured(self._rng, scene, self.odds), self._clean)
        if not frame.fused or len(findings.items) != 1:
            return None
        flat = flat_page(frame, findings.layout, findings.items[0].corners)
        return Capture(scene, bare, frame, findings.layout, flat)
