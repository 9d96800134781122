"""The sizes and switches of a HighlightRNet."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt

Input = Literal["mosaic", "grey", "rgb"]


class NetworkConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    input: Input = "mosaic"
    folded: bool = True
    """Work on 4×4 blocks of pixels as channels, with 1×1 kernels in gates and at the finest size."""
    widths: tuple[PositiveInt, PositiveInt, PositiveInt] = (16, 16, 24)
    """Channels at the trunk's finest size, at half of it, and at a quarter."""
    context_grid: PositiveInt = 8
    """Side of the grid that CFBlock scans and attends on."""
    cfblock: bool = True
    """False is the paper's ablation M1."""
    lft: bool = True
    """False is the paper's ablation M2: batch normalisation instead of LFTModule."""

    @property
    def channels(self) -> int:
        return 3 if self.input == "rgb" else 1

    @property
    def small_kernel(self) -> int:
        return 1 if self.folded else 3


PRESETS = {
    "kiosk": NetworkConfig(),
    "paper": NetworkConfig(input="rgb", folded=False, widths=(64, 128, 256), context_grid=32),
}
