"""Hands and pens that lie over a document."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats, Grey
from deglare_training.sim.fields import Shape, log_uniform, pick, smooth_noise, softened

Stroke = tuple[tuple[float, float], tuple[float, float], float]
"""Two ends and a width. The unit is a finger's width; x runs from the fingertip towards the arm."""


def _strokes(rng: Generator) -> list[Stroke]:
    kind = rng.choice(("finger", "thumb", "hand", "fingers", "pen"), p=(0.2, 0.25, 0.3, 0.18, 0.07))
    if kind == "pen":
        return [((0.3, 0), (60, 0), 0.45)]
    if kind == "finger":
        return [((0.5, 0), (2, 0), 1), ((2, 0), (60, rng.normal(0, 5)), rng.uniform(1, 1.15))]
    if kind == "thumb":
        joint, side = (rng.uniform(1.5, 3), rng.normal(0, 0.3)), rng.normal(0, 1.5)
        palm = (joint[0] + rng.uniform(2, 3.5), side)
        ball: Stroke = (palm, (palm[0] + 1, 1.5 * side), rng.uniform(2.5, 5))
        return [((0.5, 0), joint, 1), (joint, palm, 1.3), ball, (palm, (60, 12 * side), 2.8)]
    strokes: list[Stroke] = []
    length, spread = rng.uniform(3.5, 5.5) if kind == "hand" else 12, rng.uniform(0.9, 1.7)
    for place in (0, 1, -1, 2)[: rng.integers(2, 5) if kind == "fingers" else 4]:
        curled = place and kind == "hand" and rng.random() < 0.35
        tip = (length - 1 if curled else 0.5 + abs(place) * rng.uniform(0.1, 0.9), place * spread)
        strokes.append((tip, (length, place * 1.05), rng.uniform(0.85, 1.05)))
    strokes.append(((length + 1.6, 0.5), (length + 3.5, 0.4), 4.4))
    strokes.append(((length + 3.5, -1), (length + rng.uniform(-0.5, 2), -rng.uniform(2, 4.5)), 1.15))
    return [*strokes, ((length + 4, 0.4), (70, rng.normal(0, 12)), 3.3)]


def random_cover(rng: Generator, shape: Shape, corners: np.ndarray) -> tuple[Grey, Floats]:
    """A mask of something that reaches in over an edge of these corners, and its shading, about 1."""
    side = int(rng.integers(4))
    start, along = corners[side], corners[(side + 1) % 4] - corners[side]
    turn = math.atan2(-along[0], along[1]) + rng.normal(0, 0.35)
    axes = np.array([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]])
    axes[1] *= pick(rng, (-1, 1))
    strokes = _strokes(rng)
    unit = max(shape) * log_uniform(rng, 0.035, 0.28 if len(strokes) == 2 else 0.14)
    reach = math.dist(start, corners[side - 1]) * pick(
        rng, (rng.uniform(0, 0.14), log_uniform(rng, 0.06, 0.7))
    )
    tip = start + along * rng.uniform(0.05, 0.95) - reach * axes[0]

    mask, shade = np.zeros(shape, np.uint8), np.ones(shape, np.float32)
    for *ends, width in strokes:
        first, last = np.rint(tip + unit * np.array(ends) @ axes).astype(int).tolist()
        cv2.line(mask, first, last, (255,), max(round(unit * width), 1), cv2.LINE_AA)
    if rng.random() < 0.5:  # a nail, and the creases of the joints
        nail = (tuple(tip + 0.55 * unit * axes[0]), (0.8 * unit, 0.6 * unit), math.degrees(turn))
        cv2.ellipse(shade, nail, (rng.uniform(0.7, 1.35),), -1)
        for at in rng.uniform(1.3, 3.5, 4):
            first, last = np.rint(tip + unit * np.array([[at, -0.3], [at, 0.3]]) @ axes).astype(int).tolist()
            cv2.line(shade, first, last, (rng.uniform(0.75, 1),))
    if rng.random() < 0.8:
        dome = softened(np.divide(mask, 255, dtype=np.float32), unit * rng.uniform(0.1, 0.35))
        slopes = [cv2.Sobel(dome, cv2.CV_32F, dx, 1 - dx, scale=rng.normal(0, 0.012 * unit)) for dx in (0, 1)]
        shade *= (1 - (1 - dome) * rng.uniform(0, 1.3) + slopes[0] + slopes[1]).clip(0.15)
        for scale in (1.5, unit):
            shade *= 1 + smooth_noise(rng, shape, scale) * rng.uniform(0, 0.06)
    return mask, shade
