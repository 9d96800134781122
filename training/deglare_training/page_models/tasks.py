"""What each network learns from, and how it is scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from deglare.document import damage_view, refining
from deglare.document.layout import MAPS, features
from deglare.document.mrz.characters import BETWEEN, NOTHING, normalised
from deglare.document.small_models import Kind
from deglare.document.upright import standardised
from deglare.frames import Grey
from deglare_training.page_models.damage_tiles import DamageTiles, Tile
from deglare_training.page_models.lone_tiles import LoneDamageTiles
from deglare_training.page_models.networks import (
    DamageNetwork,
    LayoutNetwork,
    RefineNetwork,
    UprightNetwork,
    ZoneNetwork,
)
from deglare_training.page_models.refine_tiles import RefineTiles
from deglare_training.tabletop.examples import Example
from deglare_training.tabletop.patches import Patches
from deglare_training.tabletop.scenes import Tabletop
from deglare_training.tabletop.zone_strips import Strip, ZoneStrips

_WEIGHTS = {"document": 1.5, "rim": 1.5, "cover": 3, "washed_out": 10, "hidden": 6, "glare": 0.7}
"""The rare maps decide the verdict. Yes and no weigh the same, so that each map stays a probability."""
_SLIGHT = 8
"""Slight damage has so many times the odds of lost print."""
_HARMLESS = 0.04
"""An error of this share of the paper's level stops mattering."""


@dataclass(frozen=True)
class Task:
    network: Callable[[], nn.Module]
    source: Callable[[Generator], Tabletop | DamageTiles | RefineTiles | Patches | ZoneStrips]
    batch: Callable[[Generator, Sequence[Any]], tuple[Tensor, Tensor]]
    loss: Callable[[Tensor, Tensor], Tensor]
    scores: Callable[[Tensor, Tensor], dict[str, float]]


