"""Watching live frames for the moment to capture: once for each document put down.

Each frame costs only a thumbnail. The platen is surveyed once each time that the scene comes to rest.
"""

import math
from typing import Literal

import cv2
import numpy as np

from deglare.calibration import Calibration
from deglare.config.daemon import CaptureConfig
from deglare.frames import Floats, Frame
from deglare.imaging.levels import platen_levels, to_grey
from deglare.imaging.resample import shrink
from deglare.mqtt.capture_result import Verdict
from deglare.placement.survey import Survey
from deglare.sensor import Sensor

Signal = Literal["placed", "capture", "removed"]

_LOOK_EVERY_S = 0.05
_GONE_S = 0.15
"""For so long a bare platen is a removal, even if the next document is already on its way."""
_THUMBNAIL_WIDTH = 306
_MOVED = 0.003
"""The share of a thumbnail that may change in a still scene."""


class PlacementDetector:
    def __init__(self, config: CaptureConfig, calibration: Calibration | None = None) -> None:
        self._config, self.calibration = config, calibration
        self._looked_at = self._still_since = self._occupied_at = -math.inf
        self._bare_looks = 0
        self._still: Floats | None = None
        """The scene when it last stopped changing."""
        self._survey: Survey | None = None
        """Of that scene."""
        self._settled = False
        """That scene has been dealt with."""
        self._placed: tuple[Survey, Floats] | None = None
        self._verdict: Verdict | None = None
        """Of the placed document's last capture; None while it still needs one."""
        self._forced: Verdict | None = None
        """Of a capture made before the present scene was dealt with."""

    def update(self, frame: Frame, sensor: Sensor) -> list[Signal]:
        """Take a raw live frame, timed by its `exposed_at`. A page turn gives all three signals, in order."""
        now = frame.exposed_at
        if 0 <= now - self._looked_at < _LOOK_EVERY_S:
            return []
        self._looked_at = now
        view = _thumbnail(frame)
        if self._still is None or _differ(self._still, view):
            self._still, self._still_since = view, now
            self._survey, self._settled, self._forced = None, False, None
        if self._is_gone(view, now):
            return self._remove()
        still_s = now - self._still_since
        if self._settled or still_s < self._config.still_s:
            return []

        if self._survey is None:
            platen = platen_levels(frame, self.calibration)
            self._survey = Survey(to_grey(frame.pixels, sensor, self.calibration), platen)
        if self._survey.has_hand and still_s < self._config.still_s + self._config.hand_wait_s:
            return []
        self._settled = True
        return self._place(self._survey, view) if self._survey.has_document else self._remove()

    def captured(self, verdict: Verdict) -> None:
        """A capture, forced or not, was published. After `retake`, moving the page asks for another."""
        if self._settled:
            self._verdict = verdict
        else:
            self._forced = verdict

    def retake(self) -> None:
        """The capture failed or was spoiled: ask for it again, once the scene has been still anew."""
        self._still = self._verdict = None

    def _is_gone(self, view: Floats, now: float) -> bool:
        darkest, middle, lightest = np.percentile(view[::3, ::3], (0.5, 50, 99.5))
        if lightest > 1.5 * middle + 4 or darkest < 0.6 * middle - 4:
            self._occupied_at, self._bare_looks = now, 0
            return False
        self._bare_looks += 1
        if self._placed is None or self._bare_looks < 2 or now - self._occupied_at < _GONE_S:
            return False
        return _differ(self._placed[1], view) and middle < 0.5 * np.percentile(self._placed[1], 99.5)

    def _place(self, survey: Survey, view: Floats) -> list[Signal]:
        signals: list[Signal] = []
        moved = self._placed is None or _differ(self._placed[1], view)
        if self._placed is None or (moved and not survey.same_document(self._placed[0])):
            signals = [*self._remove(), "placed"]
        self._placed = (survey, view)
        if self._forced:
            self._verdict = self._forced
        elif self._config.automatic and (self._verdict is None or (moved and self._verdict == "retake")):
            self._verdict = "ok"  # until we hear otherwise
            signals.append("capture")
        return signals

    def _remove(self) -> list[Signal]:
        was_placed, self._placed, self._verdict = self._placed, None, None
        return ["removed"] if was_placed else []


def _thumbnail(frame: Frame) -> Floats:
    pixels: np.ndarray = frame.pixels
    factor = 2 * max(pixels.shape[1] // (2 * _THUMBNAIL_WIDTH), 1)
    while factor % 2 == 0 and factor > 1:  # halving is OpenCV's fastest path, and averages the four angles
        height, width = (side // 2 for side in pixels.shape)
        pixels = np.asarray(
            cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        )
        factor //= 2
    return shrink(pixels, factor) * np.float32(255 / np.iinfo(frame.pixels.dtype).max)


def _differ(before: Floats, after: Floats) -> bool:
    """Whether more has changed than the exposure or the room's light."""
    if before.shape != after.shape:
        return True
    some, others = before[::4, ::4], after[::4, ::4]
    lit = (some >= np.percentile(some, 75)) & (np.maximum(some, others) < 230)
    gain = float(np.median((others[lit] + 1) / (some[lit] + 1))) if lit.any() else 1.0
    expected = np.minimum(before * np.float32(np.clip(gain, 0.5, 2)), 255)
    return bool(np.mean(np.abs(after - expected) > 0.1 * np.maximum(after, expected) + 4) > _MOVED)
