"""Mixing a sequence's frames: in each block, those with the least glare and noise count the most.

The result is a weighted sum of what the camera saw, so it can hold no mark that no frame has.
"""

from functools import reduce

import cv2
import numpy as np

from deglare.imaging.exposures import BLOCK, Exposure, Exposures
from deglare.imaging.mix import Blend, Evidence, Mix
from deglare.imaging.resample import enlarge
from deglare.imaging.shade import (
    FLAT_PAGE_GLARE,
    LIKELY_GLARE,
    NEIGHBOURS,
    in_deep_shadow,
    lit_beside_shadows,
    own_light,
    possible_glare,
)
from deglare.imaging.shading import Shading
from deglare.parallel import in_parallel

_NOISE_SIGMAS = 0.7
"""Frames that differ by less than so many times a block's noise agree."""
_GLARE_COST = 0.6
"""Glare leaves a bias, which does not average out as noise does."""
_CLIPPED_GLARE = 100.0
"""The least glare, in grey levels, to assume in a block with a clipped pixel, where it cannot be measured."""
_CLEAR = 5.0
"""A frame with fewer grey levels of glare than this is clear."""
_FEWEST_TO_CONTEST = 3
_ROOM_GLARE = 1.5
"""Above this many grey levels, the room's reflection costs more than the noise of subtracting it."""
_STRIP = 64
"""Rows of blocks that one thread takes at a time."""
_MARGIN = NEIGHBOURS[0] // 2 + 4
_ROWS = 16
"""Rows of blocks whose pixels, from every frame, stay in the processor's cache."""
_DEEP_SHADE = 2
_TINY = 0.05


def blend(exposures: Exposures, shading: Shading, polarized: bool, like: Exposure | None = None) -> Blend:
    """The page in the light and exposure of the frame `like`; by default, well exposed under every bank."""
    reference = exposures.lit[0]
    shape = reference.mean.shape
    shares = {exposure: enlarge(share, shape) for exposure, share in shading.lit.items()}
    room = enlarge(shading.room, shape)
    scale = like.sensitivity if like else shading.scale
    mosaic, evidence = np.empty(reference.levels.shape, np.uint8), np.empty((3, *shape), np.float32)
    result = Blend(mosaic, np.zeros(mosaic.shape, np.uint8), Evidence(*evidence))

    def do_strip(top: int) -> None:
        start = max(top - _MARGIN, 0)
        rows = slice(start, top + _STRIP + _MARGIN)
        strip = _Strip(exposures, rows, shading, {e: s[rows] for e, s in shares.items()}, polarized)
        mix = strip.weigh(room[rows], like, scale)
        for whole, part in zip(result.evidence, strip.evidence(mix), strict=True):
            np.multiply(part[top - start :][:_STRIP], scale, out=whole[top : top + _STRIP])
        for row in range(top, min(top + _STRIP, shape[0]), _ROWS):
            mix.write(slice(row, row + _ROWS), slice(row - start, row - start + _ROWS), result)

    in_parallel(do_strip, range(0, shape[0], _STRIP))
    return result


