"""The data that flows through the kiosk: pixels together with how they were taken."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from deglare.calibration import Calibration
from deglare.sensor import Sensor

Grey = NDArray[np.uint8]
"""An 8-bit image, (height, width)."""
Raw = NDArray[np.uint8] | NDArray[np.uint16]
"""Linear sensor data, (height, width). 16-bit data has its significant bits at the top."""
Floats = NDArray[np.float32]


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
class FrameSequence:
    """One document's raw frames: one under each light, or a single exposure."""

    frames: tuple[Frame, ...]
    sensor: Sensor = field(default_factory=Sensor)
    dpi: float | None = None
    document_id: str | None = None
    calibration: Calibration | None = None

    @property
    def reference(self) -> Frame:
        """The frame with the most banks lit. A capture has its geometry and its light."""
        return max(self.frames, key=lambda frame: -1 if frame.lights == () else len(frame.lights or ()))


@dataclass(frozen=True)
class Photo:
    """A picture from an ordinary camera or scanner."""

    pixels: NDArray[np.uint8]
    """(height, width) of grey, or (height, width, 3) of RGB."""
    dpi: float | None = None

    @classmethod
    def from_pixels(cls, pixels: Raw, dpi: float | None = None) -> "Photo":
        if pixels.dtype == np.uint16:
            pixels = np.rint(pixels * np.float32(1 / 257))
        return cls(np.asarray(pixels, np.uint8), dpi)
