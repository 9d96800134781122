"""Takes frames under a chosen light and exposure, and labels each with what it really had."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from deglare.camera.ipc import LINK_CURE, Setup
from deglare.camera.worker.nodes import Nodes
from deglare.camera.worker.stream import Stream
from deglare.errors import CameraError
from deglare.frames import Frame
from deglare.lights.banks import Banks

T = TypeVar("T")

RESTING = (
    "the LEDs are resting, having passed lights.max_duty: strobe them at 70 fps or more, "
    "or raise the limit if they are rated for it"
)
_LED_SETTLE_S = 0.001
_TRANSFER_S = 0.2


class Shutter:
    def __init__(self, nodes: Nodes, stream: Stream, banks: Banks, setup: Setup) -> None:
        self._nodes, self._stream, self._banks, self._setup = nodes, stream, banks, setup
        self.exposure_us: float | None = nodes.get("ExposureTime")
        """As the camera rounded it; None if it has no such setting."""

    @property
    def exposure_s(self) -> float:
        return (self.exposure_us or 0) / 1e6

    def prepare(self, lights: tuple[int, ...], exposure_us: float, fps: float | None, strobed: bool) -> None:
        """Set up the frames that follow: free-running at `fps`, or with None, one for each trigger."""
        before_s = self.exposure_s
        if fps is None:
            self._stream.set_triggered(True, before_s)
        self.exposure_us = self._nodes.set_nearest("ExposureTime", exposure_us)
        period_s = 1 / fps if fps else self.exposure_s + self._setup.readout_s
        unchanged = lights == self._banks.lit and not self._stream.triggered
        self._banks.light(lights, min(1.0, self.exposure_s / period_s) if strobed else None)
        if fps:
            self._stream.set_triggered(False, before_s)
        # Where frames tell their own exposure, changing just that need not interrupt the live view.
        if not (fps and unchanged and self._stream.running and self._stream.reports_exposure):
            time.sleep(_LED_SETTLE_S)
            self._stream.fence(max(before_s, self.exposure_s))

    def next_frame(self, use: Callable[[Frame], T], patience: int = 1) -> T | None:
        """Lend the next frame to `use`. None if it was lost."""
        timeout_s = patience * _TRANSFER_S + self.exposure_s + 2 * self._setup.readout_s
        lights = self._banks.lit if self._banks.all else None

        def labelled(frame: Frame) -> T:
            return use(replace(frame, lights=lights, exposure_us=frame.exposure_us or self.exposure_us))

        self._stream.trigger()
        result = self._stream.fetch(timeout_s, labelled)
        if result is None and self._stream.triggered:
            self._stream.fence(self.exposure_s)  # The frame may only be late.
        return result

    def take(self, lights: tuple[int, ...], exposure_us: float, deadline: float) -> Frame:
        """One frame to keep, taken again for as long as it is lost or has the wrong exposure."""
        self._refuse_if_resting()
        self.prepare(lights, exposure_us, fps=None, strobed=True)
        attempts = 0
        while time.monotonic() < deadline:
            attempts += 1
            frame = self.next_frame(lambda lent: replace(lent, pixels=lent.pixels.copy()), attempts)
            if frame and self.is_current(frame):
                return frame
            self._refuse_if_resting()
        raise CameraError(f"the camera delivered no whole frame in time: {LINK_CURE}")

    def is_current(self, frame: Frame) -> bool:
        """Whether the last change of exposure had reached the sensor. Sensors round it to whole rows."""
        wanted_us = self.exposure_us or 0
        return abs((frame.exposure_us or 0) - wanted_us) <= 20 + 0.02 * wanted_us

    def _refuse_if_resting(self) -> None:
        if self._banks.resting():
            raise CameraError(RESTING)
