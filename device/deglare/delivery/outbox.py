"""The folder in which captures wait until a subscriber acknowledges them.

A capture is one file, its result on the first line and its PNG after it, so that a crash leaves it whole or
absent. The suffix says how far it has got.
"""

import errno
import hashlib
import logging
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from deglare.config.mqtt import OutboxConfig
from deglare.delivery.send_queue import SendQueue
from deglare.files.atomic import PARTIAL, write_atomically
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import Event, EventName, now

log = logging.getLogger(__name__)

Progress = Literal["new", "unheard", "taken"]
"""`unheard`: the broker took it, but had no subscriber to give it to."""
SUFFIXES: dict[str, Progress] = {".new": "new", ".unheard": "unheard", ".taken": "taken"}
_EVICTION_ORDER = ("taken", "unheard", "new")


@dataclass
class Held:
    result: CaptureResult
    path: Path
    size: int
    expires_at: float
    """On the monotonic clock, which a board without a battery does not move when it learns the time."""
    due: bool
    """Waits to be published."""

    @property
    def progress(self) -> Progress:
        return SUFFIXES[self.path.suffix]


class Outbox:
    """Any thread may call any method."""

    def __init__(self, folder: Path, config: OutboxConfig, queue: SendQueue) -> None:
        self._folder, self._config, self._queue = folder, config, queue
        self._lock = threading.RLock()
        self._held: dict[int, Held] = {}
        for path in sorted(folder.iterdir()):
            if path.suffix in SUFFIXES:
                self._restore(path)
            elif path.suffix == PARTIAL:
                path.unlink()
        self.expire()

    def held(self) -> list[Held]:
        """Oldest first."""
        with self._lock:
            return [self._held[sequence] for sequence in sorted(self._held)]

    def put(self, result: CaptureResult, image: bytes | None) -> None:
        """Make room, and hold a new capture. Raises OSError if even an empty outbox cannot."""
        data = result.model_dump_json().encode() + b"\n" + (image or b"")
        path = self._folder / f"{result.sequence:010}.new"
        with self._lock:
            while self._held and not self._has_room(len(data)):
                self._evict()
            while not self._stored(path, data):
                self._evict()
            expires_at = time.monotonic() + self._config.expiry_s
            self._held[result.sequence] = Held(result, path, len(data), expires_at, due=True)
        self._queue.wake()

    def check_out(self, held: Held) -> bytes | None:
        """Its image (empty if it has none), now no longer due. None if it has left the outbox."""
        with self._lock:
            if held.result.sequence not in self._held:
                return None
            held.due = False
            try:
                image = held.path.read_bytes().partition(b"\n")[2]
            except OSError:
                image = b""
            if (hashlib.sha256(image).hexdigest() if image else None) == held.result.sha256:
                return image
            self._drop(held, "evicted", "its file was damaged or removed")
            return None

    def mark(self, held: Held, progress: Progress) -> None:
        with self._lock:
            if held.result.sequence in self._held and held.progress != "taken" and held.path.exists():
                held.path = held.path.rename(held.path.with_suffix(f".{progress}"))

    def acknowledge(self, sequence: int) -> None:
        with self._lock:
            if held := self._held.pop(sequence, None):
                held.path.unlink(missing_ok=True)

    def resend(self, sequence: int | None) -> list[int]:
        """Make one capture due again, or all. Returns those that are held."""
        chosen = [held for held in self.held() if sequence in (None, held.result.sequence)]
        for held in chosen:
            held.due = True
        self._queue.wake()
        return [held.result.sequence for held in chosen]

    def expire(self) -> None:
        with self._lock:
            for held in self.held():
                if time.monotonic() >= held.expires_at:
                    self._drop(held, "expired", f"{self._config.expiry_s:g} s had passed")

    def _has_room(self, size: int) -> bool:
        total = size + sum(held.size for held in self._held.values())
        return len(self._held) < self._config.max_captures and total <= self._config.max_megabytes * 1e6

    def _stored(self, path: Path, data: bytes) -> bool:
        try:
            write_atomically(path, data, mode=0o600)
        except OSError as error:
            if error.errno == errno.ENOSPC and self._held:
                return False
            raise
        return True

    def _evict(self) -> None:
        victim = min(self.held(), key=lambda held: _EVICTION_ORDER.index(held.progress))
        self._drop(victim, "evicted", "the outbox was full")

    def _drop(self, held: Held, name: EventName, why: str) -> None:
        sequence = held.result.sequence
        if held.progress == "taken":  # the usual end of a capture whose subscriber never sends `ack`
            name, message = "unacknowledged", f"capture {sequence} was published, and dropped when {why}"
        else:
            message = f"capture {sequence} reached no subscriber, and was dropped when {why}"
            log.warning("%s: %s", name, message)
        self._queue.event(Event(event=name, capture_id=held.result.id, sequence=sequence, message=message))
        self.acknowledge(sequence)

    def _restore(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                result = CaptureResult.model_validate_json(file.readline())
        except ValueError:
            message = f"{path.name} in the outbox is damaged or from a newer release, and was dropped"
            log.warning("evicted: %s", message)
            self._queue.event(Event(event="evicted", message=message))
            path.unlink()
            return
        age_s = max(0.0, (now() - result.time).total_seconds())
        expires_at = time.monotonic() + self._config.expiry_s - age_s
        self._held[result.sequence] = Held(
            result, path, path.stat().st_size, expires_at, path.suffix == ".new"
        )
