"""One image's scores under each method, and their totals."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import cv2
import numpy as np

from deglare_training.data.pairs import Pair, Pixels
from deglare_training.evaluation.ocr import Errors, reading_errors
from deglare_training.evaluation.similarity import ssim_and_uiqi

_IDENTICAL_DB = 100.0


@dataclass(frozen=True)
class Score:
    psnr: float
    """With a peak of 255."""
    psnr_own_range: float
    """With the target's own range as the peak, which is SHDocs' convention."""
    ssim: float
    uiqi: float
    errors: Errors | None


def score(result: Pixels, pair: Pair, reads: bool) -> Score:
    psnr, own = (cv2.PSNR(result, pair.target, peak) for peak in (255, max(1, int(np.ptp(pair.target)))))
    errors = reading_errors(result, pair.entities) if reads and pair.entities else None
    return Score(
        min(psnr, _IDENTICAL_DB), min(own, _IDENTICAL_DB), *ssim_and_uiqi(result, pair.target), errors
    )


def totals(scores: Sequence[Score]) -> dict[str, float]:
    """Image metrics are averaged over images. OCR errors are pooled, where there is text to read."""
    names = ("psnr", "psnr_own_range", "ssim", "uiqi")
    result = {name: fmean(getattr(each, name) for each in scores) for name in names}
    if counted := [each.errors for each in scores if each.errors]:
        pooled = Errors(**{name: sum(vars(each)[name] for each in counted) for name in vars(counted[0])})
        result |= {
            "wer": pooled.word_edits / pooled.words,
            "cer": pooled.character_edits / pooled.characters,
            "edit_distance": pooled.character_edits / pooled.entities,
            "wrong_numbers": pooled.wrong_numbers,
        }
    return result
