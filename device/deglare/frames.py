"""The data that flows through the kiosk: pixels together with how they were taken."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from deglare.calibration import Calibration

Grey = NDArray[np.uint8]
"""An 8-bit image, (height, width)."""
Raw = NDArray[np.uint8] | NDArray[np.uint16]
"""Linear sensor data, (height, width). 16-bit data has its significant bits at the top."""
Floats = NDArray[np.float32]

ModelKind = Literal["mosaic", "grey"]

SENSOR_SHAPE = (2048, 2448)
"""Height and width of an IMX250MZR frame."""
SONY_LAYOUT = (90, 45, 135, 0)
"""Polarizer angles of a 2×2 cell in reading order, in degrees."""


@dataclass(frozen=True)
class Sensor:
    kind: Literal["polarized", "mono"] = "polarized"
    layout: tuple[int, int, int, int] = SONY_LAYOUT
    bits: int | None = None
    """Significant bits; None means the full range of the pixels' type."""
    black_level: float = 0.0
    """In the pixels' own units."""

    @property
    def model_kind(self) -> ModelKind:
        return "mosaic" if self.kind == "polarized" else "grey"


@dataclass(frozen=True)
class Frame:
    pixels: Raw
    lights: tuple[int, ...] | None = None
    """The LED banks that really lit it: () for a dark frame, None where that is unknown."""
    exposure_us: float | None = None
    gain_db: float = 0.0
    frame_id: int = 0
    exposed_at: float = 0.0
    """`time.monotonic()` at the end of the exposure."""


@dataclass(frozen=True)
class Capture:
    """One document's frames: a whole lighting sequence, or a single exposure."""

    frames: tuple[Frame, ...]
    sensor: Sensor = field(default_factory=Sensor)
    dpi: float | None = None
    document_id: str | None = None
    calibration: Calibration | None = None
