"""Turns the messages of any number of kiosks into whole captures, and says which commands that needs.

It does no I/O. The caller holds one lock round every call.
"""

import logging
from collections import defaultdict, deque
from datetime import datetime, timezone
from typing import NamedTuple

from pydantic import BaseModel

from deglare.client.received import LiveFrame, ReceivedCapture
from deglare.client.tracker import Tracker
from deglare.mqtt import topics
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import Action, Reply

log = logging.getLogger(__name__)

MAX_WAITING = 32
"""Captures kept for a busy program. The rest stay in the kiosk's outbox until there is room."""


class DeliveryCommand(NamedTuple):
    device_id: str
    action: Action
    sequence: int


class _Outbox(BaseModel):
    """All that is needed of a status, so that a later release's new states do no harm."""

    sequence: int = 0
    held: list[int] = []


class Inbox:
    def __init__(self, acknowledge: bool) -> None:
        self.waiting: deque[ReceivedCapture] = deque()
        self.frames: dict[str, LiveFrame] = {}
        self.online: set[str] = set()
        self.replies: dict[str, Reply | None] = {}
        self.requested: dict[str, ReceivedCapture | None] = {}
        """Like `replies`, keyed by the id of a `capture` command that a caller is waiting on."""
        self.streaming = False
        """Whether the program takes every capture, and not just those that it asks for."""
        self._acknowledge = acknowledge
        self._trackers: defaultdict[str, Tracker] = defaultdict(Tracker)
        self._acks: list[DeliveryCommand] = []

    def receive(self, device_id: str, name: str, payload: bytes, now: float) -> None:
        """Raises ValueError if the payload is malformed."""
        if name == topics.AVAILABILITY:
            (self.online.add if payload == topics.ONLINE else self.online.discard)(device_id)
        elif name == topics.FRAME:
            self.frames[device_id] = LiveFrame(device_id, payload, datetime.now(timezone.utc))
        elif name == topics.CAPTURE_IMAGE:
            self._trackers[device_id].add_image(payload)
        elif name == topics.CAPTURE_RESULT:
            self._complete(device_id, CaptureResult.model_validate_json(payload), now)
        elif name == topics.REPLY:
            reply = Reply.model_validate_json(payload)
            if reply.id in self.replies:
                self.replies[reply.id] = reply
        elif name == topics.STATUS and payload:  # an empty one clears a retired kiosk's retained status
            outbox = _Outbox.model_validate_json(payload)
            gone = self._trackers[device_id].update(outbox.sequence, outbox.held, now)
            if gone and self.streaming:
                log.warning(
                    "captures %s of %r never came here: they expired, or another subscriber took them",
                    gone,
                    device_id,
                )

    def finish(self, capture: ReceivedCapture, now: float) -> None:
        self._trackers[capture.device_id].finish(capture.result, now)
        if self._acknowledge:
            self._acks.append(DeliveryCommand(capture.device_id, "ack", capture.result.sequence))

    def give_back(self, capture: ReceivedCapture, now: float) -> None:
        self._trackers[capture.device_id].give_back(capture.result, now)

    def due_commands(self, now: float) -> list[DeliveryCommand]:
        """The commands to send now. One that is lost comes up again."""
        commands, self._acks = self._acks, []
        if self.streaming and self._acknowledge:
            room = MAX_WAITING - len(self.waiting)
            for device_id in self.online:
                wanted = self._trackers[device_id].to_fetch(now, room)
                commands += [DeliveryCommand(device_id, "resend", sequence) for sequence in wanted]
        return commands

    def _complete(self, device_id: str, result: CaptureResult, now: float) -> None:
        tracker = self._trackers[device_id]
        image = tracker.claim_image(result.sha256) if result.sha256 else None
        capture = ReceivedCapture(device_id, result, image)
        if tracker.is_finished(result):
            self.finish(capture, now)
        elif tracker.is_taken(result) or (result.sha256 and image is None):
            return
        elif result.command_id in self.requested:
            tracker.take(result)
            self.requested[result.command_id] = capture
        elif len(self.waiting) < MAX_WAITING:
            tracker.take(result)
            self.waiting.append(capture)
