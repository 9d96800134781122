"""Deciding when to expose a sequence, and whose it is. The capture worker does the rest."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from deglare.camera.protocol import Camera
from deglare.config.daemon import CaptureConfig
from deglare.daemon.capture_worker import CaptureWorker
from deglare.daemon.faults import Faults
from deglare.daemon.job import Job
from deglare.daemon.meanwhile import Meanwhile
from deglare.daemon.model_loader import ModelLoader
from deglare.daemon.status import Reporter
from deglare.daemon.transactions import Transactions
from deglare.delivery.send_queue import SendQueue
from deglare.errors import CameraError
from deglare.frames import Frame
from deglare.mqtt.capture_result import Verdict
from deglare.mqtt.messages import Event, Problem, Reply, now
from deglare.placement.detector import PlacementDetector
from deglare.placement.survey import Survey
from deglare.sensor import Sensor

MAX_JOBS = 3
"""That the worker may have at once. Each holds a sequence, which is 30 MB on the usual rig."""
CAMERA_TRIES = 3
"""For one job. Without a limit, a camera that fails every sequence would flash its lights for ever."""


class Captures:
    def __init__(
        self,
        config: CaptureConfig,
        camera: Camera,
        model: ModelLoader,
        worker: CaptureWorker,
        meanwhile: Meanwhile,
        transactions: Transactions,
        queue: SendQueue,
        faults: Faults,
        reporter: Reporter,
    ) -> None:
        self._config, self._camera, self._model, self._worker = config, camera, model, worker
        self._transactions, self._queue, self._faults, self._reporter = transactions, queue, faults, reporter
        self._meanwhile = meanwhile
        self._new_detector = partial(PlacementDetector, config, run=meanwhile.run)
        self._detector = self._new_detector(camera.calibration)
        self._placement_id: str | None = None
        self._verdict: Verdict | None = None
        """Of the present placement's last capture."""
        self._waiting: list[Job] = []
        """For a sequence. Each holds the best that it has so far, in case the document leaves first."""
        self._working: list[Job] = []

    @property
    def has_room(self) -> bool:
        return len(self._working) < MAX_JOBS

    @property
    def is_blocked(self) -> bool:
        """No room will come until the outbox can be written."""
        return not self.has_room and not self._worker.is_busy

    def would_look(self, exposed_at: float) -> bool:
        return self._detector.would_look(exposed_at)

    def watch(self, frame: Frame, sensor: Sensor) -> None:
        calibration = self._camera.calibration
        if self._detector.calibration is not calibration:
            self._detector = self._new_detector(calibration)
        self._detector.update(frame, sensor)
        self._follow_placement()
        self._reporter.note(platen=self._detector.platen)

    def collect(self, paused: bool) -> None:
        """Take back what the worker has finished with."""
        for job in self._worker.finished():
            self._working.remove(job)
            if job.documents:
                self._waiting.append(job)
            elif job.placement_id == self._placement_id:
                self._verdict = job.verdict or self._verdict
        for job in list(self._waiting):
            if job.placement_id != self._placement_id or (paused and job.answer):
                self._give_up(job)
        self._transactions.tend([job.transaction for job in (*self._waiting, *self._working)])

    def next_due(self) -> Job | None:
        """A job whose sequence should be taken now. A command does not wait for the scene to rest."""
        self._ask_again()
        ready = (job for job in self._waiting if job.answer or self._detector.is_settled)
        return next(ready, None) if self.has_room else None

    def take_for(self, command_id: str | None, answer: Callable[[Reply], None]) -> None:
        job = Job(None, command_id=command_id, answer=answer, retakes_left=self._config.motion_retakes)
        if exposed := self._expose(job):
            survey, time = exposed
            job.placement_id = self._identify(job, survey)
            self._accept(job, survey, time)

    def take(self, job: Job) -> None:
        if not (exposed := self._expose(job)):
            return
        survey, time = exposed
        if not job.answer and self._detector.shows_movement(survey) and job.claim_retake():
            self._detector.wait_anew()
            return
        placement_id = self._identify(job, survey)
        if placement_id == job.placement_id and not job.only_if_new:
            self._accept(job, survey, time)
            return
        self._give_up(job)
        if first := next((each for each in self._waiting if each.placement_id == placement_id), None):
            self._accept(first, survey, time)  # it was swapped, and this is the new document's sequence

    def give_up_all(self) -> None:
        """At a stop, each job is published with what it has."""
        self.collect(paused=True)
        for job in list(self._waiting):
            self._give_up(job)

    def close(self) -> None:
        for job in (*self._waiting, *self._working):
            job.refuse("busy", "the kiosk is stopping")

    def _follow_placement(self) -> None:
        placement = self._detector.placement
        if (placement and placement.id) == self._placement_id:
            return
        if self._placement_id:
            self._queue.event(Event(event="removed", placement_id=self._placement_id))
        self._placement_id, self._verdict = placement.id if placement else None, None
        self._reporter.note(placement_id=self._placement_id)
        self._faults.report("capture", None)
        for job in list(self._waiting):
            self._give_up(job)
        if placement:
            self._queue.event(Event(event="placed", placement_id=placement.id))
            if self._config.automatic:
                job = self._ask(owed=True)
                job.hold(placement.reference.sequence, now(), self._transactions.use(), interrupted=True)

    def _ask_again(self) -> None:
        placement = self._detector.placement
        if not (placement and self._config.automatic and self._detector.is_settled) or self._waiting:
            return
        if placement.moved and self._verdict == "retake":
            self._ask()
            placement.moved = False
        elif placement.doubted:
            self._ask(only_if_new=True)
            placement.doubted = False

    def _ask(self, owed: bool = False, only_if_new: bool = False) -> Job:
        job = Job(self._placement_id, owed, only_if_new, retakes_left=self._config.motion_retakes)
        self._waiting.append(job)
        return job

    def _expose(self, job: Job) -> tuple[Survey, datetime] | None:
        """A new sequence, and the time at which it ended."""
        self._reporter.note(state="capturing")
        try:
            sequence, time = self._camera.sequence(), now()
        except CameraError as error:
            if job.answer and not job.documents:  # the camera reports its own faults
                job.refuse("camera", str(error))
                return None
            self._faults.report("capture", Problem(code="capture_failed", message=str(error)))
            self._detector.wait_anew()
            job.camera_failures += 1
            if job.camera_failures >= CAMERA_TRIES:
                job.interrupted = False  # its live frame is judged as it is
                self._give_up(job)
            return None
        self._meanwhile.show(sequence)
        return Survey(sequence), time

    def _identify(self, job: Job, survey: Survey) -> str | None:
        placement = self._detector.identify(survey, carefully=job.only_if_new)
        self._follow_placement()
        return placement.id if placement else None

    def _accept(self, job: Job, survey: Survey, time: datetime) -> None:
        """The sequence is this job's, and does for the placement's own too."""
        for other in list(self._waiting):
            if other is job or (other.placement_id == job.placement_id and not other.answer):
                job.owed |= other.owed
                self._waiting.remove(other)
        if job.placement_id:
            self._detector.keep(survey)
            self._verdict = None
        job.hold(survey.sequence, time, self._transactions.use())
        self._queue.event(Event(event="exposed", placement_id=job.placement_id))
        self._submit(job)

    def _give_up(self, job: Job) -> None:
        """It gets no further sequence."""
        if job not in self._waiting:
            return
        self._waiting.remove(job)
        job.retakes_left = 0
        if job.sequence and not self.has_room:
            job.without_image("motion")
        if job.sequence or job.documents:
            self._submit(job)

    def _submit(self, job: Job) -> None:
        self._working.append(job)
        self._worker.submit(job, self._model.backend)
