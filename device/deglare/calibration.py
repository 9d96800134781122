"""What `deglare calibrate` measured about a rig. Every part is optional."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Grid = list[list[float]]
"""A coarse map that covers the whole frame; resize it linearly to use it."""


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Bank(_Part):
    shading: Grid
    """How brightly this bank alone lights a blank sheet, with a mean of 1."""
    polarizer_deg: float | None = None


class Lens(_Part):
    """Radial distortion, in OpenCV's model."""

    focal_px: float
    centre: tuple[float, float]
    k1: float
    k2: float = 0.0


class Calibration(_Part):
    format: Literal[1] = 1
    shape: tuple[int, int]
    """Height and width of the frames that it was measured on."""
    black_level: float | None = None
    """As a share of full scale."""
    defects: list[tuple[int, int]] = []
    """x and y of each hot or dead pixel."""
    banks: dict[int, Bank] = {}
    platen: Grid | None = None
    """The empty platen under every bank, as shares of full scale per millisecond of exposure at 0 dB."""
    lens: Lens | None = None
    dpi: float | None = None
