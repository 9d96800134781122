"""The camera process's line to its supervisor."""

import math
import select
import signal
import socket
import time
from dataclasses import asdict, dataclass, field, replace

from deglare.camera.faults import CameraFault
from deglare.control import wire
from deglare.control.wire import Fields, Message

OPEN_DEADLINE_S = 30
_REPORT_EVERY_S = 0.2
_ORPHAN_GRACE_S = 3


@dataclass(frozen=True)
class Report:
    """Sent several times a second, as a sign of life."""

    next_within_s: float = OPEN_DEADLINE_S
    flowing: bool = False
    """Whether the camera has shown that it delivers frames."""
    fault: str | None = None
    message: str = ""
    missed: int = 0
    temperature_c: float | None = None
    exposure_us: float | None = None
    camera: Fields = field(default_factory=dict)
    """What the open camera is, and what it was set to."""


class SupervisorGone(Exception):
    """The daemon has closed the camera, or died."""


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.report = Report()
        self.paused = True
        self.black_share = 0.0
        self._sent, self._sent_at = self.report, -math.inf

    def update(self, **changes: object) -> None:
        self.report = replace(self.report, **changes)  # type: ignore[arg-type]

    def set_fault(self, fault: CameraFault | None) -> None:
        self.update(fault=fault and fault.code, message=str(fault or ""))

    def promise(self, within_s: float) -> None:
        """Report, and undertake to do so again in time. A producer's call may never return."""
        new, old, now = self.report, self._sent, time.monotonic()
        news = (within_s, new.fault, new.flowing) != (old.next_within_s, old.fault, old.flowing)
        if not news and now < self._sent_at + _REPORT_EVERY_S:
            return
        # If the supervisor has died meanwhile, the alarm's default action ends us; it needs no GIL.
        signal.alarm(math.ceil(within_s) + _ORPHAN_GRACE_S)
        self._sent, self._sent_at = replace(new, next_within_s=within_s), now
        # A stopped daemon must not block us while the LEDs are on.
        if select.select([], [self._connection], [], 0)[1]:
            self.send(asdict(self._sent))

    def send(self, message: Message) -> None:
        try:
            wire.send(self._connection, message)
        except OSError as error:
            raise SupervisorGone from error

    def next_order(self, timeout_s: float) -> Fields | None:
        """Takes note of new settings, and returns an order for frames, which needs a reply."""
        try:
            while select.select([self._connection], [], [], timeout_s)[0]:
                if "shots" in (order := wire.receive_request(self._connection)):
                    return order
                self.paused, self.black_share, timeout_s = order["paused"], order["black_share"], 0
        except OSError as error:
            raise SupervisorGone from error
        return None
