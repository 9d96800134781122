"""What every data set offers."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""(height, width), or (height, width, 3) in RGB order."""


@dataclass(frozen=True)
class Entity:
    """A piece of text, and its left, top, right and bottom in the pair's pixels."""

    text: str
    box: tuple[int, int, int, int]


@dataclass(frozen=True)
class Pair:
    name: str
    glare: Pixels
    target: Pixels
    entities: tuple[Entity, ...] = ()


class PairSource(Protocol):
    @property
    def endless(self) -> bool:
        """Whether every index gives a new pair, so that there are no epochs."""

    def __len__(self) -> int: ...

    def pair(self, index: int) -> Pair:
        """The same index always gives the same pair. Raises InputError for one that is damaged."""
