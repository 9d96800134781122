"""One kiosk's captures as a subscriber knows them: which have come, and which to ask for again.

Nothing here does I/O or reads a clock. For a subscriber without a name, every loss mends alike: whatever the
kiosk's status lists as held, and is not with the program, is asked for again. That covers a lost `ack` too,
since the copy shows by its id that it needs only another.
"""

import hashlib
from collections import deque

from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.parts import PartJoiner

GRACE_S = 2.0
"""A status can overtake the capture that it lists."""
RETRY_S = 10.0
AT_ONCE = 4
"""Captures asked for, from all kiosks together. More would overflow the broker's queue."""
REMEMBERED = 4096
"""Ids kept to know a duplicate by: several times what an outbox can hold."""


def lacks_its_image(result: CaptureResult) -> bool:
    """A kiosk of release 0.1 sends the result alone if the image exceeds the broker's limit."""
    return "too_large" in result.reasons and result.sha256 is None


def _key(result: CaptureResult) -> str:
    """The same capture is new again if it comes with the image that it lacked."""
    return result.id + "!" * lacks_its_image(result)


class Tracker:
    def __init__(self) -> None:
        self._parts = PartJoiner()
        self._images: deque[tuple[str, bytes]] = deque(maxlen=AT_ONCE)
        self._taken: dict[str, int] = {}  # id → sequence, of captures that the program has not finished
        self._finished: deque[str] = deque(maxlen=REMEMBERED)
        self._due: dict[int, float] = {}  # held sequence → when to ask for it
        self._asked: set[int] = set()
        self._arrived: deque[int] = deque(maxlen=REMEMBERED)
        self._newest: int | None = None
        self._missing: dict[int, float] = {}  # sequence → when it was last known to exist

    def add_image(self, image: bytes) -> None:
        self._images.append((hashlib.sha256(image).hexdigest(), image))

    def add_part(self, payload: bytes) -> None:
        if image := self._parts.add(payload):
            self.add_image(image)

    def pop_image(self, sha256: str) -> bytes | None:
        found = next((entry for entry in self._images if entry[0] == sha256), None)
        if found is None:
            return None
        self._images.remove(found)
        return found[1]

    def is_taken(self, result: CaptureResult) -> bool:
        return _key(result) in self._taken

    def is_finished(self, result: CaptureResult) -> bool:
        return _key(result) in self._finished

    def take(self, result: CaptureResult) -> None:
        self._taken[_key(result)] = result.sequence
        self._arrived.append(result.sequence)
        self._asked.discard(result.sequence)

    def finish(self, result: CaptureResult, now: float) -> None:
        self.give_back(result, now)
        if not self.is_finished(result):
            self._finished.append(_key(result))

    def give_back(self, result: CaptureResult, now: float) -> None:
        """The program did not finish with it, so a later copy counts as new."""
        self._taken.pop(_key(result), None)
        self._asked.discard(result.sequence)
        if self._newest is not None:
            self._due[result.sequence] = now + RETRY_S

    def update(self, newest: int, held: list[int], now: float) -> list[int]:
        """Take in a status. Returns the sequence numbers that have left the kiosk without coming here."""
        first_status = self._newest is None
        self._due = {each: self._due.get(each, now if first_status else now + GRACE_S) for each in held}
        new = range(0) if self._newest is None else range(self._newest + 1, newest + 1)[-REMEMBERED:]
        self._newest = newest
        self._missing.update(dict.fromkeys([*new, *held], now))
        self._missing = {each: seen for each, seen in self._missing.items() if each not in self._arrived}
        gone = sorted(each for each, seen in self._missing.items() if now - seen > RETRY_S)
        for each in gone:
            del self._missing[each]
        return gone

    def under_way(self, now: float) -> int:
        self._asked = {each for each in self._asked if self._due.get(each, now) > now}
        return len(self._asked)

    def overdue(self, now: float) -> list[int]:
        with_program = set(self._taken.values())
        return sorted(each for each, due in self._due.items() if due <= now and each not in with_program)

    def to_fetch(self, now: float, room: int) -> list[int]:
        """Up to `room` of the oldest sequence numbers to ask for now; they count as asked."""
        wanted = self.overdue(now)[: max(0, room)]
        self._asked.update(wanted)
        self._due.update(dict.fromkeys(wanted, now + RETRY_S))
        return wanted
