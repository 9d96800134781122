"""Checks each command's size, form and rate, and whether it has acted already."""

import logging
import threading
import time
from codecs import BOM_UTF8
from collections import OrderedDict
from collections.abc import Callable, Iterable

from paho.mqtt.client import MQTTMessage
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from deglare.delivery.send_queue import SendQueue
from deglare.formats import explain
from deglare.mqtt import topics
from deglare.mqtt.messages import DELIVERY_ACTIONS, MAX_COMMAND_BYTES, Command, Problem, Reply

log = logging.getLogger(__name__)

BURST_S = 10
REMEMBERED_FOR_S = 600
"""Long enough for any retry. A program that counts its ids from 1 at each start is not ignored for ever."""
REMEMBERED = 1024
"""Ids for each action, so that a flood of `ack` cannot make the kiosk forget a `capture`."""


def refusal(command_id: str | None, code: str, message: str) -> Reply:
    return Reply(id=command_id, ok=False, error=Problem(code=code, message=message))


class _JustTheId(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(max_length=128)


class _RateLimit:
    def __init__(self, per_s: float) -> None:
        self._per_s = per_s
        self._tokens, self._counted_at = BURST_S * per_s, time.monotonic()

    def allows_one(self) -> bool:
        earlier, self._counted_at = self._counted_at, time.monotonic()
        self._tokens = min(self._tokens + (self._counted_at - earlier) * self._per_s, BURST_S * self._per_s)
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True


class CommandGate:
    def __init__(
        self, max_per_s: float, queue: SendQueue, past_captures: Iterable[tuple[Reply, float]] = ()
    ) -> None:
        """`past_captures` are replies from before a crash, each with its time on the monotonic clock."""
        self._rate, self._queue = max_per_s, queue
        # Apart, so that a reader of captures cannot use up the operator's commands.
        self._resends, self._others = _RateLimit(max_per_s), _RateLimit(max_per_s)
        self._lock = threading.Lock()
        # None means that the command is still being carried out.
        self._seen: dict[str, OrderedDict[str | None, tuple[Reply, float] | None]] = {
            "capture": OrderedDict((reply.id, (reply, made_at)) for reply, made_at in past_captures)
        }

    def receive(self, message: MQTTMessage, act: Callable[[Command], Reply | None]) -> None:
        """Answer `message`. If `act` returns None, it owes a call to `answer` later."""
        if not message.payload:  # how a retained command is cleared
            return
        command = self._check(message)
        if isinstance(command, Reply):
            self._queue.reply(command)
        elif self._is_new(command):
            try:
                reply = act(command)
            except Exception as error:  # one command must not end the connection
                log.exception("The command %s failed", command.action)
                reply = refusal(command.id, "failed", f"{type(error).__name__}: {error}")
            if reply:
                self.answer(command, reply)

    def answer(self, command: Command, reply: Reply) -> None:
        with self._lock:
            seen = self._seen.setdefault(command.action, OrderedDict())
            if reply.ok and command.id:
                seen[command.id] = reply, time.monotonic()
                while len(seen) > REMEMBERED:
                    seen.popitem(last=False)
            else:  # it did not act, so the same id may try again
                seen.pop(command.id, None)
        self._queue.reply(reply)

    def _check(self, message: MQTTMessage) -> Command | Reply:
        if len(message.payload) > MAX_COMMAND_BYTES:
            return refusal(None, "too_large", f"a command may have at most {MAX_COMMAND_BYTES} bytes")
        payload = bytes(message.payload).removeprefix(BOM_UTF8)
        try:
            command = Command.model_validate_json(payload)
        except ValidationError as error:
            return refusal(_id_in(payload), "invalid", explain(Command, error))
        if message.retain:
            return refusal(
                command.id, "retained", "a retained command would act at every start, so it is ignored"
            )
        if message.topic.endswith(topics.DELIVERY_COMMAND) and command.action not in DELIVERY_ACTIONS:
            allowed = ", ".join(DELIVERY_ACTIONS)
            return refusal(command.id, "forbidden", f"{topics.DELIVERY_COMMAND} takes only {allowed}")
        if not self._within_rate(command.action):
            return refusal(command.id, "rate_limited", f"send at most {self._rate:g} commands a second")
        return command

    def _within_rate(self, action: str) -> bool:
        if action == "resend":
            return self._resends.allows_one()
        # The other delivery commands cost little, and a subscriber that catches up sends many.
        return action in DELIVERY_ACTIONS or self._others.allows_one()

    def _is_new(self, command: Command) -> bool:
        if command.id is None:
            return True
        with self._lock:
            seen = self._seen.setdefault(command.action, OrderedDict())
            earlier = seen.get(command.id)
            if command.id not in seen or (earlier and time.monotonic() - earlier[1] > REMEMBERED_FOR_S):
                seen[command.id] = None
                seen.move_to_end(command.id)
                return True
            if earlier:
                self._queue.reply(earlier[0])
            return False


def _id_in(payload: bytes) -> str | None:
    try:
        return _JustTheId.model_validate_json(payload).id
    except ValidationError:
        return None
