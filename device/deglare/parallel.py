"""Spreading array work over the cores. numpy and OpenCV release the GIL while they compute."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` of each item, in order. The threads end with the call, so a process may fork afterwards."""
    with ThreadPoolExecutor(os.cpu_count(), "imaging") as pool:
        return list(pool.map(work, items))
