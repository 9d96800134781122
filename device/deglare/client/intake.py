"""Joins a subscription to an inbox. Messages arrive on paho's thread, and the program's waits here."""

import json
import logging
import math
import threading
import time
from collections.abc import Callable
from typing import Any

from deglare.client.inbox import Inbox
from deglare.client.request import request
from deglare.client.subscription import CAPTURE_TOPICS, Subscription
from deglare.config.mqtt import MqttConfig
from deglare.errors import BrokerError, DeglareError
from deglare.mqtt import topics
from deglare.mqtt.messages import Command, Reply

log = logging.getLogger(__name__)

FIND_KIOSK_S = 5.0
ROLL_CALL_S = 1.3
"""Every kiosk publishes its status within this time."""
_TICK_S = 0.5

OnEvent = Callable[[str, dict[str, Any]], None]


class KioskError(DeglareError):
    """A kiosk is away, does not answer, or refuses a command."""

    exit_code = BrokerError.exit_code


class Session:
    """`changed` guards `inbox`."""

    def __init__(
        self, config: MqttConfig, device_id: str | None, inbox: Inbox, on_event: OnEvent | None
    ) -> None:
        self.inbox, self._device_id, self._on_event = inbox, device_id, on_event
        self.changed, self._sending = threading.Condition(), threading.Lock()
        member = inbox.membership
        group = member.name if member else None
        self.worker: str | None = member.worker if member else None
        self.subscription = Subscription(
            config, device_id, CAPTURE_TOPICS, self._receive, self._wake, group, self.worker
        )
        self._opened_at = 0.0

    def open(self) -> None:
        self.subscription.open()
        self.wait(lambda: not self.subscription.problem, FIND_KIOSK_S)
        self._opened_at = time.monotonic()
        if member := self.inbox.membership:
            self.wait(lambda: member.enrolled and all(member.enrolled.values()), ROLL_CALL_S)

    def close(self) -> None:
        with self.changed:
            self.inbox.streaming = False
            farewell = self.inbox.membership.farewell() if self.inbox.membership else []
        self.send_due_commands()
        for each in farewell:
            self.subscription.send(*each)
        self.subscription.close()
        self._wake()

    def only_look_on(self) -> None:
        """From now on, send no delivery command."""
        with self._sending, self.changed:
            self.inbox = Inbox(acknowledge=False)

    def wait(self, ready: Callable[[], Any], timeout: float | None) -> Any:
        """The first true value of `ready`, which is called under the lock; else None."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self.subscription.closed:
            self.send_due_commands()
            with self.changed:
                if value := ready():
                    return value
                if (left := deadline - time.monotonic()) <= 0:
                    break
                self.changed.wait(min(left, _TICK_S))
        return None

    def ask(self, device_id: str, command: Command, timeout: float) -> Reply | None:
        """Like `request`, but raises KioskError for a refusal."""
        reply = request(self.subscription, self.inbox, self.changed, device_id, command, timeout)
        if reply and reply.error:
            raise KioskError(f"{device_id} refused {command.action}: {reply.error.message!r}")
        return reply

    def roll_call(self) -> list[str]:
        """The kiosks that are online. Raises KioskError if there is none."""
        inbox = self.inbox
        if self.wait(lambda: inbox.online, FIND_KIOSK_S):
            # Retained messages come in a burst. Without them, each kiosk is known by its next status.
            patience_s = ROLL_CALL_S / 4 if inbox.gets_retained else ROLL_CALL_S
            self.wait(lambda: self._device_id, self._opened_at + patience_s - time.monotonic())
        with self.changed:
            if not inbox.online:
                who = self._device_id or "the kiosk"
                raise KioskError(f"{who} is not online at {self.subscription.config.broker}")
            return sorted(inbox.online)

    def send_due_commands(self) -> None:
        with self._sending:  # so that they leave in the order in which they were decided
            with self.changed:
                commands = self.inbox.due_commands(time.monotonic())
            # Outside the inbox's lock: paho holds one of its own while it calls `_wake`.
            for command in commands:
                self.subscription.send(*command)

    def _wake(self) -> None:
        with self.changed:
            if self.subscription.problem:  # any kiosk may be gone by the time that the broker is back
                self.inbox.online.clear()
            self.changed.notify_all()

    def _receive(self, device_id: str, name: str, payload: bytes, retained: bool) -> None:
        if name == topics.EVENT and self._on_event and isinstance(event := json.loads(payload), dict):
            try:
                self._on_event(device_id, event)
            except Exception:
                log.exception("on_event failed")
        with self.changed:
            self.inbox.receive(device_id, name, payload, time.monotonic(), retained)
            self.changed.notify_all()
        self.send_due_commands()
