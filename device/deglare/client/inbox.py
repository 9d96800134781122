"""Turns the messages of any number of kiosks into whole captures, and says which commands that needs.

It does no I/O. The caller holds one lock round every call.
"""

import logging
from collections import defaultdict
from datetime import datetime, timezone

from pydantic import BaseModel

from deglare.client.membership import Membership, Request
from deglare.client.received import LiveFrame, ReceivedCapture
from deglare.client.tracker import AT_ONCE, Tracker, lacks_its_image
from deglare.mqtt import topics
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import Account, Command, Reply

log = logging.getLogger(__name__)

MAX_WAITING = 256
MAX_WAITING_BYTES = 128_000_000
"""Kept for a busy program. The rest stay in the kiosks' outboxes until there is room."""


class Outline(BaseModel):
    """All that is needed of a status, so that a later release's new states do no harm."""

    state: str = ""
    sequence: int = 0
    held: list[int] = []
    subscribers: dict[str, Account] | None = None
    """None from a kiosk of release 0.1, which knows neither names nor the `capture_id` of an `ack`."""
    transaction: str | None = None


class Inbox:
    def __init__(self, acknowledge: bool, name: str | None = None) -> None:
        self.waiting: list[ReceivedCapture] = []
        self.frames: dict[str, LiveFrame] = {}
        self.online: set[str] = set()
        self.gets_retained = False
        self.statuses: dict[str, Outline] = {}
        self.replies: dict[str, Reply | None] = {}
        self.requested: dict[str, dict[int, ReceivedCapture]] = {}
        """The items so far, by the id of a `capture` command that a caller is waiting on."""
        self.streaming = False
        """Whether the program takes every capture, and not just those that it asks for."""
        self.membership = Membership(name) if name else None
        self._acknowledge = acknowledge
        self._trackers: defaultdict[str, Tracker] = defaultdict(Tracker)
        self._started: dict[str, ReceivedCapture] = {}
        self._behind: set[str] = set()
        self._acks: list[Request] = []

    def receive(self, device_id: str, name: str, payload: bytes, now: float, retained: bool = False) -> None:
        """Raises ValueError if the payload is malformed."""
        if name == topics.AVAILABILITY:
            self.gets_retained |= retained
            (self.online.add if payload == topics.ONLINE else self.online.discard)(device_id)
        elif name == topics.FRAME:
            self.frames[device_id] = LiveFrame(device_id, payload, datetime.now(timezone.utc))
        elif name == topics.CAPTURE_IMAGE:
            self._trackers[device_id].add_image(payload)
        elif name == topics.CAPTURE_PART:
            self._trackers[device_id].add_part(payload)
            if self.membership:
                self.membership.note_progress(device_id, now)
        elif name == topics.CAPTURE_RESULT:
            self._complete(device_id, CaptureResult.model_validate_json(payload), now)
        elif name == topics.REPLY:
            self._take_reply(device_id, Reply.model_validate_json(payload), now)
        elif name == topics.STATUS and payload:  # an empty one clears a retired kiosk's retained status
            self._take_status(device_id, Outline.model_validate_json(payload), now, retained)

    def next_capture(self, now: float) -> ReceivedCapture | None:
        """Hand the program a capture. It owes a call to `finish` or `give_back`."""
        for capture in self.waiting[:AT_ONCE]:
            if not self.membership or self.membership.may_start(capture, now):
                self.waiting.remove(capture)
                self._started[capture.result.id] = capture
                return capture
        return None

    def finish(self, capture: ReceivedCapture, now: float) -> None:
        device_id, result, tracker = capture.device_id, capture.result, self._trackers[capture.device_id]
        self._started.pop(result.id, None)
        tracker.finish(result, now)
        self.waiting = [each for each in self.waiting if each.result != result]
        if not self._acknowledge or lacks_its_image(result):
            return
        is_old = device_id in self.statuses and self.statuses[device_id].subscribers is None
        if self.membership and not is_old:
            self.membership.acknowledge(capture, now)
        else:
            command = Command(
                action="ack", sequence=result.sequence, capture_id=None if is_old else result.id
            )
            self._acks.append(Request(device_id, command))

    def give_back(self, capture: ReceivedCapture, now: float) -> None:
        self._started.pop(capture.result.id, None)
        self._trackers[capture.device_id].give_back(capture.result, now)

    def due_commands(self, now: float) -> list[Request]:
        """The commands to send now. One that is lost comes up again."""
        commands, self._acks = self._acks, []
        # Only a program that is nearly idle fetches, so nothing is sent that there is no room for.
        room = AT_ONCE - len(self.waiting) if self.streaming and self._acknowledge else 0
        if self.membership:
            # It claims only its next few, so that an idle worker can take over the rest.
            ours = [*self._started.values(), *self.waiting[:AT_ONCE]] if self.streaming else []
            commands += self.membership.due(now, ours, room, self.online)
        if room > 0:
            commands += self._resends(now, room)
        return commands

    def _resends(self, now: float, room: int) -> list[Request]:
        behind = {each: self._trackers[each] for each in sorted(self._behind & self.online)}
        room -= sum(tracker.under_way(now) for tracker in behind.values())
        commands: list[Request] = []
        for device_id, tracker in behind.items():
            for sequence in tracker.to_fetch(now, room - len(commands)) if len(commands) < room else []:
                commands.append(Request(device_id, Command(action="resend", sequence=sequence)))
        return commands

    def _take_status(self, device_id: str, status: Outline, now: float, retained: bool) -> None:
        self.statuses[device_id] = status
        # RabbitMQ and AWS IoT give a filter with a wildcard no retained `availability`.
        if not retained and status.state != "stopped":
            self.online.add(device_id)
        if self.membership:
            self.membership.update(device_id, status.subscribers, self.streaming)
        by_name = self.membership and status.subscribers is not None
        (self._behind.add if status.held and not by_name else self._behind.discard)(device_id)
        gone = [] if by_name else self._trackers[device_id].update(status.sequence, status.held, now)
        if gone and self.streaming:
            text = "captures %s of %r never came here: they expired, or another subscriber took them"
            log.warning(text, gone, device_id)

    def _take_reply(self, device_id: str, reply: Reply, now: float) -> None:
        if reply.id in self.replies:
            self.replies[reply.id] = reply
        elif self.membership and (taken := self.membership.take_reply(device_id, reply)):
            for capture in [each for each in self.waiting if each.result.id == taken]:
                self.waiting.remove(capture)
                self.give_back(capture, now)

    def _complete(self, device_id: str, result: CaptureResult, now: float) -> None:
        tracker = self._trackers[device_id]
        image = tracker.pop_image(result.sha256) if result.sha256 else None
        if result.sha256 and image is None:  # lost on the way, or dealt to another worker
            return
        if self.membership:
            self.membership.note_arrival(device_id)
        capture = ReceivedCapture(device_id, result, image)
        if tracker.is_finished(result):
            self.finish(capture, now)
        elif result.command_id in self.requested:
            self.requested[result.command_id][result.item] = capture
            if not self.membership:
                tracker.take(result)
        elif not tracker.is_taken(result):
            self.enqueue(capture)

    def enqueue(self, capture: ReceivedCapture) -> None:
        size = sum(len(each.image or b"") for each in self.waiting)
        if len(self.waiting) < MAX_WAITING and size < MAX_WAITING_BYTES:
            self._trackers[capture.device_id].take(capture.result)
            self.waiting.append(capture)
