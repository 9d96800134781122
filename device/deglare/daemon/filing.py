"""Numbering a job's documents and putting them in the outbox, now or when there is room."""

import logging
import uuid
from collections import deque

from deglare.daemon.faults import Faults
from deglare.daemon.job import Job
from deglare.daemon.status import Reporter
from deglare.delivery.counter import CaptureCounter, reply_for
from deglare.delivery.outbox import Outbox
from deglare.document.result import package
from deglare.mqtt.messages import Problem

log = logging.getLogger(__name__)


class Store:
    """It runs on the capture worker's thread."""

    def __init__(self, outbox: Outbox, counter: CaptureCounter, faults: Faults, reporter: Reporter) -> None:
        self._outbox, self._counter, self._faults, self._reporter = outbox, counter, faults, reporter
        self.waiting: deque[Job] = deque()

    def flush(self) -> list[Job]:
        """Store what waits, oldest first. Returns the jobs that are over."""
        over = []
        try:
            while self.waiting:
                while self.waiting[0].documents:
                    self._store_one(self.waiting[0])
                over.append(self.waiting.popleft())
        except OSError as error:
            message = f"cannot store a capture ({error}); it is tried again until there is room"
            self._faults.report("store", Problem(code="capture_failed", message=message))
            for job in [job for job in self.waiting if job.answer]:
                job.refuse("failed", f"cannot store the capture: {error}")
                if not job.owed:
                    self.waiting.remove(job)
                    over.append(job)
        return over

    def _store_one(self, job: Job) -> None:
        image, result = package(
            job.documents[0],
            capture_id=uuid.uuid4().hex,
            sequence=self._counter.sequence + 1,
            time=job.time,
            model=job.model,
            placement_id=job.placement_id,
            command_id=job.command_id,
            transaction=job.transaction.label if job.transaction else None,
        )
        self._outbox.put(result, image)
        self._counter.record(result)
        del job.documents[0]
        job.verdict = "retake" if job.verdict == "retake" else result.verdict
        job.reply(reply_for(result))
        self._reporter.note(sequence=result.sequence)
        self._faults.report("store", None)
        log.info("Capture %d: %s", result.sequence, " ".join([result.verdict, *result.reasons]))
