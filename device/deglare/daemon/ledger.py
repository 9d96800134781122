"""What must outlast a reboot: the count of captures, and which commands took the latest ones."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from deglare.document.result import CaptureResult
from deglare.errors import ConfigError
from deglare.files.atomic import write_atomically
from deglare.mqtt.messages import Problem, Reply
from deglare.mqtt.post import Post

log = logging.getLogger(__name__)

REMEMBERED = 100


class _Stored(BaseModel):
    format: Literal[1] = 1
    sequence: int = 0
    replies: list[Reply] = []


def reply_for(result: CaptureResult) -> Reply:
    return Reply(id=result.command_id, ok=True, capture_id=result.id, sequence=result.sequence)


class Ledger:
    def __init__(self, path: Path, held: Iterable[CaptureResult], post: Post) -> None:
        self._path, self._post = path, post
        stored = self._read()
        self.sequence, self.replies = stored.sequence, stored.replies
        for result in held:
            if result.sequence > self.sequence:  # the daemon died between the outbox and the ledger
                self.record(result)

    def record(self, result: CaptureResult) -> None:
        self.sequence = result.sequence
        if result.command_id:
            self.replies = [*self.replies, reply_for(result)][-REMEMBERED:]
        self._write()

    def forget_commands(self) -> None:
        """At a clean stop every command has had its reply, so the next run may see the same ids anew."""
        if self.replies:
            self.replies = []
            self._write()

    def _write(self) -> None:
        stored = _Stored(sequence=self.sequence, replies=self.replies)
        try:
            write_atomically(self._path, stored.model_dump_json(exclude_none=True).encode())
        except OSError as error:  # a full disk must not stop the captures
            message = f"cannot write {self._path}: {error.strerror}; a restart may repeat sequence numbers"
            self._post.fault("ledger", Problem(code="state_unwritable", message=message))
        else:
            self._post.fault("ledger", None)

    def _read(self) -> _Stored:
        try:
            return _Stored.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return _Stored()
        except OSError as error:
            raise ConfigError(f"cannot read {self._path}: {error.strerror}") from error
        except ValidationError as error:
            if error.errors()[0]["loc"] == ("format",):
                raise ConfigError(f"{self._path} is from a newer release; upgrade Deglare") from error
            log.warning("%s is damaged, so the count of captures starts again", self._path)
            return _Stored()
