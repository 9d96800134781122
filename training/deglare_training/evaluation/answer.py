"""Whether a model is better than the one in use, judged over documents and not over their frames."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, stdev
from typing import Literal

Answer = Literal["better", "no clear difference", "worse"]

FEWEST_DOCUMENTS = 5
DECIBELS = 0.1
"""A smaller change in PSNR is no change."""
SIMULATED_DECIBELS = 0.5
"""A model that is fitted to one kiosk may lose this much on all the others."""
SHARE = 0.01
"""Of the words or the captures. Tesseract differs by this much between images that look the same."""


@dataclass(frozen=True)
class Change:
    """A figure under the new model less that under the old, where more is better, with its 95% interval."""

    what: str
    documents: int
    mean: float
    low: float
    high: float
    margin: float
    can_win: bool = True
    """False for a figure that only has to get no worse."""

    def __str__(self) -> str:
        digits = 3 if self.margin == SHARE else 2
        mean, low, high = (f"{value:+.{digits}f}" for value in (self.mean, self.low, self.high))
        return f"{self.what}: {mean} ({low} to {high}) over {self.documents} documents"


def change(
    what: str, differences: Iterable[tuple[str, float]], margin: float, can_win: bool = True
) -> Change | None:
    """From each image's document and difference. None if there are too few documents."""
    by_document = defaultdict(list)
    for document, difference in differences:
        by_document[document].append(difference)
    means = [fmean(values) for values in by_document.values()]
    if len(means) < FEWEST_DOCUMENTS:
        return None
    mean, reach = fmean(means), _students_t(len(means) - 1) * stdev(means) / math.sqrt(len(means))
    return Change(what, len(means), mean, mean - reach, mean + reach, margin, can_win)


def answer(changes: Sequence[Change]) -> Answer:
    """One figure that is clearly worse outweighs any that are better."""
    if any(each.high < -each.margin for each in changes):
        return "worse"
    better = any(each.can_win and each.low > each.margin for each in changes)
    return "better" if better else "no clear difference"


def _students_t(freedom: int) -> float:
    """The 97.5% point, by Fisher's series. From four degrees of freedom it is within 0.01."""
    z = NormalDist().inv_cdf(0.975)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))
