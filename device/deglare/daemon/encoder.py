"""Turning cleaned frames into JPEG, on a thread of its own, while the loop cleans the next."""

import threading
import time
from dataclasses import dataclass
from datetime import timedelta

import cv2
import numpy as np

from deglare.config.daemon import FramesConfig
from deglare.daemon.faults import Faults
from deglare.daemon.status import Meter
from deglare.delivery.preview import with_exposure
from deglare.delivery.send_queue import PACKET_OVERHEAD, Outcome, Outgoing, SendQueue
from deglare.files.encoding import encode_jpeg
from deglare.frames import Grey
from deglare.mqtt import topics
from deglare.mqtt.messages import Problem, now
from deglare.mqtt.stamp import stamp

PREVIEW_S = 10.0
"""How long one `preview` command keeps raw frames coming."""


@dataclass(frozen=True)
class Cleaned:
    image: Grey
    raw: Grey
    frame_id: int
    exposed_at: float
    model_s: float


def encode_frame(image: Grey, comment: str, config: FramesConfig, limit: int) -> bytes | None:
    """A live frame as JPEG, coarser if need be. None if no packet of `limit` bytes can hold it."""
    if config.scale < 1:
        size = [max(1, round(side * config.scale)) for side in reversed(image.shape)]
        # At half size this averages each cell's four angles, so a raw frame shows no mosaic.
        image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
    for quality in range(config.quality, 0, -30):
        jpeg = encode_jpeg(image, comment, quality)
        if len(jpeg) + PACKET_OVERHEAD <= limit:
            return jpeg
    return None


class Encoder:
    def __init__(self, config: FramesConfig, queue: SendQueue, faults: Faults, meter: Meter) -> None:
        self._config, self._queue, self._faults, self._meter = config, queue, faults, meter
        self._changed = threading.Condition()
        self._newest: Cleaned | None = None
        self._stopped = False
        self._preview_until = 0.0

    @property
    def is_connected(self) -> bool:
        return self._queue.max_packet_bytes is not None

    def preview(self) -> None:
        self._preview_until = time.monotonic() + PREVIEW_S

    def offer(self, frame: Cleaned) -> None:
        with self._changed:
            if self._newest:
                self._meter.drop()
            self._newest = frame
            self._changed.notify()

    def run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._newest or self._stopped)
                frame, self._newest = self._newest, None
            if frame is None:
                return
            self._publish(frame)

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def _publish(self, frame: Cleaned) -> None:
        exposed_at, model_s = frame.exposed_at, frame.model_s  # so that a waiting message holds no pixels

        def done(outcome: Outcome) -> None:
            if outcome == "taken":
                self._meter.sent(exposed_at, model_s)

        limit = self._queue.max_packet_bytes
        if limit is None:
            return
        comment = stamp(frame.frame_id, now() - timedelta(seconds=time.monotonic() - exposed_at))
        jpeg = encode_frame(frame.image, comment, self._config, limit)
        if jpeg is None:
            message = f"a live frame does not fit in {limit} bytes; lower frames.scale"
            self._faults.report("encoder", Problem(code="frame_too_large", message=message))
            return
        self._faults.report("encoder", None)
        messages = [Outgoing(topics.FRAME, jpeg, done=done)]
        previewing = time.monotonic() < self._preview_until
        if previewing and (
            raw := encode_frame(frame.raw, with_exposure(comment, frame.raw), self._config, limit)
        ):
            messages.append(Outgoing(topics.RAW_FRAME, raw))
        if self._queue.frame(*messages):
            self._meter.drop()