class _Strip:
    """Some rows of blocks. Each frame is divided by its share of the light, so all show the same page."""

    def __init__(
        self,
        exposures: Exposures,
        rows: slice,
        shading: Shading,
        shares: dict[Exposure, np.ndarray],
        polarized: bool,
    ) -> None:
        strengths = shading.strengths
        self._rows, self._strengths, self._shares, self._level = rows, strengths, shares, shading.level
        self._dark = dark = exposures.dark if any(strengths.values()) else None
        self._seen = {
            e: (e.mean[rows] - strengths[e] * dark.mean[rows] if dark else e.mean[rows]) / share
            for e, share in shares.items()
        }
        self._noise = {e: e.variance(e.mean[rows]) for e in shares}
        self._sources = sources = exposures.sources
        glares: list[np.ndarray | float] = [0.0] * len(sources)
        if polarized and len(sources) > 1:
            means = [cv2.GaussianBlur(e.mean[rows], (3, 3), 0) for e in sources]
            glares[:] = possible_glare(
                means, [cv2.GaussianBlur(e.polarized[rows], (3, 3), 0) for e in sources]
            )
        boldness = 1 + (FLAT_PAGE_GLARE - 1) * shading.flatness
        paper = max(shading.level, _TINY)
        lows, highs, doubts = [], [], []
        for e, glare in zip(sources, glares, strict=True):
            slack = np.sqrt(np.abs(self._noise[e])) * (_NOISE_SIGMAS / BLOCK) / shares[e]
            doubts.append((self._seen[e] - slack, glare / shares[e]))
            clipped = e.clipped[rows] * np.float32(1e3)
            lows.append(np.maximum(doubts[-1][0] - doubts[-1][1] * boldness - clipped, _TINY))
            # A clipped block had more light than it shows, so all of what it shows may be the page's own.
            least = (e.clipped[rows] * e.mean[rows] / shares[e]).clip(_TINY, paper) if dark else _TINY
            highs.append(np.maximum(self._seen[e] + slack, least))
        if (lit := lit_beside_shadows(lows, highs, paper)) is not None:
            likely = (np.minimum(seen - LIKELY_GLARE * glare, lit) for seen, glare in doubts)
            lows = list(map(np.maximum, lows, likely))
        total = reduce(np.add, (shares[e] for e in sources))
        # An error in the room's strength counts many times over in one bank's frame, but not in their sum.
        doubtful = np.minimum(dark.mean[rows] / reduce(np.minimum, highs), 1) if dark else 0.0
        pages, self._page = own_light(lows, highs, [shares[e] / total for e in sources], doubtful, lit)
        self._pages = dict.fromkeys(shares, self._page) | dict(zip(sources, pages, strict=True))

    def evidence(self, mix: Mix) -> Evidence:
        room = mix.subtracted * self._dark.mean[self._rows] if self._dark else mix.subtracted
        return Evidence(self._page, reduce(np.minimum, self._seen.values()), room)

    def weigh(self, room_share: np.ndarray, like: Exposure | None, scale: float) -> Mix:
        rows, dark, strengths = self._rows, self._dark, self._strengths
        lights = {e: self._pages[e] * share for e, share in self._shares.items()}
        wanted = lights[like] if like else self._page
        subtracted = np.zeros_like(wanted)
        if dark:
            # The room's light is welcome where it is diffuse. Where the film mirrors it, it is subtracted.
            page = self._page
            if len(lights) == 1:  # With one bank, nothing else tells its shadow from a dark page.
                page = np.maximum(page, self._level - _DEEP_SHADE * cv2.medianBlur(page, 5))
            diffuse = np.minimum(dark.mean[rows], room_share * page)
            reflection = np.square(cv2.GaussianBlur(dark.mean[rows] - diffuse, (3, 3), 0))
            subtracted = reflection / (reflection + (_ROOM_GLARE / max(strengths.values())) ** 2)
            kept = diffuse * (1 - subtracted)
            wanted = (
                wanted + (strengths[like] if like else np.mean(list(strengths.values())).item()) * diffuse
            )
            lights = {e: light + strengths[e] * kept for e, light in lights.items()}

        wanted = wanted * scale
        gains, weights, clear = {}, {}, np.zeros(wanted.shape, np.uint8)
        for e, light in lights.items():
            gain = wanted / light
            excess = (self._seen[e] - self._pages[e]) * self._shares[e]
            # The sum of other frames is darker than they are only if too much of the room was subtracted.
            excess = np.abs(excess) if dark and e not in self._sources else np.maximum(excess, 0)
            glare = np.square(excess + e.clipped[rows] * np.float32(_CLIPPED_GLARE))
            noise = np.abs(self._noise[e])
            clear += glare < _CLEAR**2
            gains[e] = gain * (1 / e.sensitivity)
            weights[e] = noise / np.square(gain * (noise + _GLARE_COST * glare))
        # Where one frame is merely the least bad, others may be better in parts of the block.
        contested = clear < 2 if len(lights) > _FEWEST_TO_CONTEST else np.zeros(clear.shape, bool)
        lit = {e: np.ones(wanted.shape, bool) for e in lights}
        if len(lights) > 1:
            lit |= {e: ~in_deep_shadow(self._seen[e], self._page) for e in self._sources}
        return Mix(gains, weights, lit, contested, dark, strengths, subtracted, rows.start)
