"""Live frames on their way through the back end."""

import time
from collections import deque

from deglare.calibration import Calibration
from deglare.daemon.encoder import Cleaned, Encoder
from deglare.daemon.model_loader import ModelLoader
from deglare.frames import Frame, Grey
from deglare.imaging.levels import to_grey
from deglare.sensor import Sensor

SPARING_FRAMES = 4.9
"""While a capture is processed, a live frame is begun only this many of its own durations after the last."""
LONGEST_SPARING_S = 0.24


class Pace:
    """Picks frames so that they average `fps`, whatever the camera's own rate."""

    def __init__(self, fps: float) -> None:
        self._fps = fps
        self._next = 0.0

    def takes(self, now: float) -> bool:
        if not self._fps or now < self._next:
            return False
        # Counting from when the frame was due, not from now, lets a late one be followed by an early one.
        self._next = max(self._next + 1 / self._fps, now + 0.25 / self._fps)
        return True


class LiveStream:
    """Keeps the back end full, so that on a GPU one frame is copied while the last is computed."""

    def __init__(self, max_fps: float, model: ModelLoader, encoder: Encoder) -> None:
        self._pace, self._model, self._encoder = Pace(max_fps), model, encoder
        self.in_flight: deque[tuple[Frame, Grey, float]] = deque()
        self._submitted_at = self._usual_s = 0.0
        self._sparing = False
        self.exposed_at = 0.0
        """Of the last frame that was submitted."""

    def submit(self, frame: Frame, sensor: Sensor, calibration: Calibration | None, sparingly: bool) -> None:
        """A frame that would not be published is not cleaned either. `sparingly` gives way to a capture."""
        self._sparing = sparingly
        gap_s = min(SPARING_FRAMES * self._usual_s, LONGEST_SPARING_S) if sparingly else 0
        too_soon = time.monotonic() - self._submitted_at < gap_s
        if too_soon or not (self._encoder.is_connected and self._pace.takes(frame.exposed_at)):
            self.drain()
            return
        raw = to_grey(frame.pixels, sensor, calibration)
        self._submitted_at, self.exposed_at = time.monotonic(), frame.exposed_at
        self.in_flight.append((frame, raw, self._submitted_at))
        self._model.backend.submit(raw)
        if len(self.in_flight) >= self._model.backend.depth:
            self._collect()

    def drain(self) -> None:
        while self.in_flight:
            self._collect()

    def _collect(self) -> None:
        frame, raw, submitted_at = self.in_flight.popleft()
        image = self._model.backend.collect()
        model_s = time.monotonic() - submitted_at
        if not self._sparing:
            self._usual_s += 0.2 * (model_s - self._usual_s)
        self._encoder.offer(Cleaned(image, raw, frame.frame_id, frame.exposed_at, model_s))
