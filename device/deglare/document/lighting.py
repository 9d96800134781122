"""Evening out the light on a page, while its pictures, tints and stamps keep their tones."""

from dataclasses import dataclass

import cv2
import numpy as np

from deglare.document.layout import Layout, resized
from deglare.document.tones import doubted_in_shade, shows_paper
from deglare.frames import Floats, Grey
from deglare.imaging.resample import enlarge
from deglare.imaging.surfaces import fill_holes, fit_surface

PAPER = 245
"""Paper's level in the OCR image. It stays below white, so that the faintest ink is not clipped away."""

_GRID_SIDE = 480
"""The light is mapped at about this many points along the page."""
_STROKE = 9
"""In those points: anything narrower and darker than its surroundings is print."""
_HALO = 41
"""Glare reaches about half as many points further than the network marks it."""
_BRIGHTER, _FAINTEST_VEIL = 1.1, 0.08
"""Against the paper's usual level."""
_VEIL_SHARE = 0.8
"""Of what looks like glare on a dark ground. The rest stays, in case it is a broad, light letter."""
_LEAST_PAPER = 0.1
"""A page with a smaller share of bare paper is all picture, or light print on a dark ground."""
_DIMMEST = 8
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Light:
    """Coarse maps that span the page."""

    paper: Floats
    """How bright blank paper would be without glare."""
    veil: Floats | None
    """What glare adds to paper and ink alike."""
    usual: float
    """The paper's median level."""
    bare_paper: bool = True

    @property
    def unit(self) -> float:
        """What the page models measure light against."""
        return max(self.usual, _DIMMEST)


def measure_light(page: Grey, layout: Layout, shade: Floats | None = None) -> Light:
    """`layout` spans the page. `shade` is a map like its own, of how much the banks' frames differ."""
    step = max(round(max(page.shape) / (2 * _GRID_SIDE)), 1)
    width, height = (max(side // (2 * step), 1) for side in page.shape[::-1])
    fine = resized(page, 2 * width, 2 * height)
    # Closings take out the print and leave the edges of shadows where they are; the opening takes out glints.
    ground: np.ndarray = resized(
        cv2.morphologyEx(fine, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8)), width, height
    )
    ground = cv2.morphologyEx(ground, cv2.MORPH_OPEN, _SQUARE)
    ground = cv2.morphologyEx(ground, cv2.MORPH_CLOSE, np.ones((_STROKE, _STROKE), np.uint8))
    logs = np.log(ground + np.float32(0.5))

    tone, glare, printed = (enlarge(a, logs.shape) for a in (layout.tone, layout.glare, layout.print))
    on_page = enlarge(layout.document - layout.cover, logs.shape) > 0.5
    bare = on_page & (tone < 0.5)
    if bare.mean() < _LEAST_PAPER * on_page.mean() or not bare.any() or _is_light_on_dark(fine):
        return _without_paper(fine, glare)

    trend = _trend(logs, bare & (glare < 0.5) if (glare[bare] < 0.5).mean() > 0.3 else bare)
    relative = logs - trend
    if shade is not None:
        tone = enlarge(doubted_in_shade(layout.tone, shade), logs.shape)
    paper = shows_paper(relative, tone, printed, on_page)
    level = np.exp(trend + fill_holes(relative * paper, paper))
    usual = float(np.median(level[::4, ::4]))
    # Text can only gain if brightness that is not glare is taken for it, so there the network is not asked.
    text = cv2.blur(printed * paper, (_STROKE, _STROKE))
    veil = np.maximum(level - _BRIGHTER * usual, 0) * np.minimum(2 * text, 1)
    if (glare[paper] > 0.5).any():
        clear = paper & (cv2.dilate(glare, np.ones((_HALO, _HALO), np.uint8)) < 0.3)
        if clear.mean() > _LEAST_PAPER:
            veil = np.maximum(veil, level - np.exp(trend + fill_holes(relative * clear, clear)))
    if veil.max() < _FAINTEST_VEIL * usual:
        return Light(level, None, usual)
    veil = np.rint(np.minimum(veil, level / 2))
    return Light(level - veil, veil, usual)


def flatten(page: Grey, light: Light) -> Grey:
    """Glare is taken away and shade is divided out, since the one adds to the light and the other dims it."""
    size = page.shape[::-1]
    if light.veil is not None:
        page = np.asarray(cv2.subtract(page, cv2.resize(cv2.convertScaleAbs(light.veil), size)))
    top = max(float(light.paper.max()), 4)
    levels = cv2.resize(cv2.convertScaleAbs(np.maximum(light.paper, 4), alpha=255 / top), size)
    return np.asarray(cv2.divide(page, levels, levels, PAPER * 255 / top))


def _without_paper(page: Grey, glare: Floats) -> Light:
    """A picture, or light print on a dark ground: its lightest parts say how bright white is."""
    ground = cv2.morphologyEx(
        resized(page, *glare.shape[::-1]), cv2.MORPH_OPEN, np.ones((_STROKE, _STROKE), np.uint8)
    )
    near = cv2.blur(
        cv2.dilate((glare > 0.3).astype(np.float32), np.ones((_HALO, _HALO), np.uint8)), (_HALO, _HALO)
    )
    veil = None
    if near.any():
        veil = np.maximum(ground - np.median(ground), 0).astype(np.float32) * near * np.float32(_VEIL_SHARE)
    white = float(np.percentile(page if veil is None else page - enlarge(veil, page.shape), 99.7))
    return Light(np.full((1, 1), white, np.float32), veil, white, bare_paper=False)


def _is_light_on_dark(page: Grey) -> bool:
    """Whether the page's strokes stand above their ground, and far above."""
    samples = np.ascontiguousarray(page[::7, ::7])
    strokes = (samples.astype(np.float32) - cv2.medianBlur(samples, 9))[3:-3, 3:-3]
    if not strokes.size:
        return False
    below, above = np.percentile(strokes, (1, 99))
    return bool(above > -2 * below and above > 0.7 * np.median(samples))


def _trend(logs: Floats, bare: np.ndarray) -> Floats:
    """The broad fall of the light: a surface along the lightest parts of the paper."""
    size = (min(logs.shape[1], 32), min(logs.shape[0], 32))
    values = cv2.resize(logs, size, interpolation=cv2.INTER_NEAREST_EXACT)
    weights = cv2.resize(bare.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    if not weights.any():
        return np.full_like(logs, np.median(logs[bare]))
    surface = fit_surface(values, weights, 2, (0.3, 0.15, 0.1), outliers=-1)
    return enlarge(np.clip(surface, *np.percentile(surface[weights > 0], (0, 100))), logs.shape)
