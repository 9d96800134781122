"""The camera's stream of buffers, and the proof of when each was exposed.

Frames get lost and arrive late, so counting them says nothing about their light. Instead, after every
change of light we raise a fence, which no frame from before it can pass.
"""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from genicam import genapi
from harvesters.core import Callback, ImageAcquirer

from deglare.camera.ipc import CameraFault, Setup
from deglare.camera.worker.clock import DeviceClock
from deglare.camera.worker.nodes import GENICAM_ERRORS, Nodes
from deglare.frames import Frame

log = logging.getLogger(__name__)

T = TypeVar("T")
Heartbeat = Callable[[float], None]
"""Tells the supervisor that it will hear from us again within so many seconds."""

_SPARE_BUFFERS = 4
"""For the live frames that are still on their way when a burst begins, and a spare frame."""
FETCH_DEADLINE_S = 2
RESTART_DEADLINE_S = 10


def _optional(module: Any, name: str) -> Any:
    """Producers implement different parts of a buffer's or a stream's information."""
    try:
        return getattr(module, name)
    except GENICAM_ERRORS:
        return None


class _Tally(Callback):
    count = 0

    def emit(self, context: object = None) -> None:
        self.count += 1


class Stream:
    def __init__(
        self, acquirer: ImageAcquirer, nodes: Nodes, setup: Setup, heartbeat: Heartbeat, capacity: int
    ):
        """So many frames, `capacity`, may be triggered before any is fetched."""
        self.capacity = capacity
        self._acquirer, self._nodes, self._setup, self._heartbeat = acquirer, nodes, setup, heartbeat
        self.clock = DeviceClock(nodes, acquirer.device.tl_type)
        self._chunks = None
        if setup.chunks and acquirer.device.tl_type == "U3V":
            self._chunks = genapi.ChunkAdapterU3V(acquirer.remote_device.node_map)
        self._incomplete = _Tally()
        self._fence_ns = self._underruns = 0
        self._last_id: int | None = None
        self._in_flight = False
        self.triggered = False
        self.missed = 0
        """Frames that the camera took and `fetch` never gave out."""
        self.lost = 0
        """Those of them that the link lost, though we had a buffer ready."""
        acquirer.add_callback(acquirer.Events.INCOMPLETE_BUFFER, self._incomplete)
        acquirer.num_buffers = max(capacity + _SPARE_BUFFERS, acquirer.min_num_buffers)
        Nodes(acquirer.data_streams[0].node_map).offer("StreamBufferHandlingMode", "OldestFirst")

    @property
    def incomplete(self) -> int:
        return self._incomplete.count

    @property
    def running(self) -> bool:
        return self._acquirer.is_acquiring()

    @property
    def reports_exposure(self) -> bool:
        return self._chunks is not None

    def set_triggered(self, triggered: bool, exposure_s: float) -> None:
        """Once triggered, the sensor is idle: it has finished the exposure that it was making."""
        if not self._setup.can_trigger or triggered == self.triggered:
            return
        if not self.clock.trusted or not self._nodes.writable("TriggerMode"):
            self.stop()
        self._nodes.set("TriggerMode", "On" if triggered else "Off")
        self._nodes.offer("AcquisitionFrameRateEnable", not triggered)  # It would swallow quick triggers.
        if triggered:
            time.sleep(exposure_s + self._setup.readout_s)
        else:
            self._nodes.set_nearest("AcquisitionFrameRate", self._setup.fps)
        self.triggered, self._in_flight = triggered, True

    def stop(self) -> None:
        if self.running:
            self._heartbeat(RESTART_DEADLINE_S)
            self._acquirer.stop()

    def fence(self, exposure_s: float) -> None:
        """Run, and from here on give out only frames that were exposed wholly after this call."""
        if not self.clock.trusted and (self._in_flight or not self.triggered):
            self.stop()  # Slow, but it empties every queue on any camera.
        if not self.running:
            self._heartbeat(RESTART_DEADLINE_S)
            self._acquirer.start()
            self._last_id, self._fence_ns, self._in_flight = None, 0, False
        elif self.clock.trusted:
            # A frame may be stamped at either end, and a free-running sensor is set up a frame ahead.
            margin_s = 0 if self.triggered else 2 * max(exposure_s, 1 / self._setup.fps) + exposure_s
            self._fence_ns = self.clock.read() + round(margin_s * 1e9)

    def trigger(self) -> tuple[float, float]:
        """Returns two moments between which the camera got the trigger."""
        before = time.monotonic()
        if self.triggered:
            self._in_flight = True
            self._nodes.execute("TriggerSoftware")
        after = time.monotonic()
        self._heartbeat(FETCH_DEADLINE_S)
        return before, after

    def fetch(self, timeout_s: float, use: Callable[[Frame], T]) -> T | None:
        """Lend the next frame to `use`, which must copy what it keeps. None if none came whole in time.

        Its `exposed_at` is the camera's timestamp, and its `exposure_us` None without chunks.
        """
        deadline, incomplete = time.monotonic() + timeout_s, self.incomplete
        while (left_s := deadline - time.monotonic()) > 0 and self.incomplete == incomplete:
            self._heartbeat(FETCH_DEADLINE_S)
            # harvesters knows no Polarized format, and with a time-out of 0 it waits for ever.
            if buffer := self._acquirer.try_fetch(timeout=min(left_s, 0.1), is_raw=True):
                try:
                    if frame := self._read(buffer):
                        return use(frame)
                finally:
                    buffer.parent.queue_buffer(buffer, False)  # False: do not spend time on zeroing it.
        return None

    def _read(self, buffer: Any) -> Frame | None:
        self._count_gap(_optional(buffer, "frame_id"))
        timestamp = _optional(buffer, "timestamp")
        self.clock.try_on(timestamp)
        if self.clock.trusted and timestamp < self._fence_ns:
            self.missed += 1
            return None
        self._in_flight = False
        (height, width), size = self._setup.shape, self._setup.pixel_bytes
        code = _optional(buffer, "pixel_format")
        if code and code >> 16 & 0xFF != 8 * size:
            raise CameraFault(
                "camera_unsupported", f"the camera sends pixel format {code:#x}: try other bits"
            )
        strides = (width * size + (_optional(buffer, "padding_x") or 0), size)
        offset = _optional(buffer, "image_offset") or 0
        pixels: Any = np.ndarray((height, width), f"<u{size}", buffer.raw_buffer, offset, strides)
        exposure_us = self._chunk_exposure(buffer)
        return Frame(pixels, None, exposure_us, self._setup.gain_db, exposed_at=self.clock.to_host(timestamp))

    def _count_gap(self, frame_id: int | None) -> None:
        if frame_id is not None and self._last_id is not None and frame_id > self._last_id + 1:
            gap = frame_id - self._last_id - 1
            underruns = _optional(self._acquirer.data_streams[0].module, "num_underrun") or 0
            ours = min(gap, max(0, underruns - self._underruns))
            self._underruns = min(underruns, self._underruns + ours)
            self.missed += gap
            self.lost += gap - ours
        self._last_id = frame_id

    def _chunk_exposure(self, buffer: Any) -> float | None:
        if not self._chunks:
            return None
        try:
            size = _optional(buffer, "delivered_chunk_payload_size") or buffer.size_filled
            self._chunks.attach_buffer(buffer.raw_buffer, size)
            return float(self._nodes.get("ChunkExposureTime"))
        except (TypeError, *GENICAM_ERRORS) as error:
            log.warning("Going on without the camera's chunk data, which cannot be read: %s", error)
            self._chunks = None
            return None
