"""What the daemon asks of a camera and its lights."""

from dataclasses import dataclass
from typing import Protocol

from deglare.calibration import Calibration
from deglare.frames import Frame, FrameSequence
from deglare.sensor import Sensor


@dataclass(frozen=True)
class CameraHealth:
    fault: str | None = None
    """A short code, such as `no_camera`; None while all is well. Frames still flow under `lost_frames`."""
    message: str = ""
    """The fault's cause and cure."""
    dropped: int = 0
    """Frames since the start that were taken but never handed out."""
    temperature_c: float | None = None


class Camera(Protocol):
    @property
    def sensor(self) -> Sensor | None:
        """None until a camera has been opened."""

    @property
    def calibration(self) -> Calibration | None:
        """The calibration in force: the rig's, if it has one that fits the camera's frames."""

    def latest(self, timeout_s: float) -> Frame | None:
        """The newest live frame not yet handed out, or None. The caller owns its pixels."""

    def sequence(self) -> FrameSequence:
        """Every bank lit, LEDs off, then each bank alone. Bounded in time; raises CameraError."""

    def set_paused(self, paused: bool) -> None:
        """While paused the LEDs are off and no live frames come."""

    def health(self) -> CameraHealth: ...

    def close(self) -> None: ...
