"""The kiosk's subscribers: carries out their delivery commands, and reports how deliveries stand."""

import logging
import time
from typing import Any

from deglare.config.mqtt import EXPIRY_S
from deglare.delivery.gate import refusal
from deglare.delivery.leases import Leases
from deglare.delivery.ledger import Subscriber
from deglare.delivery.outbox import Held, Outbox
from deglare.delivery.send_queue import ReportFault, SendQueue
from deglare.mqtt.messages import Account, Command, Event, Problem, Reply

log = logging.getLogger(__name__)

MAX_NAMES = 16
MAX_LISTED = 20
SAVE_EVERY_S = 3600.0
"""So that a subscriber's absence adds up on an idle kiosk that is switched off each night."""


class Subscribers:
    """Any thread may call any method."""

    def __init__(self, outbox: Outbox, queue: SendQueue, report_fault: ReportFault) -> None:
        self._outbox, self._queue, self._report_fault = outbox, queue, report_fault
        self._ledger, self._leases = outbox.ledger, Leases(outbox.held())

    def obey(self, command: Command) -> Reply:
        """Carry out one of `DELIVERY_ACTIONS`. Any of them that has a name enrols that name."""
        name, worker, done = command.name, command.worker, Reply(id=command.id, ok=True)
        with self._outbox.lock:
            held = self._outbox.find(command.sequence, command.capture_id)
            if name and command.action == "leave":
                self._leave(name)
            elif name and not self._hear(name):
                message = f"the kiosk knows {MAX_NAMES} names already; let one of them leave"
                return refusal(command.id, "too_many_subscribers", message)
            elif command.action == "ack" and held:
                self._acknowledge(held, name)
            elif command.action == "resend":
                return self._resend(command, held)
            elif name and command.action == "join" and command.sequence:
                self._clear_gaps(name, command.sequence)
            elif name and worker and command.action == "claim":
                if not self._leases.claim(name, worker, command.capture_id, held):
                    return refusal(command.id, "taken", f"another worker of {name} has this capture")
            elif name and worker and command.action == "fetch":
                chosen = self._leases.missing(name, self._outbox.held())[:1]
                for each in chosen:
                    self._leases.claim(name, worker, each.result.id, each)
                self._outbox.send_again(chosen, worker)
                done.resent = [each.result.sequence for each in chosen]
            elif name and worker and command.action == "release":
                self._leases.release(name, worker)
        return done

    def tend(self) -> None:
        """Expire captures, forget absent names and report overdue deliveries. Call it every second."""
        with self._outbox.lock:
            self._outbox.expire()
            for name in self._ledger.names:
                if self._ledger.subscribers[name].away_s > self._outbox.config.forget_after_s:
                    self._forget(name)
            if (
                self._ledger.names
                and (written := self._ledger.written)
                and written.elapsed_s() > SAVE_EVERY_S
            ):
                self._outbox.save()
            overdue_s = min(EXPIRY_S, self._outbox.config.lifetime_s(owed=True) / 2)
            late = [each for each in self._ledger.captures.values() if each.owed and each.age_s > overdue_s]
            names = ", ".join(sorted({name for each in late for name in each.owed}))
        message = (
            f"deliveries to {names} are overdue, for {len(late)} of the held captures; start the subscriber, "
            "or retire it with `deglare watch --name NAME --leave`"
        )
        self._report_fault("deliveries", Problem(code="overdue", message=message) if late else None)

    def readings(self) -> dict[str, Any]:
        """Delivery's fields of `Status`."""
        with self._outbox.lock:
            return {
                "held": [held.result.sequence for held in self._owed(None)],
                "subscribers": {name: self._account(name) for name in sorted(self._ledger.names)},
                "losses": dict(self._ledger.losses),
                **self._outbox.tally.readings(),
            }

    def _account(self, name: str) -> Account:
        subscriber, owed = self._ledger.subscribers[name], self._owed(name)
        missing = [held.result.sequence for held in self._leases.missing(name, owed)[:MAX_LISTED]]
        return Account(owed=len(owed), missing=missing, lost=subscriber.lost, away_s=int(subscriber.away_s))

    def _owed(self, name: str | None) -> list[Held]:
        if name:
            return [held for held in self._outbox.held() if name in held.entry.owed]
        return [held for held in self._outbox.held() if not held.entry.acknowledged_without_name]

    def _hear(self, name: str) -> bool:
        """Note that `name` is there. A new one is owed all that is held. False if there is no room for it."""
        names = self._ledger.names
        if name not in names and len(names) >= MAX_NAMES:
            return False
        subscriber = self._ledger.subscribers.setdefault(name, Subscriber(heard_at=0))
        subscriber.heard_at = time.monotonic()
        if name not in names:
            first = subscriber.forgotten_after
            for end in [*sorted(self._ledger.captures), self._ledger.sequence + 1]:
                if first is not None and end > first:
                    if end > first + 1:
                        subscriber.lose(first + 1, end - 1)
                    first = end
            subscriber.forgotten_after = None
            for entry in self._ledger.captures.values():
                entry.owed.add(name)
            self._outbox.save()
            log.info("The subscriber %s has joined", name)
        return True

    def _acknowledge(self, held: Held, name: str | None) -> None:
        entry = held.entry
        if name in entry.owed or not (name or entry.acknowledged_without_name):
            entry.acknowledged = True
            if name:
                entry.owed.remove(name)
                self._leases.finish(name, entry.id)
            else:
                entry.acknowledged_without_name = True
            self._outbox.save()

    def _resend(self, command: Command, held: Held | None) -> Reply:
        if command.sequence and not held:
            return refusal(command.id, "not_held", f"capture {command.sequence} is not in the outbox")
        chosen = [held] if held else self._owed(command.name)
        self._outbox.send_again(chosen, command.worker)
        return Reply(id=command.id, ok=True, resent=[each.result.sequence for each in chosen])

    def _clear_gaps(self, name: str, told_up_to: int) -> None:
        subscriber = self._ledger.subscribers[name]
        rest = [(max(first, told_up_to + 1), last) for first, last in subscriber.lost if last > told_up_to]
        if rest != subscriber.lost:
            subscriber.lost = rest
            self._outbox.save()

    def _leave(self, name: str) -> None:
        if self._ledger.subscribers.pop(name, None):
            for entry in self._ledger.captures.values():
                entry.owed.discard(name)
            self._outbox.save()
            log.info("The subscriber %s has left", name)

    def _forget(self, name: str) -> None:
        subscribers, owed = self._ledger.subscribers, self._owed(name)
        for held in owed:
            held.entry.owed.remove(name)
        subscribers[name].forgotten_after = owed[0].result.sequence - 1 if owed else self._ledger.sequence
        forgotten = sorted(subscribers.keys() - self._ledger.names, key=lambda each: subscribers[each].away_s)
        for each in forgotten[MAX_NAMES:]:
            del subscribers[each]
        self._outbox.save()
        message = f"{name} has been away too long, and is forgotten; it was owed {len(owed)} captures"
        log.warning("forgotten: %s", message)
        self._queue.event(Event(event="forgotten", subscribers=[name], message=message))
