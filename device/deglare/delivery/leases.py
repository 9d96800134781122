"""Decides which of the workers that share a name has a capture, so that it goes to only one of them.

Leases are not stored: workers renew them every few seconds, to a restarted daemon too.
"""

import time
from collections import deque

from deglare.delivery.outbox import Held
from deglare.mqtt.messages import LEASE_S

REMEMBERED = 4096
"""Acknowledgements, by which a late claim on a deleted capture is known for a duplicate."""
KEPT_S = 600.0
"""After its end, until a lease is cleared away."""


class Leases:
    def __init__(self, restored: list[Held]) -> None:
        self._leases: dict[tuple[str, str], tuple[str, float]] = {}  # name and id → worker and end
        self._finished: deque[tuple[str, str | None]] = deque(maxlen=REMEMBERED)
        for held in restored:
            if held.entry.owed:
                held.arrives_by = time.monotonic() + LEASE_S / 2  # time for its worker to speak up

    def claim(self, name: str, worker: str, capture_id: str | None, held: Held | None) -> bool:
        """False if another worker has the capture, or has finished it."""
        if held is None:  # if it was lost here, the worker has the only copy
            return (name, capture_id) not in self._finished
        if name not in held.entry.owed or self._holder(name, held) not in (None, worker):
            return False
        self._leases[name, held.result.id] = worker, time.monotonic() + LEASE_S
        return True

    def missing(self, name: str, captures: list[Held]) -> list[Held]:
        """Those that `name` is owed, and that are neither on their way nor with one of its workers."""
        now = time.monotonic()
        self._leases = {key: lease for key, lease in self._leases.items() if now < lease[1] + KEPT_S}
        owed = [held for held in captures if name in held.entry.owed]
        return [
            held
            for held in owed
            if not (None in held.due or now < held.arrives_by or self._holder(name, held))
        ]

    def finish(self, name: str, capture_id: str) -> None:
        self._leases.pop((name, capture_id), None)
        self._finished.append((name, capture_id))

    def release(self, name: str, worker: str) -> None:
        self._leases = {
            key: lease for key, lease in self._leases.items() if (key[0], lease[0]) != (name, worker)
        }

    def _holder(self, name: str, held: Held) -> str | None:
        worker, end = self._leases.get((name, held.result.id), (None, 0.0))
        # On a slow link, what a worker has fetched can wait here for longer than a lease.
        return worker if time.monotonic() < end or worker in held.due else None
