"""The sizes and switches of a HighlightRNet."""

from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

from deglare.inference.bundle import Input


class NetworkConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    input: Input = "mosaic"
    folded: bool = True
    """Work on 4×4 blocks of pixels as channels, with 1×1 kernels in gates and at the finest size."""
    lean: bool = False
    """For mosaics: 8×8 blocks, and layers that can run in int8."""
    deep: bool = False
    """A lean network that sees further: its trunk runs at half the size, it is told about the paper round
    each place, and it mends in patches that overlap. Without this it is slower and worse."""
    widths: tuple[PositiveInt, PositiveInt, PositiveInt] = (16, 16, 24)
    """Channels at the trunk's finest size, at half of it, and at a quarter."""
    context_grid: PositiveInt = 8
    """Side of the grid that CFBlock scans and attends on."""
    cfblock: bool = True
    """False is the paper's ablation M1."""
    lft: bool = True
    """False is the paper's ablation M2: batch normalisation instead of LFTModule."""

    @model_validator(mode="after")
    def _lean_suits(self) -> "NetworkConfig":
        if self.lean and not (self.folded and self.input == "mosaic"):
            raise ValueError('a lean network is folded, and has input = "mosaic"')
        if self.deep and not self.lean:
            raise ValueError("only a lean network can be deep")
        return self

    @property
    def channels(self) -> int:
        return 3 if self.input == "rgb" else 1

    @property
    def small_kernel(self) -> int:
        return 1 if self.folded else 3


PRESETS = {
    "lean": NetworkConfig(lean=True, deep=True, widths=(48, 48, 48), context_grid=4),
    "kiosk": NetworkConfig(),
    "paper": NetworkConfig(input="rgb", folded=False, widths=(64, 128, 256), context_grid=32),
}
