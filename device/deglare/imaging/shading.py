"""How each frame's light falls on the page, found from the frames themselves.

Without glare, the ratio of two frames is the ratio of their lights, whatever is printed there. That ratio is
smooth, and glare only adds to it, so a polynomial that ignores what lies above it finds it.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from deglare.calibration import Calibration
from deglare.frames import Floats
from deglare.imaging.exposures import Exposure, Exposures
from deglare.imaging.resample import enlarge, shrink
from deglare.imaging.surfaces import fit_surface, polynomial_terms

_GRID_POINTS = 5000
_DEGREE = 5
_TOLERANCES = (0.4, 0.2, 0.1, 0.06, 0.04, 0.03, 0.02, 0.02)
"""How far, as a share, a frame may lie above the others and count as free of glare, in each round."""
_POLARIZED = 0.1
"""A cell whose darkest pixel is this share below its mean probably has glare."""
_FLOOR = 0.05  # keeps logarithms finite


@dataclass(frozen=True)
class Shading:
    """Coarse maps that cover the frame, as shares of the light of every bank together."""

    lit: list[Floats]
    room: Floats
    level: float
    """How bright the page's lightest parts are under every bank and the room."""


def fit_shading(exposures: Exposures, calibration: Calibration | None, polarized: bool) -> Shading:
    grid = _Grid(exposures, polarized)
    measured = {e: grid.measure(e) for e in exposures.lit}
    sources = [e for e in exposures.lit if exposures.banks_of(e) is None]
    logs, trust = (np.stack(maps) for maps in zip(*(measured[e] for e in sources), strict=True))
    known = np.stack([_calibrated(e, calibration, logs.shape[1:]) for e in sources])
    shades, page = _separate(logs - known, trust)

    light = dict(zip(sources, np.exp(shades + known), strict=True))
    for exposure in exposures.lit:
        if banks := exposures.banks_of(exposure):
            together = sum(light[bank] for bank in banks)
            values, weights = measured[exposure]
            offset = fit_surface(values - page - np.log(together), weights, 0, _TOLERANCES, outliers=1)
            # Banks that share a supply may dim together. If they seem brighter, that is glare.
            light[exposure] = together * np.exp(np.minimum(offset, 0) if exposures.timed else offset)

    reference = exposures.lit[0]
    has_every_bank = all((e.lights or set()) <= (reference.lights or set()) for e in exposures.lit)
    total = light[reference] if has_every_bank else sum(light[e] for e in sources)
    page = page + np.log(total)
    room = np.zeros(page.shape, np.float32)
    if exposures.dark:
        weights = trust.max(axis=0) * grid.unclipped(exposures.dark)
        share = np.log(np.maximum(grid.room, _FLOOR)) - page
        room = np.exp(np.minimum(fit_surface(share, weights, 3, _TOLERANCES, outliers=1), 5))
    seen = trust.max(axis=0) > 0
    level = float(np.percentile((np.exp(page) * (1 + room))[seen], 99)) if seen.any() else 0.0
    return Shading([(light[e] / total).astype(np.float32) for e in exposures.lit], room, level)


class _Grid:
    """Small blocks of each frame, small enough to fall between a creased pocket's glints."""

    def __init__(self, exposures: Exposures, polarized: bool) -> None:
        cells = exposures.lit[0].mean
        spacing = max((cells.size / _GRID_POINTS) ** 0.5, 2)
        self._size = (max(round(cells.shape[1] / spacing), 2), max(round(cells.shape[0] / spacing), 2))
        self._polarized = polarized
        dark = exposures.dark
        self.room = self._sample(dark.mean) if dark else np.zeros(self._size[::-1], np.float32)

    def unclipped(self, exposure: Exposure) -> np.ndarray:
        return self._sample(exposure.clipped) == 0

    def measure(self, exposure: Exposure) -> tuple[np.ndarray, np.ndarray]:
        """The logarithm of the LEDs' light in each block, and how far it can be trusted."""
        mean = self._sample(exposure.mean)
        light = np.maximum(mean - self.room, _FLOOR)
        signal = light * exposure.sensitivity
        trust = self.unclipped(exposure) * signal**2 / (signal**2 + 20**2)
        if self._polarized:
            polarized = (mean - self._sample(exposure.darkest) / exposure.sensitivity) / (mean + _FLOOR)
            trust = trust / (1 + (polarized / _POLARIZED) ** 4)
        return np.log(light), trust

    def _sample(self, cells: np.ndarray) -> np.ndarray:
        return cv2.resize(shrink(cells, 4), self._size, interpolation=cv2.INTER_NEAREST_EXACT)


def _calibrated(exposure: Exposure, calibration: Calibration | None, shape: tuple[int, ...]) -> np.ndarray:
    """What a blank sheet showed, which may be less smooth than a polynomial; the fit corrects the rest."""
    banks = [calibration.banks.get(bank) for bank in exposure.lights or ()] if calibration else []
    maps = [enlarge(np.array(bank.shading), shape) for bank in banks if bank]
    if not maps or len(maps) < len(banks):
        return np.zeros(shape, np.float32)
    return np.log(np.maximum(sum(maps), _FLOOR))


def _separate(logs: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split (frames, height, width) into a polynomial for each frame, and the page that they share."""
    count, shape = len(logs), logs.shape[1:]
    terms, degrees = polynomial_terms(shape, _DEGREE)
    values = logs.reshape(count, -1).astype(np.float64)
    prior = trust.reshape(count, -1) / max(float(trust.sum()), 1e-9)
    stiffness = np.diag(np.tile(1e-8 * degrees**4 + 1e-10, count))
    shades, weights = np.zeros_like(values), prior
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
        pages = values - shades
        excess = np.maximum(pages - np.where(prior > 0, pages, np.inf).min(axis=0), 0)
        weights = prior / (1 + (excess / tolerance) ** 2) ** 2
    page = ((weights + 1e-30) * pages).sum(axis=0) / (weights + 1e-30).sum(axis=0)
    return np.clip(shades, -8, 8).reshape(logs.shape), page.reshape(shape)
