"""Scenes taken through the product's own steps, from which examples are cut."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.random import Generator

from deglare.config.inference import ModelConfig
from deglare.document.findings import Findings
from deglare.document.flat_page import Cleaned, FlatPage, flat_page
from deglare.document.layout import Layout
from deglare.document.pipeline import Cleaner, clean_and_examine
from deglare.inference.backends import open_bundle
from deglare.inference.bundle import read_bundle
from deglare.inference.exact import clean_exactly
from deglare.inference.store import shipped
from deglare.sensor import ModelKind
from deglare_training.page_models.kiosk_scenes import Odds, glinted, random_kiosk_scene, random_page
from deglare_training.sim.rendering import Scene

Example = TypeVar("Example")


@dataclass(frozen=True)
class Capture:
    scene: Scene
    bare: Scene
    """With only those troubles that are the page's own."""
    frame: Cleaned
    layout: Layout
    page: FlatPage
    gamma: float
    """Its levels are the light to this power."""


@cache
def cleaner(kind: ModelKind) -> Cleaner:
    backend = open_bundle(read_bundle(shipped(kind)), ModelConfig(backend="onnxruntime"), Path())
    return partial(clean_exactly, backend)


class KioskTiles(ABC, Generic[Example]):
    odds = Odds()

    def __init__(self, rng: Generator) -> None:
        self._rng, self._waiting = rng, list[Example]()

    def draw(self) -> Example:
        while not self._waiting:
            self._waiting = self._examples()
        return self._waiting.pop()

    def _examples(self) -> list[Example]:
        return [example for capture in self._captures() for example in self._cut(capture)]

    @abstractmethod
    def _cut(self, capture: Capture) -> list[Example]: ...

    def _corners(self, weights: np.ndarray, usual_count: float) -> np.ndarray:
        """(count, 2) rows and columns of `weights`, each as likely as its weight."""
        places = self._rng.choice(
            weights.size, self._rng.poisson(usual_count), p=weights.ravel() / weights.sum()
        )
        return np.c_[np.divmod(places, weights.shape[1])]

    def _captures(self) -> Iterator[Capture]:
        scene, bare = random_kiosk_scene(self._rng, random_page(self._rng, self.odds), self.odds)
        for frame, findings, gamma in self._take(scene):
            if frame.given is not None and len(findings.items) == 1:
                flat = flat_page(frame, findings.layout, findings.items[0].corners)
                yield Capture(scene, bare, frame, findings.layout, flat, gamma)

    def _take(self, scene: Scene) -> Iterator[tuple[Cleaned, Findings, float]]:
        """With each frame's `Capture.gamma`."""
        frame, findings = clean_and_examine(glinted(self._rng, scene.capture(), self.odds), cleaner("mosaic"))
        if frame.fused:
            yield frame, findings, 1
