"""Sends captures from the outbox to the broker, one at a time: the image, then its result."""

import hashlib
import logging
import math
import time
from collections import Counter
from functools import partial

import cv2
import numpy as np

from deglare.delivery.outbox import Held, Outbox
from deglare.delivery.send_queue import PACKET_OVERHEAD, Outcome, Outgoing, SendQueue
from deglare.errors import InputError
from deglare.files.encoding import encode_to_fit
from deglare.mqtt import topics
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.connection import Connection
from deglare.mqtt.messages import Event
from deglare.mqtt.stamp import stamp

log = logging.getLogger(__name__)

PROMPTLY_S = 3.0
"""A broker hangs up on an oversized packet as soon as it reads the length. A bad network takes longer."""


def fit(image: bytes, result: CaptureResult, max_bytes: int) -> tuple[bytes, CaptureResult]:
    """The PNG itself, a JPEG of it, or no image and a result that says why."""
    if len(image) <= max_bytes:
        return image, result
    pixels = cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_GRAYSCALE)
    try:
        image = encode_to_fit(np.asarray(pixels), stamp(result.id, result.time), result.dpi, max_bytes)
    except InputError:
        changes = {"sha256": None, "verdict": "retake", "reasons": [*result.reasons, "too_large"]}
        return b"", result.model_copy(update=changes)
    return image, result.model_copy(update={"sha256": hashlib.sha256(image).hexdigest()})


class CaptureSender:
    """Runs on the publisher's thread."""

    def __init__(self, outbox: Outbox, queue: SendQueue) -> None:
        self._outbox, self._queue = outbox, queue
        self._result: Outgoing | None = None
        self._current: Held | None = None
        self._began_at = 0.0
        self._hang_ups: Counter[int] = Counter()

    @property
    def busy(self) -> bool:
        return self._current is not None

    def reconnected(self) -> None:
        """Start again with whatever no broker has taken; this one may allow what the last denied."""
        held = self._outbox.held()
        for each in held:
            each.due |= each.progress == "new" or each is self._current
        self._current = self._result = None
        self._hang_ups = Counter(
            {each.result.sequence: self._hang_ups[each.result.sequence] for each in held}
        )

    def next_message(self, connection: Connection) -> Outgoing | None:
        if self._current:
            result, self._result = self._result, None
            return result
        self._outbox.expire()
        # One that the broker hangs up on must not block the others, nor may a resend delay a new one.
        due = [held for held in self._outbox.held() if held.due]
        due.sort(key=lambda held: (self._hang_ups[held.result.sequence] // 2, held.progress != "new"))
        for held in due:
            if (image := self._outbox.check_out(held)) is not None:
                return self._begin(held, image, connection)
        return None

    def _begin(self, held: Held, image: bytes, connection: Connection) -> Outgoing:
        limit = connection.max_packet_bytes
        # A broker that announces no limit shows it only by hanging up, so try half after every second time.
        if not connection.limit_is_announced and (halvings := self._hang_ups[held.result.sequence] // 2):
            limit = min(limit, len(image)) >> halvings
        image, result = fit(image, held.result, max(limit - PACKET_OVERHEAD, 0))
        if "too_large" in result.reasons:
            self._report(held, f"no readable image fits in {limit} bytes; raise the broker's packet limit")
        self._current, self._began_at = held, time.monotonic()
        expiry_s = max(1, math.ceil(held.expires_at - time.monotonic()))
        message = partial(Outgoing, qos=1, expiry_s=expiry_s)
        json = result.model_dump_json().encode()

        def image_done(outcome: Outcome) -> None:
            if outcome in ("taken", "unheard"):
                self._result = message(topics.CAPTURE_RESULT, json, done=partial(self._end, held, outcome))
            else:
                self._end(held, outcome, outcome)

        if image:
            return message(topics.CAPTURE_IMAGE, image, done=image_done)
        return message(topics.CAPTURE_RESULT, json, done=partial(self._end, held, "unheard"))

    def _end(self, held: Held, image: Outcome, result: Outcome) -> None:
        if result == "lost":  # it stays current, so `reconnected` makes it due
            if image == "lost" and time.monotonic() - self._began_at < PROMPTLY_S:
                self._hang_ups[held.result.sequence] += 1
            return
        self._current = None
        if result == "denied":
            self._report(held, "the broker denied it; check the access list")
        else:
            self._outbox.mark(held, "taken" if "taken" in (image, result) else "unheard")

    def _report(self, held: Held, why: str) -> None:
        sequence = held.result.sequence
        message = f"capture {sequence} is still held, because {why}"
        log.warning("denied: %s", message)
        self._queue.event(
            Event(event="denied", capture_id=held.result.id, sequence=sequence, message=message)
        )
