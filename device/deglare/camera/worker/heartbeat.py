"""The camera process's connection to the daemon: it sends heartbeats, and takes settings and requests."""

import math
import select
import signal
import socket
import time

from pydantic import TypeAdapter

from deglare.camera.ipc import CameraFault, FrameRequest, Report, Settings
from deglare.control import wire
from deglare.control.wire import Message

_FROM_DAEMON: TypeAdapter[Settings | FrameRequest] = TypeAdapter(Settings | FrameRequest)
_REPORT_EVERY_S = 0.2
_ORPHAN_GRACE_S = 3


class SupervisorGone(Exception):
    """The daemon has closed the camera, or died."""


class DaemonConnection:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.report = Report()
        self.settings = Settings(paused=True)
        self._sent, self._sent_at = self.report, -math.inf

    def update(self, **changes: object) -> None:
        self.report = self.report.updated(**changes)

    def set_fault(self, fault: CameraFault | None) -> None:
        self.update(fault=fault and fault.code, message=str(fault or ""))

    def heartbeat(self, within_s: float) -> None:
        """Report, and say how soon the next report is due. If it is late, the supervisor kills us."""
        new, old, now = self.report, self._sent, time.monotonic()
        changed = (within_s, new.fault, new.flowing) != (old.next_within_s, old.fault, old.flowing)
        if not changed and now < self._sent_at + _REPORT_EVERY_S:
            return
        # If the supervisor has died meanwhile, the alarm's default action ends us; it needs no GIL.
        signal.alarm(math.ceil(within_s) + _ORPHAN_GRACE_S)
        self._sent, self._sent_at = new.updated(next_within_s=within_s), now
        # A stopped daemon must not block us while the LEDs are on.
        if select.select([], [self._connection], [], 0)[1]:
            self.send(self._sent)

    def send(self, message: Message) -> None:
        try:
            wire.send(self._connection, message)
        except OSError as error:
            raise SupervisorGone from error

    def next_request(self, timeout_s: float) -> FrameRequest | None:
        """Takes note of new settings, and returns a request for frames, which needs a reply."""
        try:
            while select.select([self._connection], [], [], timeout_s)[0]:
                message = _FROM_DAEMON.validate_python(wire.receive_request(self._connection))
                if isinstance(message, FrameRequest):
                    return message
                self.settings, timeout_s = message, 0
        except OSError as error:
            raise SupervisorGone from error
        return None
