"""The folder in which captures wait until their subscribers have acknowledged them.

A capture is one file, its result on the first line and its PNG after it, so that a crash leaves it whole or
absent. The suffix says how far it has got. Its age, and who is owed it, are in the ledger.
"""

import errno
import hashlib
import logging
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from deglare.config.mqtt import OutboxConfig
from deglare.delivery.ledger import Entry, read_ledger, write_ledger
from deglare.delivery.send_queue import ReportFault, SendQueue
from deglare.delivery.tally import Tally
from deglare.files.atomic import PARTIAL, write_atomically
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import Event, EventName

log = logging.getLogger(__name__)

Progress = Literal["new", "unheard", "taken"]
"""`unheard`: the broker took it, but had no subscriber to give it to."""
SUFFIXES: dict[str, Progress] = {".new": "new", ".unheard": "unheard", ".taken": "taken"}
_EVICTION_ORDER = ("taken", "unheard", "new")
_MAX_RECIPIENTS = 32


@dataclass(eq=False)
class Held:
    result: CaptureResult
    path: Path
    size: int
    entry: Entry
    due: list[str | None] = field(default_factory=list)
    """The workers that it is still to be sent to. None stands for everyone."""
    arrives_by: float = 0.0
    """Until this time on the monotonic clock, it may still be on its way to a subscriber."""

    @property
    def progress(self) -> Progress:
        return SUFFIXES[self.path.suffix]


