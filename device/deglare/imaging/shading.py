"""How each frame's light would fall on a flat page, found from the frames themselves.

Without glare or shade, the ratio of two frames is the ratio of their lights, whatever is printed there. That
ratio is smooth, so a polynomial that ignores what strays from it finds it.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from deglare.calibration import Calibration
from deglare.frames import Floats
from deglare.imaging.exposures import Exposure, Exposures
from deglare.imaging.flicker import room_strengths
from deglare.imaging.resample import enlarge
from deglare.imaging.shade import FLAT_PAGE_GLARE, most_even, possible_glare
from deglare.imaging.surfaces import fit_surface, polynomial_terms

_GRID_POINTS = 2500
_DEGREE = 4
_STIFFNESS = 1e-6
_TOLERANCES = (0.3, 0.1, 0.05, 0.03, 0.02, 0.02)
"""How far, as a share, a frame may stray from the others and still count, in each round."""
_ROOM_TOLERANCES = (0.4, 0.2, 0.15, 0.15)
_FLOOR = 0.05  # keeps logarithms finite
_DIM = 20
"""The grey level below which noise makes a block's light doubtful."""
_DOUBTFUL_GLARE = 0.05
"""A block counts half if this share of its light may be glare."""
_SHADE = 0.88
_SHADED_AREA = 0.02
_LEAST_REFLECTION = 2.0
"""In grey levels. Subtracting a fainter reflection of the room adds more noise than it removes glare."""
_REFLECTION_AREA = 2e-4
_BRIGHTEST = 235


@dataclass(frozen=True)
class Shading:
    """Coarse maps that cover the frame, as shares of the reference frame's own light."""

    lit: dict[Exposure, Floats]
    room: Floats
    """Of the dark frame. It is 0 where `strengths` are, since each frame's map then includes the room."""
    strengths: dict[Exposure, float]
    """How much of the dark frame each frame holds. All are 0 unless the film mirrors the room."""
    level: float
    """How bright the page's lightest parts are in the reference frame."""
    flatness: float
    """1 if no part of the page is in shade, and 0 if some is."""

    @property
    def scale(self) -> float:
        """What keeps the mosaic's paper from clipping, even if the reference frame overexposed it."""
        return min(1, _BRIGHTEST / max(self.level, 1))


def fit_shading(exposures: Exposures, calibration: Calibration | None, polarized: bool) -> Shading:
    shading = _fit(exposures, dict.fromkeys(exposures.lit, 0.0), calibration, polarized)
    if (dark := exposures.dark) is None:
        return shading
    if dark.mean.max() * dark.sensitivity > _LEAST_REFLECTION:
        shape = dark.mean.shape
        pages = [each.mean / enlarge(shading.lit[each], shape) for each in exposures.sources]
        page = most_even(pages, pages)
        share = enlarge(shading.room, shape)
        reflection = cv2.medianBlur(np.maximum(dark.mean - share * page, 0), 3)
        if np.mean(reflection * dark.sensitivity > _LEAST_REFLECTION) > _REFLECTION_AREA:
            strengths = dict(zip(exposures.lit, room_strengths(exposures, reflection, share), strict=True))
            return _fit(exposures, strengths, calibration, polarized)
    return Shading(
        shading.lit, np.zeros_like(shading.room), shading.strengths, shading.level, shading.flatness
    )


