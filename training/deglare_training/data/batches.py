"""Batches as a pure function of the step, which is what makes resuming exact.

The pairs in use stay on the device that trains, and the crops are cut there. A GPU would otherwise wait.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from deglare_training.data.pairs import PairSource
from deglare_training.data.supply import SQUARE, Loaded, Supply
from deglare_training.recipe import Batching

_CPU = torch.device("cpu")
_LARGEST_WHOLE = 1536
_FIRST_POOL = 8
"""In batches. The pool grows from there, so that the first step need not wait for all of it."""
_LOOK_BACK = 16
"""Pairs that are kept beyond the pool, so that a look a few steps ahead does not mean loading it again."""
_OFFERS = 6
_ANY_CROP_EVERY = 4
"""Crops without glare teach the network to leave a page alone."""


def _crop(rng: Generator, pair: Loaded, height: int, width: int, offers: int) -> Tensor:
    """The one with the most glare among the offers. Even offsets keep a mosaic's pattern."""
    both, glare = pair[0], pair[1].numpy()

    def glare_at(corner: np.ndarray) -> float:
        top, left = corner // SQUARE
        return float(glare[top : top + height // SQUARE, left : left + width // SQUARE].sum())

    corners = 2 * rng.integers(np.subtract(both.shape[2:], (height, width)) // 2 + 1, size=(offers, 2))
    y, x = max(corners, key=glare_at)
    return both[:, :, y : y + height, x : x + width]


def _turned(rng: Generator, crop: Tensor) -> Tensor:
    """Flip, and transpose a square. Crossed polarizers stay diagonal neighbours, as in any mosaic."""
    crop = crop.flip([axis for axis in (2, 3) if rng.random() < 0.5])
    return crop.swapaxes(2, 3) if crop.shape[2] == crop.shape[3] and rng.random() < 0.5 else crop


class Batches:
    """A batch is uint8 (2, batch, channels, height, width): the glare images, then their targets."""

    def __init__(
        self,
        sources: Sequence[PairSource],
        plan: Batching,
        seed: int,
        rank: int,
        ranks: int,
        multiple: int,
        device: torch.device = _CPU,
    ) -> None:
        self._plan, self._seed, self._rank, self._multiple, self._device = plan, seed, rank, multiple, device
        self._supply = Supply(sources, plan, seed, rank, ranks)
        self._most = min(plan.pool, sum(len(source) for source in sources)) if plan.reuse > 1 else plan.size
        self._pool: dict[int, Loaded] = {}
        self._coming: Iterator[Loaded] = iter(())

    def __getitem__(self, step: int) -> Tensor:
        """Steps are quick in rising order."""
        plan, rng = self._plan, np.random.default_rng([self._seed, self._rank, step])
        numbers: Sequence[int] = self._fill_pool(step)
        if plan.reuse > 1:
            numbers = (numbers[0] + rng.integers(len(numbers), size=plan.size)).tolist()
        pairs = [self._pool[number] for number in numbers]
        height = width = plan.crop
        if plan.whole_every and step % plan.whole_every == plan.whole_every - 1:
            # CFBlock and LFTModule pool over all of their input, so they must also meet large ones.
            pairs = pairs[: max(1, plan.size * plan.crop**2 // pairs[0][0][0, 0].numel())]
            sides = np.min([both.shape[2:] for both, _ in pairs], axis=0).clip(max=_LARGEST_WHOLE)
            height, width = sides - sides % self._multiple
        crops = [
            _crop(rng, pair, height, width, _OFFERS if plan.seek_glare and place % _ANY_CROP_EVERY else 1)
            for place, pair in enumerate(pairs)
        ]
        return torch.stack([_turned(rng, crop) for crop in crops], dim=1)

    def _fill_pool(self, step: int) -> range:
        """Returns the numbers of the pairs that this step may use."""
        end = min(self._most, _FIRST_POOL * self._plan.size) + step * self._plan.size // self._plan.reuse
        wanted = range(max(0, end - self._most), end)
        oldest = next(iter(self._pool), None)
        if oldest is None or not oldest <= wanted.start <= oldest + len(self._pool):
            self._pool, self._coming, oldest = {}, self._supply.from_number(wanted.start), wanted.start
        for number in range(oldest + len(self._pool), end):
            both, glare = next(self._coming)
            # A copy frees the loader's shared memory, and only a pinned one goes to a GPU without a wait.
            both = both.pin_memory() if self._device.type == "cuda" else both.clone()
            self._pool[number] = both.to(self._device, non_blocking=True), glare.clone()
        for number in range(oldest, wanted.start - _LOOK_BACK):
            del self._pool[number]
        return wanted
