"""What the daemon and the camera process say to each other, and the faults that it can report."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from deglare.config.camera import CameraConfig
from deglare.config.lights import LightsConfig
from deglare.errors import CameraError
from deglare.sensor import Sensor

Code = Literal[
    "no_producer",
    "no_camera",
    "camera_busy",
    "camera_unsupported",
    "camera_error",
    "camera_hung",
    "camera_crashed",
    "no_frames",
    "incomplete_frames",
    "lost_frames",
    "lights_failed",
    "lights_duty",
]

Shot = tuple[tuple[int, ...], float]
"""The banks to light, and the exposure in µs."""

OPEN_DEADLINE_S = 30
LINK_CURE = "use a short USB 3 cable with no hub, and run `deglare doctor` to check usbfs"


class CameraFault(CameraError):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Startup(_Message):
    """The camera process's one argument."""

    camera: CameraConfig
    lights: LightsConfig
    socket: int
    ring: tuple[int, int]
    """Like `socket`, inherited file descriptors."""
    reset: bool
    """Reset the camera and end, instead of running it."""


class Settings(_Message):
    """From the daemon, at the start and at each change."""

    paused: bool = False
    black_share: float = 0.0


class FrameRequest(_Message):
    """From the daemon. It is answered with a sequence or an error."""

    shots: list[Shot] | None
    """None asks for the usual sequence."""


class Setup(_Message):
    """What the camera agreed to."""

    sensor: Sensor
    shape: tuple[int, int]
    pixel_format: str
    pixel_bytes: int
    gain_db: float
    fps: float
    readout_s: float
    """The least time from one frame to the next."""
    can_trigger: bool
    can_overlap: bool
    """Whether a trigger is obeyed during a readout."""
    formats: tuple[str, ...]
    chunks: bool


class CameraInfo(Setup):
    """What the open camera is, and what it was set to."""

    vendor: str | None
    model: str | None
    serial_number: str | None
    firmware: str | None
    transport: str | None
    producer: str
    link_speed: int | None
    """In bytes a second."""
    banks: int
    strobed: bool


class Report(_Message):
    """From the camera process, several times a second, as its heartbeat."""

    next_within_s: float = OPEN_DEADLINE_S
    flowing: bool = False
    """Whether the camera has shown that it delivers frames."""
    fault: Code | None = None
    message: str = ""
    missed: int = 0
    temperature_c: float | None = None
    exposure_us: float | None = None
    fps: float | None = None
    """Live frames that arrived in a second, lately."""
    uses_chunks: bool = False
    uses_clock: bool = False
    stamps_end: bool | None = None
    """Whether timestamps are those of an exposure's end. Sequences are overlapped once that is known."""
    mains_hz: int | None = None
    camera: CameraInfo | None = None

    def updated(self, **changes: object) -> "Report":
        return self.model_copy(update=changes)
