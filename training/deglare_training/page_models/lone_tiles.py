"""Examples for the `lone_damage` model: tiles of pages that come from one frame or photo."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from deglare.document.findings import Findings
from deglare.document.flat_page import Cleaned, FlatPage, flat_page
from deglare.document.pipeline import clean_and_examine, clean_and_examine_photo
from deglare.frames import Frame, FrameSequence, Grey, Photo, Raw
from deglare.imaging.resample import enlarge
from deglare.sensor import Sensor
from deglare_training.page_models.damage_tiles import DamageTiles, Tile
from deglare_training.page_models.kiosk_scenes import Odds, glinted
from deglare_training.page_models.kiosk_tiles import cleaner
from deglare_training.sim.fields import log_uniform
from deglare_training.sim.rendering import EXPOSURE_US, Scene
from deglare_training.sim.sensor import quantised
from deglare_training.tabletop.scenes import Tabletop

_TILES = 12
_SEEMING = 0.03
_WITH_DARK_FRAME = 0.15
"""Of a kiosk with one bank."""
_PHOTOS = 0.65
"""Of the frames without polarizers."""
_WEAKEST = 0.1
"""Without polarizers most scenes are hopeless, so their banks' glare is scaled by this to 1."""


class LoneDamageTiles(DamageTiles):
    odds = Odds(worn=0.3)

    def __init__(self, rng: Generator) -> None:
        super().__init__(rng)
        self._tabletop = Tabletop(rng)

    def _examples(self) -> list[Tile]:
        return super()._examples() + self._from_a_desk()

    def _from_a_desk(self) -> list[Tile]:
        """Codes, pictures and scans there can look like glare where there is none."""
        scale = min(self._rng.uniform(0.4, 1.3), 1)
        seen, true = (
            np.asarray(cv2.resize(each, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)
            for each in self._tabletop.photos()
        )
        frame, findings = clean_and_examine_photo(Photo(seen), cleaner("grey"))
        if not findings.items:
            return []
        page, truth = (
            flat_page(each, findings.layout, findings.items[0].corners)
            for each in (frame, Cleaned(true, None, None, photo=True))
        )
        return self._tiles(frame, page, truth.pixels, np.zeros_like(page.pixels))

    def _interest(self, page: FlatPage, maps: Grey) -> np.ndarray:
        """Print on which the layout model sees glare, rightly or not, also comes up more often."""
        return maps[0] + _SEEMING * maps[1] * enlarge(page.layout.glare, maps[1].shape) ** 2

    def _take(self, scene: Scene) -> Iterator[tuple[Cleaned, Findings, float]]:
        """Each scene is seen with polarizers and without."""
        rng = self._rng
        yield *clean_and_examine(self._sequence(scene, Sensor("polarized")), cleaner("mosaic")), 1
        weaker = log_uniform(rng, _WEAKEST, 1)
        scene = replace(scene, banks=[replace(bank, radiance=bank.radiance * weaker) for bank in scene.banks])
        sequence = self._sequence(scene, Sensor("mono"))
        if rng.random() < _PHOTOS:
            gamma = rng.uniform(0.42, 0.75)
            photo = _photographed(rng, sequence.reference.pixels, gamma)
            yield *clean_and_examine_photo(photo, cleaner("grey")), gamma
        else:
            yield *clean_and_examine(sequence, cleaner("grey")), 1

    def _usual_count(self, weights: np.ndarray) -> float:
        """Many of these pages are hopeless, and those teach the least."""
        return _TILES

    def _sequence(self, scene: Scene, sensor: Sensor) -> FrameSequence:
        polarized = sensor.kind == "polarized"
        frames = [Frame(scene.frame(polarized=polarized), (0,), EXPOSURE_US)]
        if self._rng.random() < _WITH_DARK_FRAME:
            frames.append(Frame(scene.frame((), polarized=polarized), (), EXPOSURE_US))
        return glinted(self._rng, FrameSequence(tuple(frames), sensor), self.odds)


def _photographed(rng: Generator, frame: Raw, gamma: float) -> Photo:
    """As a phone would keep it: toned, perhaps with its highlights held short of white, and compressed."""
    light = frame * np.float32(rng.uniform(0.95, 1.35) / 255)
    white = 255 if rng.random() < 0.7 else rng.uniform(235, 252)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 96))]
    packed = cv2.imencode(".jpg", quantised(white * light.clip(max=1) ** gamma), quality)[1]
    return Photo(np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE)))
