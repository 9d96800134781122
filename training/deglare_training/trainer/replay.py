"""Replaying a GPU's work as a CUDA graph. The networks are so small that launching is most of the time."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")
_REHEARSALS = 3
"""Plain calls before a recording, in which the libraries make their one-off choices and allocations."""
_MOST_GRAPHS = 6
"""Each keeps its working memory."""


class Replay(Generic[Result]):
    """Calls `work`, which must not wait for the GPU, and must change whatever it keeps in place.

    A result holds until the next call. On a CPU, or if not `wanted`, this is a plain call.
    """

    def __init__(self, work: Callable[..., Result], wanted: bool = True) -> None:
        self._work, self._wanted = work, wanted
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor], Result]] = {}

    def __call__(self, *inputs: Tensor, case: Hashable = None) -> Result:
        """`case` stands for all else that decides what `work` does."""
        if not (self._wanted and inputs[0].is_cuda):
            return self._work(*inputs)
        key = case, *(each.shape for each in inputs)
        if key not in self._graphs:
            self._calls[key] += 1
            if self._calls[key] <= _REHEARSALS or len(self._graphs) == _MOST_GRAPHS:
                return self._work(*inputs)
            graph, held = torch.cuda.CUDAGraph(), [each.clone() for each in inputs]
            # A stream of its own gives it its own cuBLAS workspace.
            with torch.cuda.graph(graph, stream=torch.cuda.Stream()):
                self._graphs[key] = graph, held, self._work(*held)
        graph, held, result = self._graphs[key]
        for place, each in zip(held, inputs, strict=True):
            place.copy_(each)
        graph.replay()
        return result
