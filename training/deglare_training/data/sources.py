"""From the name of a data set to its pairs."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from deglare.errors import InputError
from deglare.sensor import ModelKind
from deglare_training.data.documents import SimulatedDocuments
from deglare_training.data.listing import Item, list_items
from deglare_training.data.pairs import Pair, PairSource
from deglare_training.data.simulated import SimulatedPairs
from deglare_training.data.stored import StoredPairs
from deglare_training.network.config import Input
from deglare_training.recipe import PICTURES, SIMULATOR

log = logging.getLogger(__name__)
_WITH_MOSAICS = ("captures", "paired", "scans")


@dataclass(frozen=True)
class DataSet:
    training: PairSource
    validation: PairSource


def open_data(name: str, input: Input, seed: int) -> DataSet:
    """The pairs to train and to validate on. A data set's own test split is in neither."""
    if name in (SIMULATOR, PICTURES):
        kind, pictures = _simulated_kind(input), name == PICTURES
        return DataSet(*(SimulatedPairs(kind, 2 * seed + split, pictures=pictures) for split in (0, 1)))
    items = _items(name, input)
    training, validation = (_split(items, split) for split in ("training", "validation"))
    if not training:
        raise InputError(f"{name} has only validation or test pairs, and none to train on")
    if not validation:
        raise InputError(f"{name} shows one document; it takes two, so that one can be held out")
    return DataSet(*(StoredPairs(each, input, teaching=True) for each in (training, validation)))


def open_test_data(name: str, input: Input, everything: bool) -> PairSource:
    """The pairs that training never learns from, or with `everything` all of them."""
    if name == SIMULATOR:
        return SimulatedDocuments(_simulated_kind(input) == "mosaic")
    items = _items(name, input)
    held_out = _split(items, "test") or _split(items, "validation")
    if everything or not held_out:
        return StoredPairs(items, input)
    log.warning("using the %d held-out pairs of %d; --all uses every one", len(held_out), len(items))
    # SHDocs has each test capture twice: as taken, and registered to its annotation.
    return StoredPairs([item for item in held_out if item.annotation] or held_out, input)


def readable_pairs(source: PairSource, indices: Iterable[int]) -> Iterator[Pair]:
    """Names and skips the pairs that cannot be read. Raises InputError if that is all of them."""
    found = False
    for index in indices:
        try:
            pair = source.pair(index)
        except InputError as error:
            _skip_once(str(error))
        else:
            found = True
            yield pair
    if not found:
        raise InputError("none of the pairs can be read; each one's cause is given above")


def spread_indices(source: PairSource, count: int) -> list[int]:
    """At most `count` indices, from all over the source."""
    if source.endless or len(source) <= count:
        return list(range(min(count, len(source))))
    return [index * len(source) // count for index in range(count)]


@cache
def _skip_once(cause: str) -> None:
    log.warning("skipped %s", cause)


def _simulated_kind(input: Input) -> ModelKind:
    if input == "rgb":
        raise InputError("the simulator is monochrome; an rgb network needs a data set, given with --data")
    return input


def _split(items: list[Item], split: str) -> list[Item]:
    return [item for item in items if item.split == split]


def _items(name: str, input: Input) -> list[Item]:
    items = list_items(Path(name))
    if input != "mosaic":
        return items
    if usable := [item for item in items if item.layout in _WITH_MOSAICS]:
        return usable
    # SHDocs has the four angles, but its target is their minimum, which would teach the baseline.
    raise InputError(f"{name} is {items[0].layout}, which has no mosaics with a target; use the grey model")
