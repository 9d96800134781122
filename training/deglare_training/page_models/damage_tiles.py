"""Examples for the `damage` model: tiles of finished pages."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from deglare.document.damage import CELL, View, view_of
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
        """Tiles with damage come up more often."""
        if min(capture.page.pixels.shape) < _SIDE * CELL:
            return []
        page = _labelled(capture)
        lost = cv2.boxFilter(page.maps[0], cv2.CV_32F, (_SIDE, _SIDE), anchor=(0, 0), normalize=False) / 255
        weights = np.minimum(_LEAST_WEIGHT + np.sqrt(lost, dtype=float), _MOST_WEIGHT)
        weights = weights[: len(lost) - _SIDE + 1, : lost.shape[1] - _SIDE + 1]
        tiles = []
        for corner in self._corners(weights, _TILES * weights.mean()):
            rows, columns = (slice(start, start + _SIDE) for start in corner)
            tiles.append(Tile(page.view.part(rows, columns), page.maps[:, rows, columns].copy()))
        return tiles


def _labelled(capture: Capture) -> Tile:
    """The whole page."""
    scene, page = capture.scene, capture.page
    hand = np.zeros(scene.shape, bool) if scene.hand is None else scene.hand
    truth = page.crop.apply(quantised(capture.bare.reflectance * PAPER), cv2.INTER_CUBIC)
    maps = damaged_print(page.pixels, truth, page.crop.apply(hand.view(np.uint8), cv2.INTER_NEAREST, 0))
    # The labels are in the page's own pixels, so it must not be reduced.
    return Tile(view_of(replace(capture.frame, dpi=None), page), np.rint(255 * maps).astype(np.uint8))
