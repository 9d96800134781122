"""The pairs of a run, numbered, and loaded in that order by as many processes as there are."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from deglare_training.data.pairs import Pair, PairSource
from deglare_training.data.sources import readable_pairs
from deglare_training.recipe import Batching

SQUARE = 16
"""The side of the squares in which glare is measured."""
_GLARE_SHOWS = 15, 120
"""Grey levels between angles: print alone gives less, and more teaches nothing new."""
_AHEAD = 6
"""Pairs that each loader keeps ready, since some take ten times as long as others."""

Loaded = tuple[Tensor, Tensor]
"""uint8 (2, channels, height, width) of glare and target, and how much glare each square shows."""


class Supply(Dataset[Loaded]):
    """Each loader process of each rank is a lane with pairs of its own, so that none is loaded twice."""

    def __init__(self, sources: Sequence[PairSource], plan: Batching, seed: int, rank: int, ranks: int):
        self._sources, self._plan, self._seed, self._rank, self._ranks = sources, plan, seed, rank, ranks

    def from_number(self, first: int) -> Iterator[Loaded]:
        # Here and not in the loaders: one that is forked beside OpenCV's threads waits for them forever.
        cv2.setNumThreads(1)
        workers = self._plan.workers or 0
        ahead = _AHEAD if workers else None
        numbers = range(first, 2**62)
        return iter(DataLoader(self, None, sampler=numbers, num_workers=workers, prefetch_factor=ahead))

    def __getitem__(self, number: int) -> Loaded:
        pair = self._pair(number * self._ranks + self._rank)
        both = np.stack([np.atleast_3d(pair.glare), np.atleast_3d(pair.target)]).transpose(0, 3, 1, 2)
        missing = [(0, max(0, self._plan.crop - side)) for side in both.shape[2:]]
        both = np.ascontiguousarray(np.pad(both, [(0, 0), (0, 0), *missing], "reflect"))
        return torch.from_numpy(both), torch.from_numpy(_glare(both[0, 0]))

    def _pair(self, number: int) -> Pair:
        """Sources take turns, and each is gone through in a new order every epoch."""
        lanes = self._ranks * (self._plan.workers or 1)
        place, lane = divmod(number, lanes)
        turn, which = divmod(place + lane, len(self._sources))
        source = self._sources[which]
        if source.endless:  # neighbouring pairs share their pages, so a lane keeps to a stretch of its own
            return source.pair(lane * (len(source) // lanes) + turn)
        epoch, index = divmod(place // len(self._sources) * lanes + lane, len(source))
        return next(readable_pairs(source, np.roll(_order(self._seed, epoch, len(source)), -index)))


def _glare(mosaic: np.ndarray) -> np.ndarray:
    """How far its angles differ. Choosing crops by the target would teach removing too much."""
    size = mosaic.shape[1] // SQUARE, mosaic.shape[0] // SQUARE
    angles = [
        cv2.resize(np.ascontiguousarray(mosaic[y::4, x::4]), size, interpolation=cv2.INTER_AREA)
        for y, x in np.ndindex(2, 2)
    ]
    return np.ptp(angles, axis=0).clip(*_GLARE_SHOWS)


@lru_cache(maxsize=8)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)
