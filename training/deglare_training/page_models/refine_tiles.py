"""Examples for the `refine` model: tiles of the frames, with the true page."""

from dataclasses import replace

import cv2
import numpy as np

from deglare.document.refining import WHITE, planes, square
from deglare.frames import Floats, Grey
from deglare.imaging.exposures import BLOCK
from deglare.imaging.resample import enlarge, shrink
from deglare_training.page_models.kiosk_scenes import Odds
from deglare_training.page_models.kiosk_tiles import Capture, KioskTiles

_SIDE = 24
"""Of a tile, in blocks."""
_TILES = 400
"""From a frame whose tiles all had the weight 1. Most give about a dozen."""
_HOPELESS = 0.2
"""A larger error, as a share of the paper's level, does not make a tile likelier."""
_SOFTEST_SHADE = 2.0
"""In blocks. Finer shade, such as a fold's, could pass for a stroke, so the target is without it."""
_MARRING = dict.fromkeys(("folds", "crumples", "hologram"), 0.35) | {"toner": 0.25, "hand": 0.02}
_MARRING |= dict.fromkeys(("tremor", "shadow", "scratches"), 0.3)


class RefineTiles(KioskTiles[Grey]):
    """A tile is `refining.planes`, then the target as the first of them, then 255 where that is known."""

    odds = Odds(
        Odds().troubles | _MARRING, (*Odds().films, "frosted", "frosted"), glints=0.03, harsh=0.15, worn=0.4
    )

    def _cut(self, capture: Capture) -> list[Grey]:
        """Marred print comes up most often. What no frame saw is not asked for, or it would be made up."""
        frame, paper, hand, true = (
            capture.frame,
            capture.page.light.unit,
            capture.scene.hand,
            _target(capture),
        )
        assert frame.fused
        known = cv2.dilate(frame.fused.blind, np.ones((3, 3), np.uint8)) == 0
        known &= True if hand is None else ~hand
        error = (frame.pixels - true) * known / paper
        error -= 0.8 * cv2.blur(error, (25, 25))
        power = shrink(error * error, BLOCK).clip(max=_HOPELESS**2)
        power *= cv2.dilate(enlarge(capture.layout.print, power.shape), np.ones((5, 5), np.uint8)) + 0.03
        weights = (
            cv2.blur(power, (_SIDE, _SIDE), anchor=(0, 0))[:-_SIDE, :-_SIDE].astype(float).clip(1e-9) ** 0.75
        )
        answers = cv2.convertScaleAbs(true, alpha=WHITE / paper), known * np.uint8(255)
        return [
            np.stack([*planes(frame, paper, start, _SIDE), *(each[square(start, _SIDE)] for each in answers)])
            for start in self._corners(weights, _TILES * weights.mean() ** 0.6)
        ]


def _target(capture: Capture) -> Floats:
    """The true page, in the broad light of the cleaned frame."""
    scene, paper = capture.scene, capture.page.light.unit
    light = shrink(replace(scene, reflectance=np.ones(scene.shape, np.float32)).diffuse(), BLOCK)
    true = scene.reflectance * enlarge(cv2.GaussianBlur(light, (0, 0), _SOFTEST_SHADE), scene.shape)
    got, wanted = shrink(capture.frame.pixels, BLOCK), shrink(true, BLOCK)
    gain = np.median((got / np.maximum(wanted, 1))[wanted > 0.5 * np.percentile(wanted, 99)])
    weights = (np.exp(-np.square((got - gain * wanted) / (0.12 * paper))) + 1e-3) * wanted
    above, below = (cv2.GaussianBlur(shrink(weights * each, 4), (0, 0), 4) for each in (got, wanted))
    return true * enlarge((above + gain / 2) / (below + 0.5), scene.shape)
