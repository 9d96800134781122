"""Uneven light, shadows and glare, as coarse maps."""

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats, Grey
from deglare_training.sim import relief
from deglare_training.sim.fields import Shape, blurred, log_uniform, pick, smooth_noise, softened


def cast_shadow(rng: Generator, mask: Grey, height: float, lamps: int) -> Floats:
    """The share of the light that is left round something that stands `height` pixels above the ground."""
    shadow, bearing, depth = np.zeros(mask.shape, np.float32), rng.uniform(0, 7), rng.uniform(0.15, 0.75)
    soft = softened(np.divide(mask, 255, dtype=np.float32), height * log_uniform(rng, 0.1, 1))
    for angle in bearing + np.arange(lamps) * 2 * np.pi / lamps:
        move = np.array([[1, 0, height * np.cos(angle)], [0, 1, height * np.sin(angle)]])
        shadow += cv2.warpAffine(soft, move, mask.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return 1 - shadow * (depth / lamps**0.8)


def random_light(rng: Generator, shape: Shape) -> Floats:
    """A slow fall of the light, and sometimes the shadow of a phone or an arm."""
    light = np.exp(smooth_noise(rng, shape, max(shape) * rng.uniform(0.5, 1.2)) * rng.uniform(0, 0.45) ** 2)
    if rng.random() < 0.3:
        mask, size = np.zeros(shape, np.uint8), np.array(shape[::-1])
        for _ in range(rng.integers(1, 3)):
            centre = rng.random(2)
            centre[rng.integers(2)] = pick(rng, (0, 1)) + rng.normal(0, 0.1)
            box = (tuple(centre * size), tuple(size * rng.uniform(0.25, 1.2, 2)), rng.normal(0, 25))
            if rng.random() < 0.65:
                cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), (255,))
            else:
                cv2.ellipse(mask, box, (255,), -1)
        light *= 1 - softened(
            np.divide(mask, 255, dtype=np.float32), log_uniform(rng, 0.3, 20)
        ) * rng.uniform(0.15, 0.7)
    elif rng.random() < 0.1:
        light *= 1 - _blob(rng, shape, rng.random(2) * shape[::-1], rng.uniform(20, 60), 1) * rng.uniform(
            0.2, 0.5
        )
    return light


def creases(rng: Generator, shape: Shape, corners: np.ndarray) -> Floats:
    """The shading of a folded or crumpled sheet."""
    bent = relief.folds(rng, shape, corners, 1) if rng.random() < 0.5 else relief.crumples(rng, shape, 1)
    return (1 + bent.slope_x * rng.normal(0, 0.25) + bent.slope_y * rng.normal(0, 0.25)).clip(0.4)


def _blob(rng: Generator, shape: Shape, centre: np.ndarray, radius: float, squareness: float) -> Floats:
    y, x = (
        np.arange(side, dtype=np.float32) - np.float32(at)
        for side, at in zip(shape, centre[::-1], strict=True)
    )
    turn, stretch = rng.uniform(0, np.pi), pick(rng, (1, log_uniform(rng, 1, 2), log_uniform(rng, 1, 6)))
    c, s = float(np.cos(turn) / radius), float(np.sin(turn) / radius)
    along, across = np.square((x * c + y[:, None] * s) / stretch), np.square(y[:, None] * c - x * s)
    distance = np.maximum(along, across) if squareness > 2 else along + across
    return np.exp(-np.minimum((0.5 * distance) ** squareness, 30))


def random_glare(rng: Generator, shape: Shape, corners: np.ndarray) -> Floats:
    """Grey levels to add: a flash, a window, a lamp's ribbons in wavy film, glints, or a broad sheen."""
    glare = np.zeros(shape, np.float32)
    for _ in range(pick(rng, (1, 1, 1, 2, 3))):
        kind = rng.choice(("spot", "ribbons", "glints", "sheen"), p=(0.56, 0.2, 0.12, 0.12))
        strength = pick(rng, (log_uniform(rng, 30, 250), log_uniform(rng, 150, 900)))
        u, v = rng.beta(1.6, 1.6, 2)
        centre = np.array([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v]) @ corners
        if kind == "spot":
            radius = log_uniform(rng, 2.5, 36)
            part = _blob(rng, shape, centre, radius, pick(rng, (0.6, 1, 1, 1, 1.8, 3)))
            part += _blob(rng, shape, centre, 3 * radius, 1) * pick(rng, (0, 0.03, 0.1))
        elif kind == "ribbons":
            scale, width = log_uniform(rng, 20, 100), log_uniform(rng, 0.04, 0.4)
            miss = np.square(smooth_noise(rng, shape, scale) / width - rng.normal(0, 0.7 / width))
            miss += np.square((smooth_noise(rng, shape, scale) - 1) / rng.uniform(0.2, 1))
            part = np.exp(-np.minimum(miss, 30))
        elif kind == "glints":
            lines = np.zeros(shape, np.uint8)
            for start in rng.random((round(log_uniform(rng, 5, 400)), 2)) * shape[::-1]:
                path = start + np.cumsum(rng.normal(0, log_uniform(rng, 0.5, 4), (3, 2)), axis=0)
                cv2.polylines(lines, [path.astype(np.int32)], False, (rng.uniform(30, 255),))
            part = blurred(lines / np.float32(255), 0.5) * 0.5
        else:
            part = _blob(rng, shape, centre, rng.uniform(30, 110), 1) * (min(strength, 260) / strength)
        if rng.random() < 0.35:
            part = part * np.exp(smooth_noise(rng, shape, log_uniform(rng, 1, 15)) * rng.uniform(0.05, 0.4))
        glare += part * strength
    return glare
