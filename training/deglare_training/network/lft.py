"""The location-aware feature transformation: normalise by the pixels that glare has spared."""

import torch
from torch import Tensor, nn

from deglare_training.network.layers import plain_conv, zeroed

THRESHOLD = 0.5
_FEWEST_VALID = 1e-3
"""Below this share of valid pixels, the statistics blend into those of all pixels."""
_LEAST_VARIANCE = 0.05
"""Keeps a blank page's noise from being stretched to unit variance."""


def valid_statistics(x: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and variance where `valid` is 1. In fp32, and by means: sums overflow fp16."""
    x, valid = x.float(), valid.float()
    share = valid.mean((2, 3), keepdim=True)
    weight = valid + (_FEWEST_VALID - share).relu() / _FEWEST_VALID
    share = weight.mean((2, 3), keepdim=True)
    weighted = x * weight
    mean = weighted.mean((2, 3), keepdim=True) / share
    return mean, ((weighted * x).mean((2, 3), keepdim=True) / share - mean * mean).relu()


class LFTModule(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.locate = plain_conv(2, 1)
        self.gamma = zeroed(plain_conv(1, width))
        self.beta = zeroed(plain_conv(1, width))

    def saliency(self, x: Tensor) -> Tensor:
        """How likely each pixel is to lie in a strong highlight."""
        return self.locate(torch.cat([x.amax(1, keepdim=True), x.mean(1, keepdim=True)], 1)).sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        saliency = self.saliency(x)
        valid = (saliency < THRESHOLD).to(x.dtype)
        if self.training:  # a threshold passes no gradient, so it borrows that of 1 - saliency
            valid = valid + (saliency.detach() - saliency)
        mean, variance = valid_statistics(x, valid)
        normalised = (x - mean.to(x.dtype)) * (variance + _LEAST_VARIANCE).rsqrt().to(x.dtype)
        return x + normalised * self.gamma(saliency) + self.beta(saliency)
