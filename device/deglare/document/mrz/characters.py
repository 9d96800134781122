"""Reading the characters of one row with the `mrz` model, which looks at four places in each pitch."""

from dataclasses import dataclass

import numpy as np

from deglare.document.mrz.lines import PITCH, Row, cut_strip
from deglare.document.small_models import SmallModel
from deglare.frames import Floats, Grey

ALPHABET = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ<"
NOTHING, BETWEEN = len(ALPHABET), len(ALPHABET) + 1
"""The model's other classes: no whole character of a zone, and the space between two."""
CLASSES = len(ALPHABET) + 2
STRIDE = 4
"""The strip's pixels for each of the model's answers."""

_PER_PITCH = PITCH // STRIDE
_FEWEST_CHARACTERS = 8
_ON_THE_GRID = 0.25
"""In pitches."""


@dataclass(frozen=True)
class Line:
    """From the first character that was seen to the last, with a place for each that was not."""

    row: Row
    x: np.ndarray
    """Each character's middle on the page."""
    chances: Floats
    """(characters, classes), for `ALPHABET` and `NOTHING`."""

    @property
    def seen(self) -> int:
        return int((self.chances.argmax(axis=1) != NOTHING).sum())


def normalised(strips: np.ndarray) -> Floats:
    """(count, height, width) grey levels as the model's input: 0 for paper, and about 1 for ink."""
    ink, paper = np.percentile(strips[:, ::2, ::2], (1, 80), axis=(1, 2), keepdims=True)
    return np.asarray((paper - strips) / (paper - ink + 20), np.float32)[:, None]


def read_row(page: Grey, row: Row, model: SmallModel, characters: int | None = None) -> Line | None:
    """None unless the row has several characters of a zone. `characters` reads only so many."""
    strip, xs = cut_strip(page, row, characters)
    logits = model.run(normalised(strip[None]))[0, :, 0].T
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    middles = _middles(chances[:, :NOTHING].sum(axis=1))
    if len(middles) < _FEWEST_CHARACTERS or (grid := _grid(middles)) is None:
        return None
    # The two answers on either side of a character's middle each count by their nearness.
    before = np.clip(np.floor(grid).astype(int), 0, len(chances) - 2)
    after = np.clip(grid - before, 0, 1)[:, None]
    read = (chances[before] * (1 - after) + chances[before + 1] * after)[:, :BETWEEN] + 1e-9
    x = np.interp((grid + 0.5) * STRIDE - 0.5, np.arange(len(xs)), xs)
    return Line(row, x, np.asarray(read / read.sum(axis=1, keepdims=True), np.float32))


def _middles(character: np.ndarray) -> np.ndarray:
    """Of each run of answers that see a character."""
    edges = np.flatnonzero(np.diff(np.r_[0, character > 0.6, 0]))
    runs = [np.arange(max(start - 1, 0), min(end + 1, len(character))) for start, end in edges.reshape(-1, 2)]
    return np.array([run @ character[run] / character[run].sum() for run in runs])


def _grid(middles: np.ndarray) -> np.ndarray | None:
    """Evenly spaced places through the middles, allowing for perspective. Strays at the ends are left out."""
    gaps = np.diff(middles)
    single = np.abs(gaps / _PER_PITCH - 1) < _ON_THE_GRID
    if single.sum() < _FEWEST_CHARACTERS - 1:
        return None
    # A zone begins and ends with two characters side by side. A lone one further out is something else.
    first, last = np.flatnonzero(single)[[0, -1]]
    middles, pitch = middles[first : last + 2], gaps[single].mean()
    numbers = np.r_[0, np.cumsum(np.rint(np.diff(middles) / pitch))]
    fit = np.polynomial.Polynomial.fit(numbers, middles, 3 if len(middles) > 20 else 1)
    return np.asarray(fit(np.arange(numbers[-1] + 1)))
