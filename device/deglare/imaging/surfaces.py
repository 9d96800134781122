"""Smooth surfaces over a frame: polynomials, and holes filled from their rims."""

import cv2
import numpy as np
from numpy.polynomial.legendre import legvander

from deglare.frames import Floats


def polynomial_terms(shape: tuple[int, ...], degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Each term's values on a grid, (points, terms), and each term's degree. The first is the constant."""
    down, across = (legvander((np.arange(side) + 0.5) * 2 / side - 1, degree) for side in shape)
    powers = [(i, total - i) for total in range(degree + 1) for i in range(total + 1)]
    terms = np.stack([np.outer(down[:, i], across[:, j]).ravel() for i, j in powers], axis=1)
    return terms, np.sum(powers, axis=1)


def fit_surface(
    values: np.ndarray, weights: np.ndarray, degree: int, tolerances: tuple[float, ...], outliers: int
) -> Floats:
    """A polynomial through `values` that ignores what lies above it (`outliers` 1) or below it (-1).

    It is fitted again for each of the narrowing `tolerances`, and flattens out where there are no weights.
    """
    terms, degrees = polynomial_terms(values.shape, degree)
    target, prior = values.ravel(), weights.ravel() / max(float(weights.sum()), 1e-9)
    stiffness = np.diag(1e-5 * degrees**2 + 1e-12)
    surface = np.zeros_like(target)
    for tolerance in (np.inf, *tolerances):
        stray = np.maximum(outliers * (target - surface), 0) / tolerance
        weighted = terms.T * (prior / (1 + stray**2) ** 2)
        surface = terms @ np.linalg.solve(weighted @ terms + stiffness, weighted @ target)
    return surface.reshape(values.shape).astype(np.float32)


def fill_holes(values: Floats, known: np.ndarray) -> Floats:
    """Keep the known values, and continue them smoothly into the rest. `known` is from 0 to 1."""
    weights = np.asarray(known, np.float32)
    if min(values.shape) <= 2:
        wider = np.full_like(values, (values * weights).sum() / max(weights.sum(), 1e-9))
    else:
        support = cv2.pyrDown(weights)
        coarse = fill_holes(cv2.pyrDown(values * weights) / (support + 1e-9), np.minimum(4 * support, 1))
        wider = np.asarray(cv2.pyrUp(coarse, dstsize=values.shape[::-1]))
    return np.asarray(wider + weights * (values - wider), np.float32)
