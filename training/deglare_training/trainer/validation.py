"""How good the network is on whole images that it has not trained on."""

from collections.abc import Sequence

import cv2
import numpy as np

from deglare_training.apply import apply_network
from deglare_training.data.pairs import Pair, Pixels
from deglare_training.network import HighlightRNet

_PICTURES = 4
_PICTURE_SIDE = 384
_BEST_PSNR = 50.0
"""Rounding alone gives 59 dB. Without a cap, a few easy images would decide the mean."""


def validate(network: HighlightRNet, pairs: Sequence[Pair]) -> tuple[float, list[Pixels]]:
    """The mean PSNR, and a few strips of input, result and target."""
    scores: list[float] = []
    pictures: list[Pixels] = []
    for pair in pairs:
        result = apply_network(network, pair.glare)
        scores.append(min(cv2.PSNR(result, pair.target), _BEST_PSNR))
        if len(pictures) < _PICTURES:
            top, left = (max(0, side - _PICTURE_SIDE) // 2 for side in result.shape[:2])
            middle = np.s_[top : top + _PICTURE_SIDE, left : left + _PICTURE_SIDE]
            pictures.append(np.hstack([image[middle] for image in (pair.glare, result, pair.target)]))
    return float(np.mean(scores)), pictures