def _fit(
    exposures: Exposures, strengths: dict[Exposure, float], calibration: Calibration | None, polarized: bool
) -> Shading:
    reference, sources, dark = exposures.lit[0], exposures.sources, exposures.dark
    rows, columns = reference.mean.shape
    spacing = max((rows * columns / _GRID_POINTS) ** 0.5, 1)
    size = (max(round(columns / spacing), 2), max(round(rows / spacing), 2))

    def sample(blocks: np.ndarray) -> np.ndarray:
        """Single blocks, which are small enough to fall between a creased pocket's glints."""
        return cv2.resize(blocks, size, interpolation=cv2.INTER_NEAREST_EXACT)

    room = sample(dark.mean) if dark else np.zeros(size[::-1], np.float32)
    light = {e: np.maximum(sample(e.mean) - strengths[e] * room, _FLOOR) for e in exposures.lit}
    seen = {
        e: (1 - sample(e.clipped)) / (1 + (_DIM / (light[e] * e.sensitivity)) ** 2) for e in exposures.lit
    }
    lights = np.stack([light[e] for e in sources])
    glare = np.zeros_like(lights)
    if polarized:
        glare += possible_glare([sample(e.mean) for e in sources], [sample(e.polarized) for e in sources])
    trust = np.stack([seen[e] for e in sources]) / (1 + (glare / lights / _DOUBTFUL_GLARE) ** 2)
    known = np.stack([_calibrated(e, calibration, room.shape) for e in sources])
    least = np.log(np.maximum(lights - glare, _FLOOR)) - known
    shades, page = _separate(least, np.log(lights) - known, trust)

    flatness = _flatness(
        lights / np.exp(shades + known),
        FLAT_PAGE_GLARE * glare / np.exp(shades + known),
        [seen[e] for e in sources],
    )

    shares = dict(zip(sources, np.exp(shades + known), strict=True))
    for exposure in exposures.lit:
        if banks := exposures.banks_of(exposure):
            # Glare adds up as light does, so this ratio has none. Banks that share a supply may dim together.
            ratio = np.log(light[exposure] / sum(light[bank] for bank in banks))
            weights = np.minimum.reduce([seen[each] for each in (exposure, *banks)])
            dimming = np.exp(fit_surface(ratio, weights, 2, _TOLERANCES[:2], outliers=1))
            shares[exposure] = sum(shares[bank] for bank in banks) * dimming

    has_every_bank = all((e.lights or set()) <= (reference.lights or set()) for e in exposures.lit)
    total = shares[reference] if has_every_bank else sum(shares[e] for e in sources)
    page = page + np.log(total)
    if dark:
        # Bright blocks count most, since the dark frame of a platen is mostly rounding.
        weights = (np.exp(np.minimum(page, 6)) * trust.max(axis=0)) ** 2 * (1 - sample(dark.clipped))
        share = np.log(np.maximum(room, _FLOOR)) - page
        room = np.exp(np.minimum(fit_surface(share, weights, 3, _ROOM_TOLERANCES, outliers=1), 5))
    brightness = (np.exp(page) * (1 + strengths[reference] * room))[trust.max(axis=0) > 0]
    level = float(np.percentile(brightness, 99)) if brightness.size else 0.0
    return Shading(
        {e: (shares[e] / total).astype(np.float32) for e in shares}, room, strengths, level, flatness
    )


def _flatness(pages: np.ndarray, glare: np.ndarray, seen: list[np.ndarray]) -> float:
    """Shade is where one frame is darker than the others could be even without all their glare."""
    weights = np.max(seen, axis=0) ** 2
    clipped = 1e3 * (np.array(seen) == 0) * pages
    shaded = (pages + clipped).min(axis=0) < _SHADE * most_even(
        list(pages - glare - clipped), list(pages + clipped)
    )
    return float(np.clip(1 - (weights * shaded).sum() / (_SHADED_AREA * weights.sum() + 1e-9), 0, 1))


def _calibrated(exposure: Exposure, calibration: Calibration | None, shape: tuple[int, ...]) -> np.ndarray:
    """What a blank sheet showed, which may be less smooth than a polynomial; the fit corrects the rest."""
    banks = [calibration.banks.get(bank) for bank in exposure.lights or ()] if calibration else []
    maps = [enlarge(np.array(bank.shading), shape) for bank in banks if bank]
    if not maps or len(maps) < len(banks):
        return np.zeros(shape, np.float32)
    return np.log(np.maximum(sum(maps), _FLOOR))


def _separate(least: np.ndarray, logs: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split (frames, height, width) into a polynomial for each frame, and the page that they share.

    `least` is what is left of `logs` without all that may be glare.
    """
    count, shape = len(logs), logs.shape[1:]
    terms, degrees = polynomial_terms(shape, _DEGREE)
    values, least = (each.reshape(count, -1).astype(np.float64) for each in (logs, least))
    prior = trust.reshape(count, -1) / max(float(trust.sum()), 1e-9)
    stiffness = np.diag(np.tile(_STIFFNESS * degrees**4 + 1e-10, count))
    weights = prior
    for tolerance in _TOLERANCES:
        # Weighted least squares. The page's value at each point is a weighted mean, so it drops out.
        shares = weights / (weights.sum(axis=0) + 1e-30)
        shared = np.hstack([terms * column[:, None] for column in np.sqrt(weights * shares)])
        normal = stiffness - shared.T @ shared
        for index, row in enumerate(weights):
            block = slice(index * len(degrees), (index + 1) * len(degrees))
            normal[block, block] += (terms.T * row) @ terms
        right = (weights * (values - (shares * values).sum(axis=0))) @ terms
        shades = np.linalg.solve(normal, right.ravel()).reshape(count, -1) @ terms.T
        lows, highs = np.where(prior > 0, least - shades, -30), np.where(prior > 0, values - shades, 30)
        page = most_even(list(lows), list(highs))
        weights = prior / (1 + ((values - shades - page) / tolerance) ** 2) ** 2
    return np.clip(shades, -8, 8).reshape(logs.shape), page.reshape(shape)
