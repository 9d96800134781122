"""Scaling a lean network's channels to one size before it first rounds. A tensor's bytes share one range."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from deglare_training.network import HighlightRNet

_MOST_GAIN = 4
_BALANCED = (
    # The tensors whose rounding shows most: where each is held, what makes it, and what reads it.
    ("trunk.last.2", "trunk.last.0", ("ends.keep", "ends.shift", "ends.blend")),
    ("ends.held.blended", "ends.blend", ("ends.paint",)),
)


@torch.no_grad()
def balance(network: HighlightRNet, images: Iterable[Tensor]) -> None:
    """Leaves the network's result as it was."""
    peaks: dict[nn.Module, list[Tensor]] = {network.get_submodule(held): [] for held, _, _ in _BALANCED}
    hooks = [
        held.register_forward_hook(lambda held, _, x: peaks[held].append(x.abs().amax((0, 2, 3))))
        for held in peaks
    ]
    for image in images:
        network.eval()(image)
    for hook in hooks:
        hook.remove()
    for seen, (_, maker, readers) in zip(peaks.values(), _BALANCED, strict=True):
        peak = torch.stack(seen).amax(0) + 1e-9
        gain = (peak.median() / peak).clamp(1 / _MOST_GAIN, _MOST_GAIN)
        network.get_parameter(f"{maker}.weight").mul_(gain.view(-1, 1, 1, 1))
        network.get_parameter(f"{maker}.bias").mul_(gain)
        for reader in readers:
            network.get_parameter(f"{reader}.weight").div_(gain.view(1, -1, 1, 1))
