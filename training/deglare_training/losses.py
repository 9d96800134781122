"""The paper's three losses and ours. Images are in grey levels; the paper's losses see them as 0 to 1."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, leaky_relu


def colour(result: Tensor, target: Tensor) -> Tensor:
    return (result - target).square().mean() / 255**2


def texture(result: Tensor, target: Tensor) -> Tensor:
    error = result - target
    return (error.diff(dim=3).abs().mean() + error.diff(dim=2).abs().mean()) / 255


def log_error(result: Tensor, target: Tensor, floor: float, too_dark: float = 1) -> Tensor:
    """Each image's PSNR, negated, so that harm to a clean page counts as much as glare left on a bad one.

    An error well under `floor` grey levels is good enough, and stops counting. A pixel that is too dark
    counts `too_dark` times as much as one that is too light, because a dark blotch can pass for print.
    """
    error = result - target
    weighted = leaky_relu(error, too_dark)
    return ((error * weighted).mean((1, 2, 3)) / floor**2).log1p().mean()


def relativistic(wanted_real: Tensor, wanted_fake: Tensor) -> Tensor:
    """Low when the first logits lie above the second's average, and the second below the first's.

    The generator passes its results' logits first; the discriminator passes the targets' first.
    """
    above, below = wanted_real - wanted_fake.mean(), wanted_fake - wanted_real.mean()
    real = binary_cross_entropy_with_logits(above, torch.ones_like(above))
    fake = binary_cross_entropy_with_logits(below, torch.zeros_like(below))
    return (real + fake) / 2
