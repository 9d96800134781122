"""What switches the banks, and what that needs from the camera."""

from typing import Literal, Protocol

from deglare.errors import CameraError

Drive = Literal["off", "steady", "strobe"]


class LightsError(CameraError):
    """The lines that switch the LEDs cannot be driven."""


class Outputs(Protocol):
    """The camera's output lines."""

    def drive(self, line: str, drive: Drive) -> None: ...


class Switch(Protocol):
    def light(self, banks: tuple[int, ...], strobed: bool) -> None:
        """Light these banks and no other: all the time, or, where wired, only while the camera exposes."""
