"""Carrying out commands: the quick ones as they arrive, and those that need the camera in the loop."""

import logging
import time
from collections import deque
from pathlib import Path

from paho.mqtt.client import MQTTMessage

from deglare.camera.protocol import Camera
from deglare.daemon.captures import Captures
from deglare.daemon.encoder import Encoder
from deglare.delivery.gate import CommandGate, refusal
from deglare.delivery.subscribers import Subscribers
from deglare.mqtt.messages import DELIVERY_ACTIONS, Command, Reply

log = logging.getLogger(__name__)

MAX_WAITING = 16
STALE_S = 60.0
"""After this, a `capture` could photograph the next person's document."""


class Commands:
    def __init__(
        self, gate: CommandGate, subscribers: Subscribers, encoder: Encoder, pause_mark: Path
    ) -> None:
        """A file at `pause_mark` keeps a paused kiosk paused through a crash."""
        self._gate, self._subscribers, self._encoder = gate, subscribers, encoder
        self._pause_mark = pause_mark
        self.waiting: deque[tuple[Command, float]] = deque()
        self.paused = pause_mark.exists()

    def receive(self, message: MQTTMessage) -> None:
        """Runs on the publisher's thread."""
        self._gate.receive(message, self._act)

    def serve(self, camera: Camera, captures: Captures) -> None:
        """Carry out one waiting command, in the loop."""
        if not self.waiting:
            return
        command, received_at = self.waiting.popleft()
        if command.action != "capture":
            self.paused = command.action == "pause"
            camera.set_paused(self.paused)
            self._remember_pause()
            log.info("Paused" if self.paused else "Resumed")
            reply = Reply(id=command.id, ok=True)
        elif self.paused:
            reply = refusal(command.id, "paused", "the kiosk is paused; send resume first")
        elif time.monotonic() - received_at > STALE_S:
            reply = refusal(command.id, "busy", f"the kiosk was busy for over {STALE_S:g} s")
        else:
            reply = captures.take_for(command.id)
        self._gate.answer(command, reply)

    def close(self) -> None:
        while self.waiting:
            command, _ = self.waiting.popleft()
            self._gate.answer(command, refusal(command.id, "busy", "the kiosk is stopping"))

    def _act(self, command: Command) -> Reply | None:
        if command.action in DELIVERY_ACTIONS:
            return self._subscribers.obey(command)
        if command.action in ("begin", "end"):
            return refusal(command.id, "invalid", "this kiosk has no transactions")
        if command.action == "preview":
            self._encoder.preview()
        elif len(self.waiting) >= MAX_WAITING:
            return refusal(command.id, "busy", f"{MAX_WAITING} commands are waiting for the camera")
        else:
            self.waiting.append((command, time.monotonic()))
            return None
        return Reply(id=command.id, ok=True)

    def _remember_pause(self) -> None:
        if self.paused:
            self._pause_mark.touch()
        else:
            self._pause_mark.unlink(missing_ok=True)
