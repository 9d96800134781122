"""Takes frames under a chosen light and exposure, and labels each with what it really had."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from deglare.camera.ipc import LINK_CURE, Setup, Shot
from deglare.camera.mains import Mains
from deglare.camera.worker.burst import Burst
from deglare.camera.worker.exposure_time import ExposureTime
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
_TRANSFER_S = 0.2


class Shutter:
    def __init__(self, nodes: Nodes, stream: Stream, banks: Banks, setup: Setup, mains: Mains) -> None:
        self._stream, self._banks, self._setup = stream, banks, setup
        self._exposure = ExposureTime(nodes)
        self._burst = Burst(stream, self._exposure, banks, setup, mains)
        self._unfenced = False

    def prepare(self, lights: tuple[int, ...], exposure_us: float, fps: float | None, strobed: bool) -> None:
        """Set up the frames that follow: free-running at `fps`, or with None, one for each trigger."""
        stream, before_s = self._stream, self._exposure.setting.longest_s
        if fps is None:
            stream.set_triggered(True, before_s)
        setting = self._exposure.set(exposure_us)
        period_s = 1 / fps if fps else setting.seconds + self._setup.readout_s
        unchanged = lights == self._banks.lit and not stream.triggered
        self._banks.light(lights, min(1.0, setting.seconds / period_s) if strobed else None)
        if fps:
            stream.set_triggered(False, before_s)
        # Where frames tell their own exposure, changing just that need not interrupt the live view.
        self._unfenced = bool(fps and unchanged and stream.running and stream.reports_exposure)
        if not self._unfenced:
            time.sleep(self._banks.settle_s)
            stream.fence(setting.longest_s)

    def next_frame(self, use: Callable[[Frame], T], patience: int = 1) -> T | None:
        """Lend the next frame to `use`. None if it was lost, or its exposure is in doubt."""
        stream, setting = self._stream, self._exposure.setting
        lights = self._banks.lit if self._banks.all else None
        triggered = stream.trigger()

        def labelled(frame: Frame) -> T | None:
            if not frame.exposure_us and self._unfenced:
                return None
            if not (setting.admits(frame) or frame.exposure_us):
                return None
            exposure_us = frame.exposure_us or setting.us
            exposure_s = (exposure_us or 0) / 1e6
            if stream.triggered:
                stream.clock.learn(frame.exposed_at, triggered, exposure_s)
            ended = frame.exposed_at + (exposure_s if stream.clock.stamps_end is False else 0)
            return use(replace(frame, lights=lights, exposure_us=exposure_us, exposed_at=ended))

        result = stream.fetch(self._timeout_s(patience), labelled)
        # A triggered frame may only be late. And chunks may have failed since we relied on them.
        if result is None and (stream.triggered or (self._unfenced and not stream.reports_exposure)):
            self._unfenced = False
            stream.fence(setting.longest_s)
        return result

    def take(self, shots: list[Shot], deadline: float) -> list[Frame]:
        """A frame to keep for each shot, taken again for as long as it is lost or has the wrong exposure."""
        for lights, exposure_us in shots:
            if lights and (problem := self._banks.too_long(exposure_us)):
                raise CameraError(problem)
        frames: dict[int, Frame] = {}
        self._burst.forget()
        patience = 1
        while missing := {number: shot for number, shot in enumerate(shots) if number not in frames}:
            if time.monotonic() > deadline:
                raise CameraError(f"the camera delivered no whole frame in time: {LINK_CURE}")
            self._refuse_if_resting()
            overlapped = self._setup.can_overlap and self._stream.clock.stamps_end is not None
            taken = (self._take_burst if overlapped else self._take_first)(missing, patience)
            frames = taken | frames
            patience = 1 if taken else patience + 1
        return [frames[number] for number in range(len(shots))]

    def is_current(self, frame: Frame) -> bool:
        """Whether the last change of exposure had reached the sensor."""
        return self._exposure.setting.matches(frame.exposure_us)

    def _take_burst(self, shots: dict[int, Shot], patience: int) -> dict[int, Frame]:
        self._stream.set_triggered(True, self._exposure.setting.longest_s)
        self._stream.fence(0)
        timeout_s = self._timeout_s(patience) + max(exposure_us for _, exposure_us in shots.values()) / 1e6
        return self._burst.take(shots, timeout_s, self._refuse_if_resting)

    def _take_first(self, shots: dict[int, Shot], patience: int) -> dict[int, Frame]:
        """On any camera: the lights stay as they are until the frame has come."""
        number, shot = next(iter(shots.items()))
        self.prepare(*shot, fps=None, strobed=True)
        frame = self.next_frame(lambda lent: replace(lent, pixels=lent.pixels.copy()), patience)
        return {number: frame} if frame and self.is_current(frame) else {}

    def _timeout_s(self, patience: int) -> float:
        return patience * _TRANSFER_S + self._exposure.setting.longest_s + 2 * self._setup.readout_s

    def _refuse_if_resting(self) -> None:
        if self._banks.resting():
            raise CameraError(RESTING)
