"""The whole network."""

import torch
from torch import Tensor, nn

from deglare_training.network.config import NetworkConfig
from deglare_training.network.ends import FOLD, FullSizeEnds, MosaicEnds, PhotoEnds
from deglare_training.network.lean_ends import LeanEnds
from deglare_training.network.lean_trunk import DeepTrunk, LeanTrunk
from deglare_training.network.rounding import RoundedConv, Rounding
from deglare_training.network.trunk import Trunk


class HighlightRNet(nn.Module):
    """Takes (batch, channels, height, width) in grey levels, 0 to 255, and returns the same, unclamped."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.multiple = 4 * FOLD if config.folded else 4
        """Height and width must be multiples of this."""
        self.mixed_precision = False
        """Run the trunk in bfloat16. The ends stay in fp32, as bfloat16 cannot hold half a grey level."""
        self.takes_bytes = config.folded and config.input == "mosaic"
        """It also takes bytes, and then returns bytes. That is quicker on a CPU."""
        folded_ends = LeanEnds if config.lean else MosaicEnds if config.input == "mosaic" else PhotoEnds
        self.ends = folded_ends(config) if config.folded else FullSizeEnds(config)
        self.trunk = (DeepTrunk if config.deep else LeanTrunk if config.lean else Trunk)(config)

    @property
    def knows_int8(self) -> bool:
        """Whether training has found the range of each tensor that an int8 graph holds in bytes."""
        return any(
            each.learns and bool(each.range.any()) for each in self.modules() if isinstance(each, Rounding)
        )

    def use_int8(self, on: bool) -> None:
        """Round as the int8 graph does, or stop doing so."""
        for each in self.modules():
            if isinstance(each, Rounding | RoundedConv):
                each.on = on

    def _trunk_in_bfloat16(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, torch.bfloat16):
            return self.trunk(x).float()

    def forward(self, image: Tensor) -> Tensor:
        if self.mixed_precision and self.config.lean:  # its ends add to the image, which stays in fp32
            with torch.autocast(image.device.type, torch.bfloat16):
                return self.ends(image, self.trunk)
        return self.ends(image, self._trunk_in_bfloat16 if self.mixed_precision else self.trunk)
