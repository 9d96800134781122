"""Stores the count of captures, and which commands took the latest ones, so that both outlast a reboot."""

import json
import logging
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from deglare.delivery.send_queue import ReportFault
from deglare.delivery.uptime import Moment
from deglare.errors import ConfigError
from deglare.files.atomic import write_atomically
from deglare.formats import refuse_newer
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import Problem, Reply, now

log = logging.getLogger(__name__)

REMEMBERED = 100
_CLOCK_STEP_S = 365 * 86400
"""A reply that seems older than this was made before the board had learnt the time."""


class _Stored(BaseModel):
    format: Literal[1] = 1
    sequence: int = 0
    replies: list[Reply] = []
    written: Moment | None = None
    ages_s: list[float] | None = None
    """Of the replies, at that moment."""

    def ages_now_s(self) -> list[float]:
        if self.written and self.ages_s:
            return [age_s + self.written.elapsed_s() for age_s in self.ages_s]
        by_calendar = [(now() - reply.time).total_seconds() for reply in self.replies]  # as 0.1 wrote it
        return [age_s if 0 < age_s < _CLOCK_STEP_S else 0 for age_s in by_calendar]


def reply_for(result: CaptureResult) -> Reply:
    return Reply(id=result.command_id, ok=True, capture_id=result.id, sequence=result.sequence)


class CaptureCounter:
    def __init__(self, path: Path, held: Iterable[CaptureResult], report_fault: ReportFault) -> None:
        self._path, self._report_fault = path, report_fault
        stored = self._read()
        self.sequence = stored.sequence
        made_at = [time.monotonic() - age_s for age_s in stored.ages_now_s()]
        self.replies = list(zip(stored.replies, made_at, strict=False))
        """Each with its time on the monotonic clock."""
        for result in held:
            if result.sequence > self.sequence:  # the daemon died between the outbox and the counter
                self.record(result)

    def record(self, result: CaptureResult) -> None:
        self.sequence = result.sequence
        if result.command_id and result.item == 1:
            self.replies = [*self.replies, (reply_for(result), time.monotonic())][-REMEMBERED:]
        self._write()

    def forget_commands(self) -> None:
        """At a clean stop every command has had its reply, so the next run may see the same ids anew."""
        if self.replies:
            self.replies = []
            self._write()

    def _write(self) -> None:
        stored = _Stored(sequence=self.sequence, replies=[reply for reply, _ in self.replies])
        if self.replies:
            stored.written = Moment.now()
            stored.ages_s = [time.monotonic() - made_at for _, made_at in self.replies]
        try:
            write_atomically(self._path, stored.model_dump_json(exclude_none=True).encode())
        except OSError as error:  # a full disk must not stop the captures
            message = f"cannot write {self._path}: {error.strerror}; a restart may repeat sequence numbers"
            self._report_fault("counter", Problem(code="state_unwritable", message=message))
        else:
            self._report_fault("counter", None)

    def _read(self) -> _Stored:
        try:
            stored = json.loads(self._path.read_bytes())
            refuse_newer(stored, 1, self._path, ConfigError)
            return _Stored.model_validate(stored)
        except FileNotFoundError:
            return _Stored()
        except OSError as error:
            raise ConfigError(f"cannot read {self._path}: {error.strerror}") from error
        except ValueError:
            log.warning("%s is damaged, so the count of captures starts again", self._path)
            return _Stored()
