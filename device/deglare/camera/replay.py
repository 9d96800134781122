"""A camera made of files: each capture folder or mosaic is put down, held and taken away, endlessly."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from deglare.camera.protocol import CameraHealth
from deglare.config.daemon import ReplayConfig
from deglare.errors import InputError
from deglare.files.inputs import find_inputs, load_input
from deglare.frames import Frame, FrameSequence
from deglare.sensor import Sensor

log = logging.getLogger(__name__)

PLATEN_LEVEL = 8 / 255
EXTRA_FRAMES = 4
"""Shown when a hold or gap is over, so that on a slow machine the placement detector still sees it."""
STALL_S = 0.25
"""Of a time without a frame taken, as at the daemon's start, only so much counts towards a hold or gap."""


def load_sequence(path: Path) -> FrameSequence:
    """A capture folder, or a lossless grey image of any size as a mosaic."""
    sequence = load_input(path, None if path.suffix.lower() in (".jpg", ".jpeg") else "mosaic")
    if not isinstance(sequence, FrameSequence):
        raise InputError(f"{path}: a photo is not a raw frame; use `deglare clean` for it")
    return sequence


class ReplayCamera:
    def __init__(self, folder: Path, config: ReplayConfig) -> None:
        self._config = config
        self._paths = find_inputs(folder)
        self._reader = ThreadPoolExecutor(1, "replay")
        self._in_gap, self._extra = False, 0
        self._until: float | None = None
        self._show(self._read_next())
        self._began = time.monotonic()
        self._frame_id = self._dropped = 0
        self._paused = False

    @property
    def sensor(self) -> Sensor:
        return self._sequence.sensor

    @property
    def calibration(self) -> None:
        """A calibration describes a rig's camera; a replayed sequence carries its own."""

    def latest(self, timeout_s: float) -> Frame | None:
        wait_s = self._exposure_end(self._frame_id + 1) - time.monotonic()
        if self._paused or wait_s > timeout_s:
            time.sleep(timeout_s)
            return None
        time.sleep(max(wait_s, 0))
        newest = max(self._frame_id + 1, self._frames_so_far())
        dropped = newest - self._frame_id - 1
        self._dropped += dropped
        if self._until is not None:
            self._until += max(dropped / self._config.fps - STALL_S, 0)
        self._frame_id = newest
        self._advance(self._exposure_end(newest))
        frame = (
            self._bare(self._live) if self._in_gap else replace(self._live, pixels=self._live.pixels.copy())
        )
        return replace(frame, frame_id=newest, exposed_at=self._exposure_end(newest))

    def sequence(self) -> FrameSequence:
        """Of what the last live frame showed."""
        if not self._in_gap:
            return self._sequence
        return replace(self._sequence, frames=(self._bare(self._live),), document_id=None, calibration=None)

    def set_paused(self, paused: bool) -> None:
        if self._paused and not paused:
            self._frame_id = self._frames_so_far()
        self._paused = paused

    def health(self) -> CameraHealth:
        return CameraHealth(dropped=self._dropped)

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)

    def _bare(self, frame: Frame) -> Frame:
        black, full_scale = self.sensor.black_level, np.iinfo(frame.pixels.dtype).max
        return replace(frame, pixels=np.full_like(frame.pixels, black + PLATEN_LEVEL * (full_scale - black)))

    def _frames_so_far(self) -> int:
        return int((time.monotonic() - self._began) * self._config.fps)

    def _exposure_end(self, frame_id: int) -> float:
        return self._began + frame_id / self._config.fps

    def _advance(self, now: float) -> None:
        if self._extra >= EXTRA_FRAMES:
            if not self._in_gap and self._config.gap_s:
                self._in_gap, self._until, self._extra = True, None, 0
            elif self._next.done():
                self._show(self._next.result())
        if self._until is None:
            self._until = now + (self._config.gap_s if self._in_gap else self._config.hold_s)
        self._extra += now >= self._until

    def _show(self, sequence: FrameSequence) -> None:
        self._sequence = sequence
        self._live = sequence.reference
        self._in_gap, self._until, self._extra = False, None, 0
        self._next = self._reader.submit(self._read_next)

    def _read_next(self) -> FrameSequence:
        """A bad file is named and left out from then on; when none is left, its error is raised."""
        while True:
            path = self._paths.pop(0)
            try:
                sequence = load_sequence(path)
            except InputError as error:
                if not self._paths:
                    raise
                log.warning("Not replaying %s", error)
            else:
                self._paths.append(path)
                return sequence
