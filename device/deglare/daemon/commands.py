"""Carrying out commands: the quick ones as they arrive, and those that need the camera in the loop."""

import logging
import time
from collections import deque
from functools import partial
from pathlib import Path

from paho.mqtt.client import MQTTMessage

from deglare.camera.protocol import Camera
from deglare.daemon.captures import Captures
from deglare.daemon.encoder import Encoder
from deglare.daemon.transactions import Transactions
from deglare.delivery.gate import CommandGate, refusal
from deglare.delivery.subscribers import Subscribers
from deglare.mqtt.messages import DELIVERY_ACTIONS, Command, Reply

log = logging.getLogger(__name__)

MAX_WAITING = 16
STALE_S = 60.0
"""After this, a `capture` could photograph the next person's document."""


class Commands:
    def __init__(
        self,
        gate: CommandGate,
        subscribers: Subscribers,
        encoder: Encoder,
        transactions: Transactions,
        pause_mark: Path,
    ) -> None:
        """A file at `pause_mark` keeps a paused kiosk paused through a crash."""
        self._gate, self._subscribers, self._encoder = gate, subscribers, encoder
        self._transactions, self._pause_mark = transactions, pause_mark
        self._waiting: deque[tuple[Command, float]] = deque()
        self.paused = pause_mark.exists()

    def receive(self, message: MQTTMessage) -> None:
        """Runs on the publisher's thread."""
        self._gate.receive(message, self._act)

    def serve(self, camera: Camera, captures: Captures) -> bool:
        """Carry out the oldest waiting command, in the loop. Says whether it did."""
        if not self._waiting:
            return False
        command, received_at = self._waiting[0]
        if command.action == "capture" and not (captures.has_room or captures.is_blocked):
            return False
        self._waiting.popleft()
        answer = partial(self._gate.answer, command)
        if command.action in ("pause", "resume"):
            answer(self._pause(command, camera))
        elif command.action in ("begin", "end"):
            answer(self._label(command))
        elif self.paused:
            answer(refusal(command.id, "paused", "the kiosk is paused; send resume first"))
        elif time.monotonic() - received_at > STALE_S:
            answer(refusal(command.id, "busy", f"the kiosk was busy for over {STALE_S:g} s"))
        elif captures.is_blocked:
            answer(refusal(command.id, "failed", "earlier captures still wait for room in the outbox"))
        else:
            captures.take_for(command.id, answer)
        return True

    def close(self) -> None:
        while self._waiting:
            command, _ = self._waiting.popleft()
            self._gate.answer(command, refusal(command.id, "busy", "the kiosk is stopping"))

    def _act(self, command: Command) -> Reply | None:
        if command.action in DELIVERY_ACTIONS:
            return self._subscribers.obey(command)
        if command.action == "preview":
            self._encoder.preview()
        elif len(self._waiting) >= MAX_WAITING:
            return refusal(command.id, "busy", f"{MAX_WAITING} commands are waiting for the camera")
        else:
            self._waiting.append((command, time.monotonic()))
            return None
        return Reply(id=command.id, ok=True)

    def _pause(self, command: Command, camera: Camera) -> Reply:
        self.paused = command.action == "pause"
        camera.set_paused(self.paused)
        log.info("Paused" if self.paused else "Resumed")
        try:
            if self.paused:
                self._pause_mark.touch()
            else:
                self._pause_mark.unlink(missing_ok=True)
        except OSError as error:
            log.warning("A restart would undo that: cannot write %s: %s", self._pause_mark, error.strerror)
        return Reply(id=command.id, ok=True)

    def _label(self, command: Command) -> Reply:
        if command.action == "begin" and command.transaction:
            self._transactions.begin(command.transaction)
        elif not self._transactions.end(command.transaction):
            return refusal(command.id, "not_open", "another transaction is open")
        return Reply(id=command.id, ok=True)
