"""What waits to be published, apart from captures. Every queue is bounded, and any thread may add to it."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from io import FileIO
from typing import Literal

from deglare.mqtt import topics
from deglare.mqtt.messages import Event, Problem, Reply, Status

BACKLOG = 1000
"""The most events, and the most replies, that wait for an absent broker."""
PACKET_OVERHEAD = 256
"""Covers the header, the longest topic and the properties of one of our packets."""

Outcome = Literal["taken", "unheard", "denied", "lost"]
"""`unheard`: the broker took it, and says that nobody had subscribed. `lost`: the connection ended first."""
ReportFault = Callable[[str, Problem | None], None]
"""Says what is wrong with a named part of the kiosk now, or with None that nothing is."""


@dataclass(frozen=True)
class Outgoing:
    name: str
    payload: bytes
    qos: int = 0
    retain: bool = False
    expiry_s: int | None = None
    done: Callable[[Outcome], object] = lambda outcome: None
    """Called on the publisher's thread, once."""


class SendQueue:
    """Readable, for `select`, while something new waits."""

    def __init__(self) -> None:
        self._events: deque[Outgoing] = deque(maxlen=BACKLOG)
        self._replies: deque[Outgoing] = deque(maxlen=BACKLOG)
        self._status: deque[Outgoing] = deque(maxlen=1)
        self._frames: deque[tuple[Outgoing, ...]] = deque(maxlen=1)
        self._wakeup = FileIO(os.eventfd(0, os.EFD_NONBLOCK))
        self.max_packet_bytes: int | None = None
        """Of the connection that the publisher has now; None while it has none."""

    def event(self, event: Event) -> None:
        self._enqueue(self._events, topics.EVENT, event)

    def reply(self, reply: Reply) -> None:
        self._enqueue(self._replies, topics.REPLY, reply)

    def status(self, status: Status) -> None:
        # QoS 0, so that statuses never fill a broker's queue for an absent subscriber.
        self._status.append(Outgoing(topics.STATUS, status.model_dump_json().encode(), retain=True))
        self.wake()

    def frame(self, *messages: Outgoing) -> bool:
        """Queue one exposure's images. True if they replace some that were still waiting."""
        overtook = bool(self._frames)
        self._frames.append(messages)
        self.wake()
        return overtook

    def next_event(self) -> Outgoing | None:
        return self._events.popleft() if self._events else None

    def next_reply(self) -> Outgoing | None:
        return self._replies.popleft() if self._replies else None

    def next_status(self) -> Outgoing | None:
        return self._status.popleft() if self._status else None

    def next_frames(self) -> tuple[Outgoing, ...]:
        return self._frames.popleft() if self._frames else ()

    def forget_frames(self) -> None:
        self._frames.clear()

    def wake(self) -> None:
        os.eventfd_write(self.fileno(), 1)

    def clear_wakeup(self) -> None:
        with suppress(BlockingIOError):
            os.eventfd_read(self.fileno())

    def fileno(self) -> int:
        return self._wakeup.fileno()

    def _enqueue(self, queue: deque[Outgoing], name: str, message: Event | Reply) -> None:
        def done(outcome: Outcome) -> None:
            if outcome == "lost":
                queue.appendleft(Outgoing(name, payload, qos=1, done=done))

        payload = message.model_dump_json(exclude=_unused(message)).encode()
        queue.append(Outgoing(name, payload, qos=1, done=done))
        self.wake()


def _unused(message: Event | Reply) -> set[str]:
    return {key for key, value in message if value is None and key != "id"}
