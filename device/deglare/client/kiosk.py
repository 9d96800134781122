"""The class that programs use. Messages arrive on a thread of its own; the program's thread waits here."""

import json
import logging
import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from uuid import uuid4

from pydantic import ValidationError

from deglare.client.inbox import Inbox, Outline
from deglare.client.received import LiveFrame, ReceivedCapture
from deglare.client.request import request
from deglare.client.subscription import CAPTURE_TOPICS, Subscription, subscriber_config
from deglare.client.tracker import GRACE_S
from deglare.errors import BrokerError, ConfigError, DeglareError, InputError
from deglare.formats import explain
from deglare.mqtt import topics
from deglare.mqtt.messages import NAME_PATTERN, Command, Reply

log = logging.getLogger(__name__)

CAPTURE_TIMEOUT_S = 60.0
REPLY_TIMEOUT_S = 30.0
FIND_KIOSK_S = 5.0
ROLL_CALL_S = 1.3
"""Every kiosk publishes its status within this time."""
_TICK_S = 0.5


class KioskError(DeglareError):
    """A kiosk is away, does not answer, or refuses a command."""

    exit_code = BrokerError.exit_code


class Kiosk:
    """One kiosk, or every kiosk on the broker if `device_id` is None. Use it in a `with` statement.

    `config` is a file with an `[mqtt]` table; `settings` are that table's keys, such as `username` and
    `password_file`. With a `name`, kiosks hold each capture until it has been acknowledged under that name,
    and programs with the same name share the captures. With `acknowledge=False` it only looks on.
    `on_event` gets the device id and each event's JSON, on the network thread.
    """

    def __init__(
        self,
        broker: str | None = None,
        device_id: str | None = None,
        *,
        name: str | None = None,
        config: str | Path | None = None,
        acknowledge: bool = True,
        on_event: Callable[[str, dict[str, Any]], None] | None = None,
        **settings: object,
    ) -> None:
        if name is not None and not re.fullmatch(NAME_PATTERN, name):
            raise ConfigError(
                "a name has up to 64 letters, digits, dots, dashes and underscores, "
                "and starts with a letter or digit"
            )
        if name and not acknowledge:
            raise ConfigError(
                "a subscriber with a name must acknowledge, or kiosks would hold everything for it"
            )
        self.name, self._device_id = name, device_id
        self._on_event = on_event
        self._inbox = Inbox(acknowledge, name)
        self._changed = threading.Condition()
        self._sending = threading.Lock()
        mqtt = subscriber_config(config, device_id, broker=broker, **settings)
        self._worker = self._inbox.membership.worker if self._inbox.membership else None
        self._subscription = Subscription(
            mqtt, device_id, CAPTURE_TOPICS, self._receive, self._wake, name, self._worker
        )
        self._connected_at = 0.0

    def __enter__(self) -> "Kiosk":
        """Raises BrokerError if the broker is away or refuses us now. Later outages mend themselves."""
        self._subscription.open()
        with self._changed:
            self._changed.wait_for(lambda: not self._subscription.problem, FIND_KIOSK_S)
        self._connected_at = time.monotonic()
        if membership := self._inbox.membership:
            self._wait(lambda: membership.enrolled and all(membership.enrolled.values()), ROLL_CALL_S)
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._inbox.streaming = False
            farewell = self._inbox.membership.farewell() if self._inbox.membership else []
        self._send_due_commands()
        for each in farewell:
            self._subscription.send(*each)
        self._subscription.close()
        self._wake()

    def captures(self, timeout: float | None = None) -> Iterator[ReceivedCapture]:
        """Each capture once, those already held too. Ends after `timeout` seconds without one.

        A capture is acknowledged when the loop comes back for the next. If the loop is left instead, by an
        exception or by `break`, the kiosk keeps that capture and it comes again, unless you `ack` it.
        """
        inbox = self._inbox
        inbox.streaming = True
        while capture := self._wait(lambda: inbox.next_capture(time.monotonic()), timeout):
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
        """Have the kiosk capture what lies on it now. `ack` the capture once it is safe with you.

        Of several items on the platen this is the first, and `captures` gives the others.
        """
        first, *others = self.capture_items(timeout)
        with self._changed:
            for capture in others:
                self._inbox.enqueue(capture)
        return first

    def capture_items(self, timeout: float = CAPTURE_TIMEOUT_S) -> list[ReceivedCapture]:
        """Like `capture`, but with a capture for each item on the platen."""
        device_id, command_id, deadline = self._only_kiosk(), uuid4().hex, time.monotonic() + timeout
        items: dict[int, ReceivedCapture] = {}
        self._inbox.requested[command_id] = items

        def lacking() -> list[int]:
            count = max((each.result.items for each in list(items.values())), default=1)
            return [item for item in range(1, count + 1) if item not in items]

        try:
            reply = self._ask(device_id, Command(id=command_id, action="capture"), timeout)
            while not self._subscription.closed and (left := deadline - time.monotonic()) > 0:
                if self._wait(lambda: not lacking(), min(left, GRACE_S)):
                    return [items[item] for item in sorted(items)]
                firsts = [each.result.sequence - item + 1 for item, each in items.copy().items()]
                if first := (reply and reply.sequence) or min(firsts, default=None):  # so lost on the way
                    for item in lacking():
                        again = Command(action="resend", sequence=first + item - 1, worker=self._worker)
                        self._subscription.send(device_id, again)
            raise KioskError(f"{device_id} sent no capture within {timeout:g} s")
        finally:
            with self._changed:
                del self._inbox.requested[command_id]

    def begin(self, transaction: str) -> None:
        """Open a transaction: the kiosk's captures carry this label until `end`."""
        self._command(self._only_kiosk(), action="begin", transaction=transaction)

    def end(self, transaction: str | None = None) -> None:
        """Close the open transaction. With a label, raises KioskError if another one is open."""
        self._command(self._only_kiosk(), action="end", transaction=transaction)

    def leave(self) -> list[str]:
        """Have the kiosks that are online forget this name, and what it is owed. Returns their ids."""
        if not self.name:
            raise ConfigError("only a subscriber with a name can leave")
        device_ids = self._roll_call(lambda: bool(self._device_id))
        with self._sending, self._changed:
            self._inbox = Inbox(acknowledge=False)  # or the next status would make it join again
        for device_id in device_ids:
            self._command(device_id, action="leave", name=self.name)
        return device_ids

    def outline(self, device_id: str) -> Outline | None:
        """What a kiosk last said about its deliveries; None while it is away."""
        with self._changed:
            return self._inbox.statuses.get(device_id) if device_id in self._inbox.online else None

    def frames(self, timeout: float | None = None) -> Iterator[LiveFrame]:
        """Live frames, the newest only: a slow loop skips some. `timeout` is as for `captures`."""
        frames = self._inbox.frames
        self._subscription.listen(self._device_id, topics.FRAME)
        try:
            while True:
                if not (frame := self._wait(lambda: frames and frames.pop(next(iter(frames))), timeout)):
                    return
                yield frame
        finally:
            self._subscription.ignore(self._device_id, topics.FRAME)
            with self._changed:
                frames.clear()

    def _command(self, device_id: str, **fields: object) -> None:
        try:
            command = Command.model_validate({"id": uuid4().hex, **fields})
        except ValidationError as error:
            raise InputError(explain(Command, error)) from None
        if not self._ask(device_id, command, REPLY_TIMEOUT_S):
            raise KioskError(f"{device_id} did not answer within {REPLY_TIMEOUT_S:g} s")

    def _ask(self, device_id: str, command: Command, timeout: float) -> Reply | None:
        reply = request(self._subscription, self._inbox, self._changed, device_id, command, timeout)
        if reply and reply.error:
            raise KioskError(f"{device_id} refused {command.action}: {reply.error.message!r}")
        return reply

    def _only_kiosk(self) -> str:
        device_ids = self._roll_call(lambda: bool(self._device_id) or len(self._inbox.online) > 1)
        if len(device_ids) > 1:
            raise KioskError(f"several kiosks are online; give one's device id: {device_ids}")
        return device_ids[0]

    def _roll_call(self, is_enough: Callable[[], bool]) -> list[str]:
        """The kiosks that are online. Raises KioskError if there is none."""
        inbox = self._inbox
        if not self._wait(lambda: inbox.online, FIND_KIOSK_S):
            who = self._device_id or "the kiosk"
            raise KioskError(f"{who} is not online at {self._subscription.config.broker}")
        # Retained messages come in a burst. Without them, each kiosk is known by its next status.
        patience_s = ROLL_CALL_S / 4 if inbox.gets_retained else ROLL_CALL_S
        self._wait(is_enough, self._connected_at + patience_s - time.monotonic())
        return self._wait(lambda: sorted(inbox.online), 0) or self._roll_call(is_enough)

    def _wait(self, ready: Callable[[], Any], timeout: float | None) -> Any:
        """The first true value of `ready`, which is called under the lock; else None."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self._subscription.closed:
            self._send_due_commands()
            with self._changed:
                if value := ready():
                    return value
                if (left := deadline - time.monotonic()) <= 0:
                    break
                self._changed.wait(min(left, _TICK_S))
        return None

    def _wake(self) -> None:
        with self._changed:
            if self._subscription.problem:  # any kiosk may be gone by the time that the broker is back
                self._inbox.online.clear()
            self._changed.notify_all()

    def _receive(self, device_id: str, name: str, payload: bytes, retained: bool) -> None:
        if name == topics.EVENT and self._on_event and isinstance(event := json.loads(payload), dict):
            try:
                self._on_event(device_id, event)
            except Exception:
                log.exception("on_event failed")
        with self._changed:
            self._inbox.receive(device_id, name, payload, time.monotonic(), retained)
            self._changed.notify_all()
        self._send_due_commands()

    def _send_due_commands(self) -> None:
        with self._sending:  # so that they leave in the order in which they were decided
            with self._changed:
                commands = self._inbox.due_commands(time.monotonic())
            # Outside the inbox's lock: paho holds one of its own while it calls `_wake`.
            for command in commands:
                self._subscription.send(*command)
