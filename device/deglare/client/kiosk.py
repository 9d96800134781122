"""The class that programs use. Messages arrive on a thread of its own; the program's thread waits here."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from uuid import uuid4

from deglare.client.inbox import Inbox
from deglare.client.received import LiveFrame, ReceivedCapture
from deglare.client.request import request_capture
from deglare.client.subscription import CAPTURE_TOPICS, Subscription, subscriber_config
from deglare.client.tracker import GRACE_S
from deglare.errors import BrokerError, DeglareError
from deglare.mqtt import topics

CAPTURE_TIMEOUT_S = 60.0
FIND_KIOSK_S = 5.0


class KioskError(DeglareError):
    """A kiosk is away, does not answer, or refuses a command."""

    exit_code = BrokerError.exit_code


class Kiosk:
    """One kiosk, or every kiosk on the broker if `device_id` is None. Use it in a `with` statement.

    `config` is a file with an `[mqtt]` table; `settings` are that table's keys, such as `username` and
    `password_file`. With `acknowledge=False` it only looks on, and leaves captures to another subscriber.
    `on_event` gets the device id and each event's JSON, on the network thread.
    """

    def __init__(
        self,
        broker: str | None = None,
        device_id: str | None = None,
        *,
        config: str | Path | None = None,
        acknowledge: bool = True,
        on_event: Callable[[str, dict[str, Any]], None] | None = None,
        **settings: object,
    ) -> None:
        self._device_id = device_id
        self._on_event = on_event
        self._inbox = Inbox(acknowledge)
        self._changed = threading.Condition()
        mqtt = subscriber_config(config, device_id, broker=broker, **settings)
        self._subscription = Subscription(mqtt, device_id, CAPTURE_TOPICS, self._receive, self._wake)

    def __enter__(self) -> "Kiosk":
        """Raises BrokerError if the broker is away or refuses us now. Later outages mend themselves."""
        self._subscription.open()
        with self._changed:
            self._changed.wait_for(lambda: not self._subscription.problem, FIND_KIOSK_S)
        return self

    def __exit__(self, *_: object) -> None:
        self._subscription.close()
        self._wake()

    def captures(self, timeout: float | None = None) -> Iterator[ReceivedCapture]:
        """Each capture once, those already held too. Ends after `timeout` seconds without one.

        A capture is acknowledged when the loop comes back for the next. If the loop is left instead, by an
        exception or by `break`, the kiosk keeps that capture and it comes again, unless you `ack` it.
        """
        inbox = self._inbox
        inbox.streaming = True
        while True:
            self._send_due_commands()
            with self._changed:
                if not self._wait(lambda: inbox.waiting, timeout):
                    return
                capture = inbox.waiting.popleft()
            try:
                yield capture
            except BaseException:
                with self._changed:
                    inbox.give_back(capture, time.monotonic())
                raise
            with self._changed:
                inbox.finish(capture, time.monotonic())

    def ack(self, capture: ReceivedCapture) -> None:
        """Tell the kiosk that it may forget this capture."""
        with self._changed:
            self._inbox.finish(capture, time.monotonic())
        self._send_due_commands()

    def capture(self, timeout: float = CAPTURE_TIMEOUT_S) -> ReceivedCapture:
        """Have the kiosk capture what lies on it now. `ack` the capture once it is safe with you."""
        inbox, command_id = self._inbox, uuid4().hex
        deadline = time.monotonic() + timeout
        with self._changed:
            device_id = self._only_kiosk()
            inbox.requested[command_id] = None
        try:
            reply = request_capture(self._subscription, inbox, self._changed, device_id, command_id, timeout)
            if reply and reply.error:
                raise KioskError(f"{device_id} took no capture: {reply.error.message!r}")
            while not self._subscription.closed and (left := deadline - time.monotonic()) > 0:
                with self._changed:
                    if capture := self._wait(lambda: inbox.requested[command_id], min(left, GRACE_S)):
                        return capture
                if reply:  # taken a while ago, so lost on the way
                    self._subscription.send(device_id, "resend", reply.sequence)
            raise KioskError(f"{device_id} sent no capture within {timeout:g} s")
        finally:
            with self._changed:
                del inbox.requested[command_id]

    def frames(self, timeout: float | None = None) -> Iterator[LiveFrame]:
        """Live frames, the newest only: a slow loop skips some. `timeout` is as for `captures`."""
        frames = self._inbox.frames
        self._subscription.listen(self._device_id, topics.FRAME)
        try:
            while True:
                with self._changed:
                    if not self._wait(lambda: frames, timeout):
                        return
                    frame = frames.pop(next(iter(frames)))
                yield frame
        finally:
            self._subscription.ignore(self._device_id, topics.FRAME)
            with self._changed:
                frames.clear()

    def _only_kiosk(self) -> str:
        online = self._inbox.online
        if not self._wait(lambda: online, FIND_KIOSK_S):
            raise KioskError(
                f"{self._device_id or 'the kiosk'} is not online at {self._subscription.config.broker}"
            )
        if self._device_id is None:
            self._wait(lambda: len(online) > 1, 0.3)  # retained messages come in a burst
        if len(online) > 1:
            raise KioskError(f"several kiosks are online; give one's device id: {sorted(online)}")
        return next(iter(online))

    def _wait(self, ready: Callable[[], Any], timeout: float | None) -> Any:
        self._changed.wait_for(lambda: self._subscription.closed or ready(), timeout)
        return None if self._subscription.closed else ready()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _receive(self, device_id: str, name: str, payload: bytes) -> None:
        if name == topics.EVENT and self._on_event and isinstance(event := json.loads(payload), dict):
            self._on_event(device_id, event)
        with self._changed:
            self._inbox.receive(device_id, name, payload, time.monotonic())
            self._changed.notify_all()
        self._send_due_commands()

    def _send_due_commands(self) -> None:
        with self._changed:
            commands = self._inbox.due_commands(time.monotonic())
        # Outside the lock: paho holds one of its own while it calls us back.
        for command in commands:
            self._subscription.send(*command)
