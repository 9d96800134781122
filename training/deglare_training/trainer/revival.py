"""Giving dead filters a new start. A ReLU that is never above zero learns nothing, nor does what feeds it."""

from collections.abc import Iterable

import torch
from torch import Tensor

from deglare_training import losses
from deglare_training.network import HighlightRNet

_DEAD = 0.01
"""A filter is dead if its gradient is under this share of its layer's upper quartile."""
_AMONG_THE_LIVING = 0.1
"""A new filter in a layer that still works starts this small, so as not to upset the rest."""


def revive(network: HighlightRNet, batches: Iterable[Tensor]) -> int:
    """Draws new weights for each filter that the batches do not reach, and says how many there were."""
    network.zero_grad()
    for glare, target in (batch.float() for batch in batches):
        losses.log_error(network.train()(glare), target, floor=2).backward()
    fresh = dict(HighlightRNet(network.config).to(next(network.parameters()).device).named_parameters())
    parameters = dict(network.named_parameters())
    reached = {
        name: each.grad.reshape(len(each), -1).square().mean(1).sqrt()
        for name, each in parameters.items()
        if each.grad is not None
    }
    count = 0
    with torch.no_grad():
        for name, gradients in reached.items():
            # A bias goes with its filter.
            gradients = reached.get(name.replace("bias", "weight"), gradients)
            dead = gradients <= _DEAD * gradients.quantile(0.75)
            scale = 1 if dead.all() else _AMONG_THE_LIVING
            parameters[name][dead] = fresh[name][dead] * scale
            count += int(dead.sum()) * (parameters[name].ndim == 4)
    network.zero_grad()
    return count
