"""The label that a front end gives to a run of pages."""

import logging
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel

from deglare.config.daemon import CaptureConfig
from deglare.daemon.status import Reporter
from deglare.delivery.counter import CaptureCounter
from deglare.delivery.send_queue import SendQueue
from deglare.files.atomic import write_atomically
from deglare.mqtt.messages import Event, now

log = logging.getLogger(__name__)

Ending = Literal["end", "replaced", "expired"]


class Transaction(BaseModel):
    format: Literal[1] = 1
    label: str
    begun: AwareDatetime
    used: AwareDatetime
    """When it was begun, or last labelled an exposure."""


class Transactions:
    def __init__(
        self, config: CaptureConfig, path: Path, counter: CaptureCounter, queue: SendQueue, reporter: Reporter
    ) -> None:
        """The file at `path` keeps the open transaction through a crash."""
        self._config, self._path, self._counter = config, path, counter
        self._queue, self._reporter = queue, reporter
        self._ended: list[tuple[Transaction, Ending]] = []
        """Not yet announced, since some of their captures are still on the way to the outbox."""
        self._open = self._read()
        self._expire()
        self._reporter.note(transaction=self._open and self._open.label)

    def begin(self, label: str) -> None:
        self._expire()
        if self._open and self._open.label == label:
            self._open.begun = self._open.used = now()
        else:
            self._close("replaced")
            self._open = Transaction(label=label, begun=now(), used=now())
        self._save()

    def end(self, label: str | None) -> bool:
        """False if another than `label` is open, which then stays so."""
        self._expire()
        if self._open and label not in (None, self._open.label):
            return False
        self._close("end")
        return True

    def use(self) -> Transaction | None:
        """The transaction of an exposure that is made now."""
        self._expire()
        if self._open:
            self._open.used = now()
            self._save()
        return self._open

    def tend(self, unfinished: Collection[Transaction | None]) -> None:
        """Call it at each turn, with the transactions of the captures that are not yet stored."""
        self._expire()
        while self._ended and not any(each is self._ended[0][0] for each in unfinished):
            transaction, ending = self._ended.pop(0)
            last = self._counter.sequence or None
            self._queue.event(
                Event(event="transaction_ended", transaction=transaction.label, sequence=last, code=ending)
            )

    def _expire(self) -> None:
        if self._open and (
            _age_s(self._open.used) > self._config.transaction_idle_s
            or _age_s(self._open.begun) > self._config.transaction_max_s
        ):
            self._close("expired")

    def _close(self, ending: Ending) -> None:
        if self._open:
            self._ended.append((self._open, ending))
            self._open = None
            self._save()

    def _save(self) -> None:
        self._reporter.note(transaction=self._open and self._open.label)
        try:
            if self._open:
                write_atomically(self._path, self._open.model_dump_json().encode(), mode=0o600)
            else:
                self._path.unlink(missing_ok=True)
        except OSError as error:
            log.warning("A restart would lose the transaction: cannot write %s: %s", self._path, error)
            with suppress(OSError):
                self._path.unlink()  # no label is better than an old one

    def _read(self) -> Transaction | None:
        try:
            return Transaction.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValueError):
            log.warning("%s cannot be read, so no transaction is open", self._path)
            return None


def _age_s(time: datetime) -> float:
    """A clock that was set back ends a transaction too."""
    return abs((now() - time).total_seconds())
