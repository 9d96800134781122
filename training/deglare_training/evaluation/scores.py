"""One image's scores under each method, and their totals."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import cv2
import numpy as np
import torch
from torchmetrics.functional.image import structural_similarity_index_measure, universal_image_quality_index

from deglare_training.data.pairs import Pair, Pixels
from deglare_training.evaluation.ocr import Engine, Errors, reading_errors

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


def score(result: Pixels, pair: Pair, engine: Engine | None) -> Score:
    got, wanted = (
        torch.from_numpy(np.atleast_3d(image).astype(np.float32)).permute(2, 0, 1)[None] / 255
        for image in (result, pair.target)
    )
    psnr, own = (cv2.PSNR(result, pair.target, peak) for peak in (255, max(1, int(np.ptp(pair.target)))))
    ssim = structural_similarity_index_measure(got, wanted, data_range=1.0)
    assert isinstance(ssim, torch.Tensor)
    uiqi = universal_image_quality_index(got, wanted)
    errors = reading_errors(engine, result, pair.entities) if engine and pair.entities else None
    return Score(min(psnr, _IDENTICAL_DB), min(own, _IDENTICAL_DB), float(ssim), float(uiqi), errors)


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