class Outbox:
    """Any thread may call any method. Whoever changes `ledger` holds `lock`, and then calls `save`."""

    def __init__(
        self,
        folder: Path,
        config: OutboxConfig,
        queue: SendQueue,
        ledger_file: Path,
        report_fault: ReportFault = lambda source, problem: None,
    ) -> None:
        self._folder, self.config, self._queue = folder, config, queue
        self._ledger_file, self._report_fault = ledger_file, report_fault
        self.lock = threading.RLock()
        self.ledger = read_ledger(self._ledger_file)
        self.tally = Tally()
        self._held: dict[int, Held] = {}
        damaged = set()
        for path in sorted(folder.iterdir()):
            if path.suffix in SUFFIXES and not self._restore(path):
                damaged.add(int(path.stem) if path.stem.isdecimal() else 0)
            elif path.suffix == PARTIAL:
                path.unlink()
        for sequence in sorted(damaged):
            entry = self.ledger.captures.pop(sequence, Entry(id="", stored_at=0))
            self._report_loss(sequence, entry, "evicted", "its file was damaged or from a newer release")
        for sequence in sorted(self.ledger.captures.keys() - self._held.keys()):
            entry = self.ledger.captures.pop(sequence)
            name: EventName = "unacknowledged" if entry.taken and not entry.owed else "evicted"
            self._report_loss(sequence, entry, name, "a reboot or power cut emptied the outbox")
        self.expire()
        self.save()

    def held(self) -> list[Held]:
        """Oldest first."""
        with self.lock:
            return [self._held[sequence] for sequence in sorted(self._held)]

    def find(self, sequence: int | None, capture_id: str | None = None) -> Held | None:
        held = self._held.get(sequence or 0)
        return held if held and capture_id in (None, held.result.id) else None

    def put(self, result: CaptureResult, image: bytes | None) -> None:
        """Make room, and hold a new capture. Raises OSError if even an empty outbox cannot."""
        data = result.model_dump_json().encode() + b"\n" + (image or b"")
        path = self._folder / f"{result.sequence:010}.new"
        with self.lock:
            while self._held and not self._has_room(len(data)):
                self._evict()
            while not self._stored(path, data):
                self._evict()
            self._held[result.sequence] = Held(result, path, len(data), self._enter(result), due=[None])
            self.tally.add(result)
            self.save()
        self._queue.wake()

    def read_image(self, held: Held) -> bytes | None:
        """Empty if the capture has no image, and None if it has left the outbox."""
        with self.lock:
            if not self.find(held.result.sequence):
                return None
            try:
                image = held.path.read_bytes().partition(b"\n")[2]
            except OSError:
                image = b""
            if (hashlib.sha256(image).hexdigest() if image else None) == held.result.sha256:
                return image
            self._drop(held, "evicted", "its file was damaged or removed")
            return None

    def mark(self, held: Held, progress: Progress) -> None:
        with self.lock:
            if self.find(held.result.sequence) and held.progress != "taken" and held.path.exists():
                held.path = held.path.rename(held.path.with_suffix(f".{progress}"))
                held.entry.taken = progress == "taken"  # not worth a write of its own

    def send_again(self, captures: Iterable[Held], worker: str | None = None) -> None:
        with self.lock:
            for held in captures:
                if worker not in held.due and (worker is None or len(held.due) < _MAX_RECIPIENTS):
                    held.due.append(worker)
        self._queue.wake()

    def save(self) -> None:
        """Write the ledger, and delete the captures that all their subscribers have acknowledged."""
        with self.lock:
            self._delete([held for held in self.held() if held.entry.acknowledged and not held.entry.owed])

    def expire(self) -> None:
        with self.lock:
            for held in self.held():
                if held.entry.age_s >= (lifetime_s := self.config.lifetime_s(bool(held.entry.owed))):
                    self._drop(held, "expired", f"{lifetime_s:g} s had passed")

    def _enter(self, result: CaptureResult) -> Entry:
        entry = Entry(id=result.id, stored_at=time.monotonic(), owed=self.ledger.names)
        self.ledger.captures[result.sequence], self.ledger.sequence = entry, result.sequence
        return entry

    def _delete(self, captures: list[Held]) -> None:
        for held in captures:
            del self._held[held.result.sequence], self.ledger.captures[held.result.sequence]
        # The ledger goes first: a crash in between then repeats a capture, and reports no false loss.
        write_ledger(self._ledger_file, self.ledger, self._report_fault)
        for held in captures:
            held.path.unlink(missing_ok=True)

    def _has_room(self, size: int) -> bool:
        total = size + sum(held.size for held in self._held.values())
        return len(self._held) < self.config.max_captures and total <= self.config.max_megabytes * 1e6

    def _stored(self, path: Path, data: bytes) -> bool:
        try:
            write_atomically(path, data, mode=0o600)
        except OSError as error:
            if error.errno == errno.ENOSPC and self._held:
                return False
            raise
        return True

    def _evict(self) -> None:
        def worth(held: Held) -> tuple[bool, bool, int]:
            progress = 0 if held.entry.owed else _EVICTION_ORDER.index(held.progress)
            return bool(held.entry.owed), not held.entry.acknowledged, progress

        self._drop(min(self.held(), key=worth), "evicted", "the outbox was full")

    def _drop(self, held: Held, name: EventName, why: str) -> None:
        if held.progress == "taken" and not held.entry.owed:  # the usual end, where nobody sends `ack`
            name = "unacknowledged"
        self._report_loss(held.result.sequence, held.entry, name, why)
        self._delete([held])

    def _report_loss(self, sequence: int, entry: Entry, name: EventName, why: str) -> None:
        owed = sorted(entry.owed)
        for each in owed:
            self.ledger.subscribers[each].lose(sequence, sequence)
        self.ledger.losses[name] = self.ledger.losses.get(name, 0) + 1
        message = f"capture {sequence} was dropped, with no ack from {', '.join(owed) or 'anyone'}, as {why}"
        log.log(logging.INFO if name == "unacknowledged" else logging.WARNING, "%s: %s", name, message)
        about = {"capture_id": entry.id or None, "sequence": sequence, "subscribers": owed or None}
        self._queue.event(Event.model_validate({"event": name, "message": message, **about}))

    def _restore(self, path: Path) -> bool:
        try:
            with path.open("rb") as file:
                result = CaptureResult.model_validate_json(file.readline())
        except ValueError:
            path.unlink()
            return False
        entry = self.ledger.captures.get(result.sequence)
        if not (entry and entry.id == result.id):  # its age is unknown, so it counts as new
            entry = self._enter(result)
        due: list[str | None] = [None] if path.suffix == ".new" else []
        self._held[result.sequence] = Held(result, path, path.stat().st_size, entry, due)
        return True