def _layout_batch(rng: Generator, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """Each is mirrored at random, which the view is too coarse to show."""
    views, maps, transposed = [], [], rng.random() < 0.5
    for example in examples:
        flip = np.s_[:, :: rng.choice((-1, 1)), :: rng.choice((-1, 1))]
        view, wanted = (
            a[flip].swapaxes(1, 2) if transposed else a[flip] for a in (example.view, example.maps)
        )
        views.append(features(np.ascontiguousarray(view)))
        maps.append(wanted)
    return torch.from_numpy(np.stack(views)), torch.from_numpy(np.stack(maps)) / 255


def _layout_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    weights = torch.tensor([_WEIGHTS.get(name, 1) for name in MAPS])[:, None, None]
    return nn.functional.binary_cross_entropy_with_logits(logits, wanted, weights)


def _overlaps(logits: Tensor, wanted: Tensor) -> dict[str, float]:
    """Each map's intersection over union."""
    found, true = logits > 0, wanted > 0.5
    shares = (found & true).sum((0, 2, 3)) / (found | true).sum((0, 2, 3)).clamp(min=1)
    return dict(zip(MAPS, shares.tolist(), strict=True))


def _damage_batch(rng: Generator, tiles: Sequence[Tile]) -> tuple[Tensor, Tensor]:
    """Each lies another way. Slight damage is far commoner than lost print, so it is learned beside it."""
    views, maps = [], []
    for tile in tiles:
        flip, transposed = np.s_[..., :: rng.choice((-1, 1)), :: rng.choice((-1, 1))], rng.random() < 0.4
        page, evidence, wanted = (
            a[flip].swapaxes(-1, -2) if transposed else a[flip]
            for a in (tile.view.page, tile.view.evidence, tile.maps)
        )
        views.append(damage_view.features(damage_view.View(np.ascontiguousarray(page), evidence)))
        maps.append(wanted)
    lost, printed = (torch.from_numpy(np.stack(maps)) / 255).unbind(1)
    risk = (lost / printed.clamp(min=1e-3)).clamp(max=1)
    slight = printed * _SLIGHT * risk / (1 + (_SLIGHT - 1) * risk)
    return torch.from_numpy(np.stack(views)), torch.stack([lost, printed, slight.clamp(max=1)], 1)


def _damage_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    weights = torch.tensor([10.0, 1, 3])[:, None, None]
    return nn.functional.binary_cross_entropy_with_logits(logits, wanted, weights)


def _correlations(logits: Tensor, wanted: Tensor) -> dict[str, float]:
    pairs = torch.stack([logits.sigmoid(), wanted]).permute(2, 0, 1, 3, 4).flatten(2)
    return {name: torch.corrcoef(pairs[index])[0, 1].item() for index, name in enumerate(("lost", "print"))}


def _refine_batch(rng: Generator, tiles: Sequence[Grey]) -> tuple[Tensor, Tensor]:
    """Each lies another way. What is wanted is the first plane's correction, and where that is known."""
    views, wanted = [], []
    for tile in tiles:
        turned = tile[:, :: rng.choice((-1, 1)), :: rng.choice((-1, 1))]
        planes = refining.features(turned.swapaxes(1, 2) if rng.random() < 0.5 else turned)
        seen, true, known = np.split(planes, (-8, -4))
        views.append(seen)
        wanted.append(np.stack([true - seen[:4], known > 0]))
    return torch.from_numpy(np.stack(views)), torch.from_numpy(np.stack(wanted))


def _harmful_error(corrections: Tensor, wanted: Tensor) -> Tensor:
    """Each tile's mean square, against the paper's level. Grain and broad shade count less than marks."""
    error = (corrections - wanted[:, 0]) * wanted[:, 1] * (refining.SPREAD / refining.WHITE)
    cells = error.mean(1)
    grain, marks, shade = (
        each.square().flatten(1).mean(1) for each in (error, cells, nn.functional.avg_pool2d(cells, 8))
    )
    return 0.3 * grain + marks - shade


def _refine_loss(corrections: Tensor, wanted: Tensor) -> Tensor:
    """By its logarithm, so that a hopeless tile does not outweigh the many that can be saved."""
    return (_harmful_error(corrections, wanted) / _HARMLESS**2).log1p().mean()


def _error_left(corrections: Tensor, wanted: Tensor) -> dict[str, float]:
    after, before = (_harmful_error(each, wanted) for each in (corrections, corrections * 0))
    return {"error_left": (after / before).nanmedian().sqrt().item()}


def _upright_batch(rng: Generator, patches: Sequence[Grey]) -> tuple[Tensor, Tensor]:
    turned = np.stack([np.rot90(patch, index) for index, patch in enumerate(patches)])
    return torch.from_numpy(standardised(turned)), torch.arange(len(patches)) % 4


def _share_right(logits: Tensor, turns: Tensor) -> dict[str, float]:
    return {"patches_right": (logits.argmax(1) == turns).float().mean().item()}


def _zone_batch(rng: Generator, strips: Sequence[Strip]) -> tuple[Tensor, Tensor]:
    pixels, labels = np.stack([each.pixels for each in strips]), np.stack([each.labels for each in strips])
    return torch.from_numpy(normalised(pixels)), torch.from_numpy(labels)[:, None]


def _characters_right(logits: Tensor, labels: Tensor) -> dict[str, float]:
    characters = (labels >= 0) & (labels < NOTHING)
    right = logits[:, :BETWEEN].argmax(1) == labels
    return {"characters_right": right[characters].float().mean().item()}


def _damage_task(kind: Kind, source: type[DamageTiles]) -> Task:
    return Task(partial(DamageNetwork, kind), source, _damage_batch, _damage_loss, _correlations)


TASKS: dict[Kind, Task] = {
    "layout": Task(LayoutNetwork, Tabletop, _layout_batch, _layout_loss, _overlaps),
    "damage": _damage_task("damage", DamageTiles),
    "lone_damage": _damage_task("lone_damage", LoneDamageTiles),
    "refine": Task(RefineNetwork, RefineTiles, _refine_batch, _refine_loss, _error_left),
    "upright": Task(UprightNetwork, Patches, _upright_batch, nn.functional.cross_entropy, _share_right),
    "mrz": Task(ZoneNetwork, ZoneStrips, _zone_batch, nn.functional.cross_entropy, _characters_right),
}
