"""Batches as a pure function of the step, which is what makes resuming exact."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from deglare_training.data.pairs import Pair, PairSource
from deglare_training.data.sources import readable_pairs
from deglare_training.recipe import Batching

_LARGEST_WHOLE = 1536
_OFFERS = 6
_ANY_CROP_EVERY = 4
"""Crops without glare teach the network to leave a page alone."""
_GLARE_SHOWS = 15, 120
"""Grey levels between angles: print alone gives less, and more teaches nothing new."""


def _crop(rng: Generator, pair: Pair, height: int, width: int) -> np.ndarray:
    """(2, channels, height, width) of glare and target. Even offsets keep a mosaic's pattern."""
    y, x = (2 * rng.integers(max(0, have - want) // 2 + 1) for have, want in _sides(pair, height, width))
    both = np.stack(
        [np.atleast_3d(image[y : y + height, x : x + width]) for image in (pair.glare, pair.target)]
    )
    missing = [(0, max(0, want - have)) for have, want in _sides(pair, height, width)]
    if any(after for _, after in missing):
        both = np.pad(both, [(0, 0), *missing, (0, 0)], "reflect")
    return both.transpose(0, 3, 1, 2)


def _glare(crop: np.ndarray) -> float:
    """How far the angles of a mosaic differ. Choosing by the target would teach removing too much."""
    side = crop.shape[2] // 16
    angles = [
        cv2.resize(np.ascontiguousarray(crop[0, 0, y::4, x::4]), (side, side), interpolation=cv2.INTER_AREA)
        for y, x in np.ndindex(2, 2)
    ]
    return float(np.ptp(angles, axis=0).clip(*_GLARE_SHOWS).mean())


def _sides(pair: Pair, height: int, width: int) -> list[tuple[int, int]]:
    return [(pair.glare.shape[0], height), (pair.glare.shape[1], width)]


def _turned(rng: Generator, crop: np.ndarray) -> np.ndarray:
    """Flip and transpose. Crossed polarizers stay diagonal neighbours, so a mosaic stays a possible one."""
    crop = np.flip(crop, tuple(axis for axis in (2, 3) if rng.random() < 0.5))
    return crop.swapaxes(2, 3) if rng.random() < 0.5 else crop


class Batches(torch.utils.data.Dataset[Tensor]):
    """Item `step` is uint8 (2, batch, channels, height, width): the glare images, then their targets.

    Each loader process of each rank is a lane with pairs of its own, so that none is loaded twice.
    """

    def __init__(
        self, sources: Sequence[PairSource], plan: Batching, seed: int, rank: int, ranks: int, multiple: int
    ) -> None:
        self._sources, self._plan, self._seed, self._multiple = sources, plan, seed, multiple
        self._rank, self._ranks, self._workers = rank, ranks, max(1, plan.workers or 0)
        self._pool = min(plan.pool, sum(len(source) for source in sources))
        self._pair = lru_cache(self._pool + plan.size if plan.reuse > 1 else 0)(self._load)

    def _load(self, number: int) -> Pair:
        """Sources take turns, and each is gone through in a new order every epoch."""
        turn, which = divmod(number, len(self._sources))
        source = self._sources[which]
        epoch, index = divmod(turn, len(source))
        if source.endless:
            return source.pair(index)
        return next(readable_pairs(source, np.roll(_order(self._seed, epoch, len(source)), -index)))

    def __getitem__(self, step: int) -> Tensor:
        cv2.setNumThreads(1)  # the processes are the parallelism
        plan, rng = self._plan, np.random.default_rng([self._seed, self._rank, step])
        turn, worker = divmod(step, self._workers)
        numbers = np.arange(turn * plan.size, (turn + 1) * plan.size) // plan.reuse
        if plan.reuse > 1:
            numbers += rng.integers(self._pool, size=plan.size)
        numbers = (numbers * self._workers + worker) * self._ranks + self._rank
        if plan.whole_every and step % plan.whole_every == plan.whole_every - 1:
            # CFBlock and LFTModule pool over all of their input, so they must also meet large ones.
            pair = self._pair(int(numbers[0]))
            height, width = (min(side, _LARGEST_WHOLE) for side in pair.glare.shape[:2])
            crops = [_crop(rng, pair, *(max(plan.crop, s - s % self._multiple) for s in (height, width)))]
        else:
            crops = []
            for place, pair in enumerate(map(self._pair, numbers.tolist())):
                seeking = plan.seek_glare and place % _ANY_CROP_EVERY
                offers = [_crop(rng, pair, plan.crop, plan.crop) for _ in range(_OFFERS if seeking else 1)]
                crops.append(max(offers, key=_glare) if seeking else offers[0])
        return torch.from_numpy(np.stack([_turned(rng, crop) for crop in crops], axis=1))


@lru_cache(maxsize=8)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)
