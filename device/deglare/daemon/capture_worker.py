"""Processing sequences on a thread of its own, so that the loop goes on watching the platen.

A GPU's back end belongs to the loop's thread, since CUDA does. The worker hands it the one image to clean.
"""

import logging
import os
import queue
import time
from contextlib import suppress
from dataclasses import replace

from deglare.config.document import DocumentConfig
from deglare.daemon.faults import Faults
from deglare.daemon.filing import Store
from deglare.daemon.job import Job
from deglare.document.pipeline import process
from deglare.document.result import Document
from deglare.errors import ModelError
from deglare.frames import FrameSequence, Grey
from deglare.inference.exact import clean_exactly
from deglare.inference.protocol import Backend
from deglare.mqtt.messages import Problem

log = logging.getLogger(__name__)

STORE_AGAIN_S = 2.0
LONGEST_JOB_S = 120.0
"""A worker that takes longer has hung."""
_NICENESS = 6
"""On Linux it holds for this thread and those that it starts, so that they do not hold up the loop."""


class _Stopped(BaseException):
    pass


class CaptureWorker:
    def __init__(self, config: DocumentConfig, store: Store, faults: Faults) -> None:
        self._config, self._store, self._faults = config, store, faults
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._to_clean: queue.SimpleQueue[Grey] = queue.SimpleQueue()
        self._cleaned: queue.SimpleQueue[Grey | None] = queue.SimpleQueue()
        self._submitted = self._handled = 0
        self._began: float | None = None
        self._own_backend: Backend | None = None

    @property
    def is_busy(self) -> bool:
        return self._submitted > self._handled

    @property
    def needs_back_end(self) -> bool:
        return not self._to_clean.empty()

    def submit(self, job: Job, backend: Backend) -> None:
        """The back end must stay open while the worker is busy."""
        job.model, self._own_backend = backend.model, backend if backend.is_thread_safe else None
        self._submitted += 1
        self._jobs.put(job)

    def finished(self) -> list[Job]:
        """Jobs that are over, and those that movement spoiled, which still have their `documents`."""
        return [self._finished.get() for _ in range(self._finished.qsize())]

    def serve(self, backend: Backend, timeout_s: float = 0) -> None:
        """On the loop's thread: clean the image that the worker is waiting for, if there is one."""
        with suppress(queue.Empty):
            self._cleaned.put(clean_exactly(backend, self._to_clean.get(timeout=timeout_s)))

    def check(self) -> None:
        began = self._began
        if began is not None and time.monotonic() - began > LONGEST_JOB_S:
            raise RuntimeError(f"the capture thread has been stuck for {LONGEST_JOB_S:g} s")

    def run(self) -> None:
        os.nice(_NICENESS)
        with suppress(_Stopped):
            while True:
                self._turn()

    def stop(self) -> None:
        self._cleaned.put(None)
        self._jobs.put(None)

    def _turn(self) -> None:
        """It holds no image once it returns."""
        job = None
        with suppress(queue.Empty):
            job = self._jobs.get(timeout=STORE_AGAIN_S if self._store.waiting else None)
            if job is None:
                raise _Stopped
        self._began = time.monotonic()
        if job:
            self._work(job)
        for over in self._store.flush():
            over.documents = []
            self._finished.put(over)
        self._began = None
        self._handled += job is not None

    def _work(self, job: Job) -> None:
        if job.sequence:
            self._process(job, job.sequence)
        if any("motion" in document.reasons for document in job.documents) and job.claim_retake():
            self._finished.put(job)
        else:
            self._store.waiting.append(job)

    def _process(self, job: Job, sequence: FrameSequence) -> None:
        job.sequence, job.documents = None, []
        try:
            documents = process(sequence, self._clean, self._config)
        except ModelError:
            raise
        except Exception as error:  # A kiosk that stopped would start again and find it still lying there.
            log.error("A capture failed", exc_info=error)
            message = f"{type(error).__name__}: {error}"
            self._faults.report("capture", Problem(code="capture_failed", message=message))
            job.refuse("failed", message)
            if job.owed:
                job.without_image("failed")
        else:
            self._faults.report("capture", None)
            job.documents = [_with_motion(each) for each in documents] if job.interrupted else documents

    def _clean(self, image: Grey) -> Grey:
        if self._own_backend:
            return clean_exactly(self._own_backend, image)
        self._to_clean.put(image)
        if (cleaned := self._cleaned.get()) is None:
            raise _Stopped
        return cleaned


def _with_motion(document: Document) -> Document:
    return replace(document, reasons=(*document.reasons, "motion"))
