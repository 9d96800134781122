"""Stores who is owed which capture. It holds only names and numbers, so it may lie on a disk.

That is how a kiosk knows, after a power cut, which captures it has lost from RAM, and to whom.
"""

import json
import logging
import time
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from deglare.delivery.send_queue import ReportFault
from deglare.delivery.uptime import Moment
from deglare.errors import ConfigError
from deglare.files.atomic import write_atomically
from deglare.formats import refuse_newer
from deglare.mqtt.messages import Problem

log = logging.getLogger(__name__)

MAX_GAPS = 20
"""Beyond this, the oldest runs of lost captures are merged, so that `status` stays small."""


class Entry(BaseModel):
    """One capture in the outbox."""

    id: str
    stored_at: float
    """On the monotonic clock."""
    owed: set[str] = set()
    taken: bool = False
    """Whether the broker passed it on to anyone."""
    acknowledged: bool = False
    """By anyone."""
    acknowledged_without_name: bool = False

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.stored_at


class Subscriber(BaseModel):
    heard_at: float
    """On the monotonic clock."""
    lost: list[tuple[int, int]] = []
    forgotten_after: int | None = None
    """The last capture before it was forgotten. It is remembered only to be told of its gap."""

    @property
    def away_s(self) -> float:
        return time.monotonic() - self.heard_at

    def lose(self, first: int, last: int) -> None:
        runs: list[tuple[int, int]] = []
        for run in sorted([*self.lost, (first, last)]):
            if runs and run[0] <= runs[-1][1] + 1:
                runs[-1] = runs[-1][0], max(runs[-1][1], run[1])
            else:
                runs.append(run)
        if len(runs) > MAX_GAPS:
            runs[:2] = [(runs[0][0], runs[1][1])]
        self.lost = runs


class Ledger(BaseModel):
    format: Literal[1] = 1
    written: Moment | None = None
    sequence: int = 0
    """Of the last capture."""
    captures: dict[int, Entry] = {}
    subscribers: dict[str, Subscriber] = {}
    losses: dict[str, int] = {}

    @property
    def names(self) -> set[str]:
        return {name for name, each in self.subscribers.items() if each.forgotten_after is None}


def read_ledger(path: Path) -> Ledger:
    """With its times moved to this boot's clock."""
    try:
        stored = json.loads(path.read_bytes())
        refuse_newer(stored, 1, path, ConfigError)
        ledger = Ledger.model_validate(stored)
    except FileNotFoundError:
        return Ledger()
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from error
    except ValueError:
        log.warning("%s is damaged, so named subscribers are unknown until they next connect", path)
        return Ledger()
    if written := ledger.written:
        shift_s = time.monotonic() - written.uptime_s
        for entry in ledger.captures.values():
            entry.stored_at += shift_s - written.elapsed_s()
        for subscriber in ledger.subscribers.values():
            subscriber.heard_at += shift_s  # nobody is absent from a kiosk that is not running
    return ledger


def write_ledger(path: Path, ledger: Ledger, report_fault: ReportFault) -> None:
    ledger.written = Moment.now()
    try:
        write_atomically(path, ledger.model_dump_json().encode())
    except OSError as error:  # a full disk must not stop the captures
        message = f"cannot write {path}: {error.strerror}; after a restart, captures may be delivered twice"
        report_fault("ledger", Problem(code="state_unwritable", message=message))
    else:
        report_fault("ledger", None)
