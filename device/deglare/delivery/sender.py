"""Sends captures from the outbox to the broker, one at a time: the image or its parts, then the result."""

import hashlib
import logging
import math
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from deglare.delivery.outbox import Held, Outbox
from deglare.delivery.send_queue import PACKET_OVERHEAD, Outcome, Outgoing, SendQueue
from deglare.errors import InputError
from deglare.files.encoding import encode_to_fit
from deglare.mqtt import topics
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import Event
from deglare.mqtt.parts import split_image
from deglare.mqtt.stamp import stamp

log = logging.getLogger(__name__)

ON_ITS_WAY_S = 2.0
"""The time that subscribers get to claim a capture which the broker has taken."""
RETURN_S = (2.0, 6.0)
"""After an outage, subscribers take about as long to come back as it lasted: within these bounds."""
LONGEST_QUEUED_S = 300
"""In the broker. After that a subscriber fetches the capture from the kiosk."""


def fit(image: bytes, result: CaptureResult, max_bytes: int) -> list[tuple[str, bytes]]:
    """A capture's topics and payloads: the PNG, or else a JPEG of it, or else its parts; then the result."""
    messages = [(topics.CAPTURE_IMAGE, image)] if image else []
    if len(image) > max_bytes:
        pixels = np.asarray(cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_GRAYSCALE))
        try:
            jpeg = encode_to_fit(pixels, stamp(result.id, result.time), result.dpi, max_bytes)
        except InputError:
            messages = [(topics.CAPTURE_PART, part) for part in split_image(image, max_bytes)]
        else:
            messages = [(topics.CAPTURE_IMAGE, jpeg)]
            result = result.model_copy(update={"sha256": hashlib.sha256(jpeg).hexdigest()})
    return [*messages, (topics.CAPTURE_RESULT, result.model_dump_json().encode())]


@dataclass
class _Transfer:
    held: Held
    worker: str | None
    is_first: bool
    began_at: float
    messages: Future[deque[tuple[str, bytes]]]
    awaits_broker: bool = False
    heard: bool = False


class CaptureSender:
    """Runs on the publisher's thread."""

    def __init__(self, outbox: Outbox, queue: SendQueue) -> None:
        self._outbox, self._queue = outbox, queue
        self._transfer: _Transfer | None = None
        self._interrupted: deque[str] = deque(maxlen=outbox.config.max_captures)
        self._fitter = ThreadPoolExecutor(1, "fitting")
        self._backlog: set[str] = set()
        self._backlog_waits_until = 0.0
        self.rests_until = 0.0
        """Repeats to everyone take at most half of the time, so that a flood of them cannot stop frames."""

    @property
    def sends_new_capture(self) -> bool:
        return bool(self._transfer and self._transfer.is_first and not self.is_fitting)

    @property
    def is_fitting(self) -> bool:
        """An image is being made small enough for the broker. The queue is woken when it is."""
        return bool(self._transfer and not self._transfer.messages.done())

    def reconnected(self, outage_s: float | None) -> None:
        """Start again with whatever no broker has taken; this one may allow what the last denied."""
        if self._transfer:
            self._interrupted.append(self._transfer.held.result.id)
        self._transfer = None
        unsent = [held for held in self._outbox.held() if held.progress == "new"]
        self._outbox.send_again(unsent)
        if outage_s is not None:  # sent before its subscribers are back, it would all have to be sent again
            self._backlog = {held.result.id for held in unsent if held.entry.owed}
            self._backlog_waits_until = time.monotonic() + min(RETURN_S[0] + outage_s, RETURN_S[1])

    def next_message(self, max_packet_bytes: int) -> Outgoing | None:
        transfer = self._transfer = self._transfer or self._begin(max_packet_bytes - PACKET_OVERHEAD)
        if not transfer or transfer.awaits_broker or self.is_fitting:
            return None
        transfer.awaits_broker = True
        name, payload = transfer.messages.result().popleft()
        entry = transfer.held.entry
        left_s = math.ceil(self._outbox.config.lifetime_s(bool(entry.owed)) - entry.age_s)
        return Outgoing(
            topics.addressed(name, transfer.worker),
            payload,
            qos=1,
            expiry_s=min(max(1, left_s), int(self._outbox.config.expiry_s or LONGEST_QUEUED_S)),
            done=lambda outcome: self._sent(transfer, outcome),
        )

    def _begin(self, max_bytes: int) -> _Transfer | None:
        now = time.monotonic()
        due = [
            (held, worker, worker is None and held.progress == "new")
            for held in self._outbox.held()
            for worker in held.due
            if worker or now >= self._publishable_at(held)
        ]
        # One that the broker hangs up on must not block the others, nor may a repeat delay a new one.
        due.sort(key=lambda each: (self._interrupted.count(each[0].result.id), not each[2], not each[1]))
        for held, worker, is_first in due:
            if (image := self._outbox.read_image(held)) is not None:
                return _Transfer(held, worker, is_first, now, self._fitted(image, held.result, max_bytes))
        return None

    def _fitted(self, image: bytes, result: CaptureResult, limit: int) -> Future[deque[tuple[str, bytes]]]:
        """Recompressing takes as long as several frames, which must go on being published meanwhile."""
        if len(image) > limit:
            messages = self._fitter.submit(lambda: deque(fit(image, result, limit)))
            messages.add_done_callback(lambda _: self._queue.wake())
        else:
            messages = Future()
            messages.set_result(deque(fit(image, result, limit)))
        return messages

    def _publishable_at(self, held: Held) -> float:
        if held.progress != "new":
            return self.rests_until
        return self._backlog_waits_until if held.result.id in self._backlog else 0.0

    def _sent(self, transfer: _Transfer, outcome: Outcome) -> None:
        if outcome == "lost":  # it stays due
            return
        transfer.awaits_broker = False
        transfer.heard |= outcome == "taken"
        if transfer.messages.result() and outcome != "denied":
            return
        held, now, self._transfer = transfer.held, time.monotonic(), None
        with self._outbox.lock:
            held.due.remove(transfer.worker)
            if transfer.heard and not transfer.worker:
                held.arrives_by = now + ON_ITS_WAY_S
        if not (transfer.is_first or transfer.worker):
            self.rests_until = now + min(now - transfer.began_at, ON_ITS_WAY_S)
        if outcome == "denied":
            self._report_denial(held.result)
        else:
            self._outbox.mark(held, "taken" if transfer.heard else "unheard")

    def _report_denial(self, result: CaptureResult) -> None:
        message = f"capture {result.sequence} is still held, as the broker denied it; check the access list"
        log.warning("denied: %s", message)
        self._queue.event(
            Event(event="denied", capture_id=result.id, sequence=result.sequence, message=message)
        )
