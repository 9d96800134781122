"""A named subscriber's dealings with its kiosks: joining, claiming captures, and fetching what is owed.

Several workers may share the name. The kiosk decides which of them has a capture, so a worker claims each one
before its program gets it. Nothing here does I/O or reads a clock.
"""

import logging
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple
from uuid import uuid4

from deglare.client.received import ReceivedCapture
from deglare.mqtt.messages import LEASE_S, Account, Action, Command, Reply

log = logging.getLogger(__name__)

RENEW_S = LEASE_S / 4
"""Also how long a `join` or an `ack` waits for its reply before it is repeated."""
CLAIM_PATIENCE_S = 5.0
"""After this long without an answer the program gets the capture anyway: it may be the only copy."""
FETCH_PATIENCE_S = 10.0
ACK_TRIES = 30
GREET_AFTER_S = 60
"""An idle subscriber joins again this often, so that it is not forgotten."""


class Request(NamedTuple):
    device_id: str
    command: Command


@dataclass
class _Claim:
    began_at: float
    sent_at: float
    granted: bool = False


class Membership:
    def __init__(self, name: str) -> None:
        self.name, self.worker = name, uuid4().hex[:16]
        self.enrolled: dict[str, bool] = {}
        """Whether each kiosk knows this name."""
        self._without_names: set[str] = set()  # kiosks of release 0.1
        self._refused_by: set[str] = set()
        self._numbers = count()
        self._joins: dict[str, Request] = {}
        self._gaps: dict[str, list[tuple[int, int]]] = {}
        self._claims: dict[str, _Claim] = {}  # by capture id
        self._acks: dict[str, tuple[Request, float, int]] = {}  # capture id → when it is due, and its tries
        self._behind: dict[str, None] = {}  # kiosks to fetch from, in turn
        self._fetching: dict[str, float] = {}  # kiosk → when to give up
        self._claimed_from: set[str] = set()

    def update(self, device_id: str, accounts: dict[str, Account] | None, listening: bool) -> None:
        """Take in a kiosk's status. Gaps are named only to a program that is `listening` for captures."""
        if accounts is None:
            self._without_names.add(device_id)
            return
        self._without_names.discard(device_id)
        account = accounts.get(self.name)
        self.enrolled[device_id] = account is not None
        lost = account.lost if account and listening else []
        if lost and lost != self._gaps.get(device_id):
            runs = ", ".join(f"{first} to {last}" if last > first else f"{first}" for first, last in lost)
            log.warning(
                "captures %s of %r are lost: it dropped them before %s came", runs, device_id, self.name
            )
        self._gaps[device_id] = lost
        if not account or lost or account.away_s > GREET_AFTER_S:
            self._joins[device_id] = self._request(device_id, "join", sequence=lost[-1][1] if lost else None)
        if account and account.missing:
            self._behind[device_id] = None

    def note_progress(self, device_id: str, now: float) -> None:
        if device_id in self._fetching:
            self._fetching[device_id] = now + FETCH_PATIENCE_S

    def note_arrival(self, device_id: str) -> None:
        self._fetching.pop(device_id, None)

    def may_start(self, capture: ReceivedCapture, now: float) -> bool:
        if capture.device_id in self._without_names:
            return True
        claim = self._claims.get(capture.result.id)
        return bool(claim and (claim.granted or now - claim.began_at > CLAIM_PATIENCE_S))

    def acknowledge(self, capture: ReceivedCapture, now: float) -> None:
        self._acks[capture.result.id] = self._about(capture, "ack"), now, 0

    def take_reply(self, device_id: str, reply: Reply) -> str | None:
        """The id of a capture that has turned out to be another worker's, if the reply says so."""
        worker, _, rest = (reply.id or "").partition(" ")
        if worker != self.worker:
            return None
        _, action, capture_id = rest.split(" ", 2)
        if action == "claim" and reply.error and reply.error.code == "taken":
            return capture_id
        if action == "claim" and capture_id in self._claims:
            self._claims[capture_id].granted = True
        elif action == "ack" and reply.ok:
            self._acks.pop(capture_id, None)
        elif action == "fetch" and not reply.resent:
            self._fetching.pop(device_id, None)
            self._behind.pop(device_id, None)
        elif action == "join" and reply.error and device_id not in self._refused_by:
            self._refused_by.add(device_id)
            log.warning("%r does not enrol %s: %r", device_id, self.name, reply.error.message)
        elif action == "join":
            self.enrolled[device_id] = reply.ok
            if reply.ok:
                self._behind[device_id] = None  # sooner than its next status could say so
        return None

    def due(self, now: float, ours: list[ReceivedCapture], room: int, online: set[str]) -> list[Request]:
        """What to send now, to keep the captures that are `ours` and to fetch up to `room` more."""
        joins, self._joins = list(self._joins.values()), {}
        return [*joins, *self._due_acks(now), *self._due_claims(now, ours), *self._fetches(now, room, online)]

    def farewell(self) -> list[Request]:
        """Lets the other workers have at once what this one has claimed."""
        return [self._request(device_id, "release") for device_id in sorted(self._claimed_from)]

    def _due_acks(self, now: float) -> list[Request]:
        due = {key: entry for key, entry in self._acks.items() if entry[1] <= now}
        for key, (request, _, tries) in due.items():
            self._acks[key] = request, now + RENEW_S, tries + 1
            if tries >= ACK_TRIES:  # the kiosk will offer it again, and that mends it too
                del self._acks[key]
        return [request for request, _, _ in due.values()]

    def _due_claims(self, now: float, ours: list[ReceivedCapture]) -> list[Request]:
        claims, requests = {}, []
        for capture in ours:
            if capture.device_id not in self._without_names:
                claim = self._claims.get(capture.result.id) or _Claim(now, now - 2 * RENEW_S)
                claims[capture.result.id] = claim
                if now - claim.sent_at >= RENEW_S:
                    claim.sent_at = now
                    requests.append(self._about(capture, "claim"))
                    self._claimed_from.add(capture.device_id)
        self._claims = claims
        return requests

    def _fetches(self, now: float, room: int, online: set[str]) -> list[Request]:
        for device_id in [each for each, deadline in self._fetching.items() if deadline < now]:
            del self._fetching[device_id]
            log.warning(
                "%r has not sent what was fetched. It or the network may be slow, so it is asked again; "
                "if that lasts, let this account read all of capture/#",
                device_id,
            )
        if (room := room - len(self._fetching)) <= 0:
            return []
        chosen = [each for each in self._behind if each in online and each not in self._fetching][:room]
        for device_id in chosen:
            self._behind[device_id] = self._behind.pop(device_id)
            self._fetching[device_id] = now + FETCH_PATIENCE_S
        self._claimed_from.update(chosen)
        return [self._request(device_id, "fetch") for device_id in chosen]

    def _about(self, capture: ReceivedCapture, action: Action) -> Request:
        return self._request(capture.device_id, action, capture.result.sequence, capture.result.id)

    def _request(
        self, device_id: str, action: Action, sequence: int | None = None, capture_id: str | None = None
    ) -> Request:
        """Its id says what was asked, so that the reply needs no table."""
        command = Command(
            id=f"{self.worker} {next(self._numbers)} {action} {capture_id or ''}",
            action=action,
            name=self.name,
            worker=self.worker,
            sequence=sequence,
            capture_id=capture_id,
        )
        return Request(device_id, command)
