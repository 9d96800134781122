"""Examples for the `damage` model: tiles of finished pages."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from deglare.document.damage_view import CELL, View, view_of
from deglare.document.flat_page import Cleaned, FlatPage
from deglare.document.lighting import PAPER
from deglare.frames import Grey
from deglare_training.page_models.damage_labels import damaged_print
from deglare_training.page_models.kiosk_tiles import Capture, KioskTiles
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


class DamageTiles(KioskTiles[Tile]):
    def _cut(self, capture: Capture) -> list[Tile]:
        scene, crop = capture.scene, capture.page.crop
        hand = np.zeros(scene.shape, bool) if scene.hand is None else scene.hand
        truth = quantised(capture.bare.reflectance.clip(0) ** capture.gamma * PAPER)
        on_page = crop.apply(truth, cv2.INTER_CUBIC), crop.apply(hand.view(np.uint8), cv2.INTER_NEAREST, 0)
        return self._tiles(capture.frame, capture.page, *on_page)

    def _tiles(self, frame: Cleaned, page: FlatPage, truth: Grey, hand: Grey) -> list[Tile]:
        """`truth` and `hand` span the page."""
        if min(page.pixels.shape) < _SIDE * CELL:
            return []
        # The labels are in the page's own pixels, so it must not be reduced.
        view = view_of(replace(frame, dpi=None), page)
        maps = np.rint(255 * damaged_print(page.pixels, truth, hand)).astype(np.uint8)
        sums = cv2.boxFilter(
            self._interest(page, maps), cv2.CV_32F, (_SIDE, _SIDE), anchor=(0, 0), normalize=False
        )
        weights = np.minimum(_LEAST_WEIGHT + np.sqrt(sums.clip(0) / 255, dtype=float), _MOST_WEIGHT)
        weights = weights[: len(sums) - _SIDE + 1, : sums.shape[1] - _SIDE + 1]
        tiles = []
        for corner in self._corners(weights, self._usual_count(weights)):
            rows, columns = (slice(start, start + _SIDE) for start in corner)
            tiles.append(Tile(view.part(rows, columns), maps[:, rows, columns].copy()))
        return tiles

    def _interest(self, page: FlatPage, maps: Grey) -> np.ndarray:
        """For each cell, out of 255. Tiles with damage come up more often."""
        return maps[0]

    def _usual_count(self, weights: np.ndarray) -> float:
        return float(_TILES * weights.mean())
