"""The class that programs use."""

import re
import time
from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

from pydantic import ValidationError

from deglare.client.inbox import Inbox, Outline
from deglare.client.intake import KioskError, OnEvent, Session
from deglare.client.received import LiveFrame, ReceivedCapture
from deglare.client.subscription import subscriber_config
from deglare.client.tracker import GRACE_S
from deglare.errors import ConfigError, InputError
from deglare.formats import explain
from deglare.mqtt import topics
from deglare.mqtt.messages import NAME_PATTERN, Command

CAPTURE_TIMEOUT_S = 60.0
REPLY_TIMEOUT_S = 30.0


class Kiosk:
    """One kiosk, or every kiosk on the broker if `device_id` is None. Use it in a `with` statement.

    `config` is a file with an `[mqtt]` table; `settings` are that table's keys, such as `username` and
    `password_file`. With a `name`, kiosks hold each capture until it has been acknowledged under that name,
    and programs with the same name share the captures. With `acknowledge=False` it only looks on.
    `on_event` gets the device id and each event's JSON, on the client's own thread.
    """

    def __init__(
        self,
        broker: str | None = None,
        device_id: str | None = None,
        *,
        name: str | None = None,
        config: str | Path | None = None,
        acknowledge: bool = True,
        on_event: OnEvent | None = None,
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
        mqtt = subscriber_config(config, device_id, broker=broker, **settings)
        self._session = Session(mqtt, device_id, Inbox(acknowledge, name), on_event)

    def __enter__(self) -> "Kiosk":
        """Raises BrokerError if the broker is away or refuses us now. Later outages mend themselves."""
        self._session.open()
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def captures(self, timeout: float | None = None) -> Iterator[ReceivedCapture]:
        """Each capture once, those already held too. Ends after `timeout` seconds without one.

        A capture is acknowledged when the loop comes back for the next. If the loop is left instead, by an
        exception or by `break`, the kiosk keeps that capture and it comes again, unless you `ack` it.
        """
        inbox = self._session.inbox
        inbox.streaming = True
        while capture := self._session.wait(lambda: inbox.next_capture(time.monotonic()), timeout):
            try:
                yield capture
            except BaseException:
                with self._session.changed:
                    inbox.give_back(capture, time.monotonic())
                raise
            with self._session.changed:
                inbox.finish(capture, time.monotonic())

    def ack(self, capture: ReceivedCapture) -> None:
        """Tell the kiosk that it may forget this capture."""
        with self._session.changed:
            self._session.inbox.finish(capture, time.monotonic())
        self._session.send_due_commands()

    def capture(self, timeout: float = CAPTURE_TIMEOUT_S) -> ReceivedCapture:
        """Have the kiosk capture what lies on it now. `ack` the capture once it is safe with you.

        Of several items on the platen this is the first, and `captures` gives the others.
        """
        first, *others = self.capture_items(timeout)
        with self._session.changed:
            for capture in others:
                self._session.inbox.enqueue(capture)
        return first

    def capture_items(self, timeout: float = CAPTURE_TIMEOUT_S) -> list[ReceivedCapture]:
        """Like `capture`, but with a capture for each item on the platen."""
        device_id, command_id, deadline = self._only_kiosk(), uuid4().hex, time.monotonic() + timeout
        items: dict[int, ReceivedCapture] = {}
        self._session.inbox.requested[command_id] = items

        def lacking() -> list[int]:
            count = max((each.result.items for each in list(items.values())), default=1)
            return [item for item in range(1, count + 1) if item not in items]

        try:
            reply = self._session.ask(device_id, Command(id=command_id, action="capture"), timeout)
            while not self._session.subscription.closed and (left := deadline - time.monotonic()) > 0:
                if self._session.wait(lambda: not lacking(), min(left, GRACE_S)):
                    return [items[item] for item in sorted(items)]
                firsts = [each.result.sequence - item + 1 for item, each in items.copy().items()]
                if first := (reply and reply.sequence) or min(firsts, default=None):  # so lost on the way
                    for item in lacking():
                        again = Command(
                            action="resend", sequence=first + item - 1, worker=self._session.worker
                        )
                        self._session.subscription.send(device_id, again)
            raise KioskError(f"{device_id} sent no capture within {timeout:g} s")
        finally:
            with self._session.changed:
                del self._session.inbox.requested[command_id]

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
        device_ids = self._session.roll_call()
        self._session.only_look_on()  # or the next status would make it join again
        for device_id in device_ids:
            self._command(device_id, action="leave", name=self.name)
        return device_ids

    def outline(self, device_id: str) -> Outline | None:
        """What a kiosk last said about its deliveries; None while it is away."""
        with self._session.changed:
            return (
                self._session.inbox.statuses.get(device_id)
                if device_id in self._session.inbox.online
                else None
            )

    def frames(self, timeout: float | None = None) -> Iterator[LiveFrame]:
        """Live frames, the newest only: a slow loop skips some. `timeout` is as for `captures`."""
        frames = self._session.inbox.frames
        self._session.subscription.listen(self._device_id, topics.FRAME)
        try:
            while True:
                if not (
                    frame := self._session.wait(lambda: frames and frames.pop(next(iter(frames))), timeout)
                ):
                    return
                yield frame
        finally:
            self._session.subscription.ignore(self._device_id, topics.FRAME)
            with self._session.changed:
                frames.clear()

    def _command(self, device_id: str, **fields: object) -> None:
        try:
            command = Command.model_validate({"id": uuid4().hex, **fields})
        except ValidationError as error:
            raise InputError(explain(Command, error)) from None
        if not self._session.ask(device_id, command, REPLY_TIMEOUT_S):
            raise KioskError(f"{device_id} did not answer within {REPLY_TIMEOUT_S:g} s")

    def _only_kiosk(self) -> str:
        device_ids = self._session.roll_call()
        if len(device_ids) > 1:
            raise KioskError(f"several kiosks are online; give one's device id: {device_ids}")
        return device_ids[0]
