"""Narrowing a lean network's ranges at the end of a run.

Training keeps each range wide enough for the most extreme value that it meets. Cutting off a few of those
buys finer steps for all the others.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from deglare_training import losses
from deglare_training.network import HighlightRNet
from deglare_training.network.rounding import Rounding

_COARSE = ("trunk.down", "trunk.bottleneck", "trunk.up", "trunk.join2")
_SHARE = 0.7
_LEAST_GAIN = 1e-3
"""Of the log error. Less is chance, and not worth cutting off values that these batches lack."""


@torch.no_grad()
def narrow(network: HighlightRNet, batches: Sequence[Tensor]) -> None:
    """Each range shrinks for as long as the int8 graph does better on the batches."""
    network.eval().use_int8(True)

    def error() -> float:
        pairs = (batch.float() for batch in batches)
        return sum(float(losses.log_error(network(glare), target, 1)) for glare, target in pairs) / len(
            batches
        )

    best = error()
    for name, held in network.named_modules():
        # The coarse layers matter little, and each trial costs a pass over all the batches.
        if isinstance(held, Rounding) and held.learns and not name.startswith(_COARSE):
            held.range *= _SHARE
            while (tried := error()) < best - _LEAST_GAIN:
                held.range *= _SHARE
                best = tried
            held.range /= _SHARE
