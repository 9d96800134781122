"""Which way up a page is, judged from the shapes of its letters by a very small classifier."""

from pathlib import Path

import numpy as np

from deglare.document.sampling import print_patches
from deglare.document.small_models import load_model
from deglare.frames import Floats, Grey

PATCH = 48

_SIDES = (1700, 1150, 780, 520, 340)
"""The size of the type is unknown, so the page is looked at with its long side at each of these."""
_GLANCE, _STUDY = 8, 48
"""Patches at each size, and then, while there is doubt, at each of the two sizes that said the most."""
_BATCH = 8
_SURE = 40.0
_MARGIN, _CLEAR_MARGIN = 3.0, 30.0
"""In summed log-probability: to stop looking, to turn a page, and to turn one that is likely upright."""


def quarter_turns(
    page: Grey, printed: Floats, likely_upright: bool = False, model: Path | None = None
) -> int:
    """How many quarter turns anticlockwise from upright the page is. 0 where its print does not say.

    `printed` is a map of its print. A scan is `likely_upright`, and is turned only on clear evidence.
    """
    scales = [side / max(page.shape) for side in _SIDES]
    votes = [_votes(print_patches(page, printed, PATCH, scale, _GLANCE), model) for scale in scales]
    totals = np.sum(votes, axis=0)
    for index in np.argsort(np.ptp(votes, axis=1))[:-3:-1]:
        if np.diff(np.sort(totals))[-1] < _SURE:
            totals += _votes(print_patches(page, printed, PATCH, scales[index], _STUDY), model)
    best = int(totals.argmax())
    return best if totals[best] - totals[0] > (_CLEAR_MARGIN if likely_upright else _MARGIN) else 0


def standardised(patches: np.ndarray) -> Floats:
    """(count, PATCH, PATCH) grey levels as the classifier's input."""
    values = patches.astype(np.float32)[:, None]
    values -= values.mean(axis=(2, 3), keepdims=True)
    return values / (values.std(axis=(2, 3), keepdims=True) + 10)


def _votes(patches: list[Grey], model: Path | None) -> np.ndarray:
    """Each patch is shown another way round, so that any leaning of the classifier cancels out."""
    totals = np.zeros(4)
    for start in range(0, len(patches), _BATCH):
        shown = np.stack(
            [np.rot90(patch, turns) for turns, patch in enumerate(patches[start : start + _BATCH])]
        )
        for turns, logits in enumerate(load_model("upright", model).run(standardised(shown))):
            totals += np.roll(np.maximum(logits - logits.max(), -4), -turns)
    return totals
