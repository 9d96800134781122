"""Live frames on their way through the back end."""

import time
from collections import deque

from deglare.calibration import Calibration
from deglare.daemon.encoder import Cleaned, Encoder
from deglare.daemon.model_loader import ModelLoader
from deglare.frames import Frame, Grey
from deglare.imaging.levels import to_grey
from deglare.sensor import Sensor

SPARING_FRAMES = 3.8
"""While a capture is processed, live frames rest for this many of their own durations between two."""
LONGEST_SPARING_S = 0.19
DELIVERY_S = 0.05
"""A capture needs the processor for about this long after it is stored, on its way through the broker."""


class Pace:
    """Picks frames so that they average `fps`, whatever the camera's own rate."""

    def __init__(self, fps: float) -> None:
        self._fps = fps
        self._next = 0.0

    def is_due(self, now: float) -> bool:
        return bool(self._fps) and now >= self._next

    def takes(self, now: float) -> bool:
        if not self.is_due(now):
            return False
        # Counting from when the frame was due, not from now, lets a late one be followed by an early one.
        self._next = max(self._next + 1 / self._fps, now + 0.25 / self._fps)
        return True


class LiveStream:
    """Keeps the back end full, so that on a GPU one frame is copied while the last is computed."""

    def __init__(self, max_fps: float, model: ModelLoader, encoder: Encoder) -> None:
        self._pace, self._model, self._encoder = Pace(max_fps), model, encoder
        self.in_flight: deque[tuple[Frame, Grey, float]] = deque()
        self._collected_at = self._usual_s = self._spares_until = 0.0
        self.exposed_at = 0.0
        """Of the last frame that was submitted."""

    @property
    def is_due(self) -> bool:
        """Whether a frame would be cleaned now. One that would not be published is not cleaned either."""
        now, rest_s = time.monotonic(), min(SPARING_FRAMES * self._usual_s, LONGEST_SPARING_S)
        resting = now < self._spares_until and (self.in_flight or now - self._collected_at < rest_s)
        return not resting and self._encoder.is_connected and self._pace.is_due(now)

    def give_way(self) -> None:
        """Say that a capture is being processed."""
        self._spares_until = time.monotonic() + DELIVERY_S

    def stop_giving_way(self) -> None:
        self._spares_until = 0.0

    def submit(self, frame: Frame, sensor: Sensor, calibration: Calibration | None) -> None:
        if not (self.is_due and self._pace.takes(frame.exposed_at)):
            self.drain()
            return
        raw = to_grey(frame.pixels, sensor, calibration)
        self.exposed_at = frame.exposed_at
        self.in_flight.append((frame, raw, time.monotonic()))
        self._model.backend.submit(raw)
        if len(self.in_flight) >= self._model.backend.depth:
            self._collect()

    def drain(self) -> None:
        while self.in_flight:
            self._collect()

    def _collect(self) -> None:
        frame, raw, submitted_at = self.in_flight.popleft()
        image = self._model.backend.collect()
        self._collected_at = time.monotonic()
        model_s = self._collected_at - submitted_at
        if submitted_at > self._spares_until:
            self._usual_s += 0.2 * (model_s - self._usual_s)
        self._encoder.offer(Cleaned(image, raw, frame.frame_id, frame.exposed_at, model_s))
