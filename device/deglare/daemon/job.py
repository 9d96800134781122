"""A capture that has been asked for, until it is in the outbox."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from deglare.daemon.transactions import Transaction
from deglare.delivery.gate import refusal
from deglare.document.result import Document
from deglare.frames import FrameSequence
from deglare.mqtt.capture_result import Reason, Verdict
from deglare.mqtt.messages import Reply, now


@dataclass(eq=False)
class Job:
    """The loop and the worker pass it back and forth, and only one of them touches it at a time."""

    placement_id: str | None
    owed: bool = False
    """A `placed` event has promised a result, whatever goes wrong."""
    only_if_new: bool = False
    """The sequence is to show whether the document was swapped, and is dropped if not."""
    command_id: str | None = None
    answer: Callable[[Reply], None] | None = None
    """Set while a command waits for its reply."""

    sequence: FrameSequence | None = None
    """Exposed, and not yet processed."""
    time: datetime = field(default_factory=now)
    transaction: Transaction | None = None
    documents: list[Document] = field(default_factory=list)
    """Processed, and not yet stored."""
    model: str = ""
    verdict: Verdict | None = None
    """Of what has been stored: `retake` if any item's is."""

    retakes_left: int = 0
    camera_failures: int = 0
    interrupted: bool = False
    """The document left before a sequence could be taken, so this one is a live frame."""

    def hold(
        self,
        sequence: FrameSequence,
        time: datetime,
        transaction: Transaction | None,
        interrupted: bool = False,
    ) -> None:
        """It replaces whatever the job had."""
        self.sequence, self.time, self.transaction = sequence, time, transaction
        self.interrupted, self.documents = interrupted, []

    def reply(self, reply: Reply) -> None:
        answer, self.answer = self.answer, None
        if answer:
            answer(reply)

    def refuse(self, code: str, message: str) -> None:
        """Answer the command, if one waits. What is owed goes on without it."""
        if self.answer:
            self.reply(refusal(self.command_id, code, message))
            self.command_id = None

    def without_image(self, reason: Reason) -> None:
        self.sequence, self.documents = None, [Document(np.zeros((0, 0), np.uint8), None, reasons=(reason,))]

    def claim_retake(self) -> bool:
        """Whether a sequence that movement spoiled is to be taken again."""
        self.retakes_left -= 1
        return self.retakes_left >= 0
