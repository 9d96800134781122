"""Watching live frames for the moment to capture: once for each document put down."""

from typing import Literal

import cv2
import numpy as np

from deglare.calibration import Calibration
from deglare.config.capture import CaptureConfig
from deglare.document.result import Verdict
from deglare.frames import Frame, Sensor

Signal = Literal["placed", "capture", "removed"]


class PlacementDetector:
    def __init__(self, config: CaptureConfig, calibration: Calibration | None = None) -> None:
        self._config = config
        self._anchor: np.ndarray | None = None
        self._taken: np.ndarray | None = None
        self._since = 0.0
        self._again = False

    def update(self, frame: Frame, sensor: Sensor) -> list[Signal]:
        view = cv2.resize(frame.pixels, (153, 128), interpolation=cv2.INTER_AREA).astype(np.float32)
        view *= 255 / np.iinfo(frame.pixels.dtype).max
        if self._anchor is None or np.abs(view - self._anchor).mean() > 1:
            self._anchor, self._since = view, frame.exposed_at
        if frame.exposed_at - self._since < self._config.still_s:
            return []
        signals: list[Signal] = []
        if self._taken is not None and np.abs(view - self._taken).mean() > 1:
            self._taken = None
            signals.append("removed")
        if self._taken is None and view.std() > 5:
            self._taken, self._again = view, True
            signals.append("placed")
        if self._again and self._config.automatic:
            signals.append("capture")
        self._again = False
        return signals

    def captured(self, verdict: Verdict) -> None:
        pass

    def retake(self) -> None:
        self._again = True
