"""What documents lie on: platens, desks, cloths and clutter. Each gives grey levels."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats, Grey
from deglare_training.sim import pictures
from deglare_training.sim.fields import Shape, log_uniform, pick, resized, smooth_noise

_SIDE = 512
"""Textures are drawn this large, and then turned and scaled."""


def _wood(rng: Generator) -> Floats:
    grain = np.zeros((_SIDE, _SIDE), np.float32)
    for _ in range(3):
        knots = rng.standard_normal((round(log_uniform(rng, 15, 400)), int(rng.integers(2, 16))), np.float32)
        grain += resized(knots, (_SIDE, _SIDE), cv2.INTER_CUBIC) * rng.uniform(0.02, 0.16)
    if rng.random() < 0.4:
        rings = np.arange(_SIDE)[:, None] * rng.uniform(0.1, 0.9) + 6 * smooth_noise(rng, (_SIDE, _SIDE), 200)
        grain += (np.sin(rings) ** 3 * rng.uniform(0.03, 0.2)).astype(np.float32)
    if rng.random() < 0.4:
        for plank in range(0, _SIDE, int(rng.integers(50, 250))):
            grain[plank:] += rng.normal(0, 0.1)
            grain[plank : plank + 1] -= 0.6
    return np.exp(grain)


def _tiles(rng: Generator) -> Floats:
    """Checks, patches, stripes or plaid."""
    count = round(log_uniform(rng, 5, 90))
    rows, columns = np.indices((count, count))
    stripes = rng.normal(0, 1, 4)
    levels = pick(
        rng,
        (rng.normal(0, 1, (count, count)),) * 2
        + ((rows + columns) % 2 * 2.0, stripes[rows % 2], stripes[rows % 4] + stripes[columns % 4]),
    )
    tiles = resized(
        np.exp((levels - levels.mean()) * rng.uniform(0.08, 0.5)), (_SIDE, _SIDE), cv2.INTER_NEAREST
    )
    if rng.random() < 0.3:
        joints = np.arange(count) * _SIDE // count
        tiles[joints] = tiles[:, joints] = rng.uniform(0.3, 1.8)
    return tiles


def _mottle(rng: Generator) -> Floats:
    """Stone, carpet or a printed cloth."""
    layers = [smooth_noise(rng, (_SIDE, _SIDE), log_uniform(rng, 1, 70)) for _ in range(3)]
    layers[0] = pick(rng, (layers[0], np.tanh(6 * layers[0]), np.exp(-12 * np.abs(layers[0])) * -2))
    return np.exp(layers[0] * rng.uniform(0.03, 0.4) + (layers[1] + layers[2]) * rng.uniform(0, 0.1))


def _clutter(rng: Generator) -> Floats:
    return 1.7 * pictures.scenery(rng, (_SIDE, _SIDE)) ** rng.uniform(0.2, 0.8)


_TEXTURES: tuple[Callable[[Generator], Floats], ...] = (
    _wood,
    _wood,
    _tiles,
    _tiles,
    _mottle,
    _mottle,
    _clutter,
)


def random_texture(rng: Generator) -> Grey:
    """About 100 on average."""
    return np.asarray(cv2.convertScaleAbs(pick(rng, _TEXTURES)(rng), alpha=100), np.uint8)


def random_ground(rng: Generator, shape: Shape, paper: float, texture: Grey) -> Grey:
    """`paper` is the level of the documents, which a white desk may match."""
    kind = rng.choice(("platen", "plain", "white", "textured"), p=(0.33, 0.1, 0.15, 0.42))
    level = {
        "platen": paper * log_uniform(rng, 0.025, 0.2),
        "white": paper * (1 + pick(rng, (-1, -1, 1)) * log_uniform(rng, 0.015, 0.15)),
    }.get(kind, rng.uniform(25, 220))
    depth = rng.uniform(0.5, 1.2) if kind == "textured" else pick(rng, (0, 0, rng.uniform(0, 0.12)))
    turn = pick(rng, (0, 90, rng.uniform(0, 180))) + pick(rng, (0, rng.normal(0, 4)))
    move = cv2.getRotationMatrix2D((_SIDE / 2, _SIDE / 2), turn, rng.uniform(1.8, 3.5))
    move[:, 2] += (np.array(shape[::-1]) - _SIDE) / 2
    levels = cv2.addWeighted(texture, level * depth / 100, texture, 0, level * (1 - depth))
    ground = cv2.warpAffine(levels, move, shape[::-1], borderMode=cv2.BORDER_REFLECT)
    if rng.random() < 0.12:  # the table ends, or something large lies at the side
        centre = np.array(shape[::-1]) * (
            0.5 + pick(rng, (-1, 1)) * rng.uniform(0.55, 0.9) * rng.permutation(2)
        )
        box = cv2.boxPoints((tuple(centre), tuple(rng.uniform(0.6, 1.1, 2) * max(shape)), rng.normal(0, 12)))
        cv2.fillConvexPoly(ground, box.astype(np.int32), (min(level * log_uniform(rng, 0.15, 1.5), 255),))
    return np.asarray(ground, np.uint8)
