"""Running a network on one whole image."""

import numpy as np
import torch

from deglare_training.data.pairs import Pixels
from deglare_training.network import HighlightRNet

_CLEAR_HIGHLIGHT = 12


@torch.no_grad()
def apply_network(network: HighlightRNet, image: Pixels) -> Pixels:
    height, width = image.shape[:2]
    # Reflection about the last pixel keeps a mosaic's pattern.
    margins = [(0, -height % network.multiple), (0, -width % network.multiple), (0, 0)]
    padded = torch.from_numpy(np.pad(np.atleast_3d(image), margins, "reflect"))
    batch = padded.to(next(network.parameters()).device).permute(2, 0, 1)[None].float()
    result = network.eval()(batch)[0, :, :height, :width].round().clamp(0, 255).byte()
    return result.permute(1, 2, 0).cpu().numpy().reshape(image.shape)


def highlight_mask(image: Pixels, result: Pixels) -> Pixels:
    """255 where the result is clearly darker than the image: the paper's highlight detection."""
    removed = np.atleast_3d(image.astype(np.int16) - result).max(axis=2)
    return np.where(removed > _CLEAR_HIGHLIGHT, 255, 0).astype(np.uint8)
