"""What can be wrong with a camera, as `status` names it."""

from typing import Literal

from deglare.errors import CameraError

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

LINK_CURE = "use a short USB 3 cable with no hub, and run `deglare doctor` to check usbfs"


class CameraFault(CameraError):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
