"""From a placement or a command to a capture in the outbox."""

import logging
import uuid
from datetime import datetime

from deglare.camera.protocol import Camera
from deglare.config.daemon import CaptureConfig
from deglare.daemon.faults import Faults
from deglare.daemon.model_loader import ModelLoader
from deglare.daemon.status import Reporter
from deglare.delivery.counter import CaptureCounter, reply_for
from deglare.delivery.gate import refusal
from deglare.delivery.outbox import Outbox
from deglare.delivery.send_queue import SendQueue
from deglare.document.pipeline import process
from deglare.document.result import Document, package
from deglare.errors import CameraError, ModelError
from deglare.frames import Frame
from deglare.inference.protocol import clean
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import Event, Problem, Reply, now
from deglare.placement.detector import PlacementDetector
from deglare.sensor import Sensor

log = logging.getLogger(__name__)

CAMERA_TRIES = 3
"""For one placement. Without a limit, a camera that fails every sequence would flash its lights for ever."""


class Captures:
    def __init__(
        self,
        config: CaptureConfig,
        camera: Camera,
        model: ModelLoader,
        outbox: Outbox,
        counter: CaptureCounter,
        queue: SendQueue,
        faults: Faults,
        reporter: Reporter,
    ) -> None:
        self._config, self._camera, self._model = config, camera, model
        self._outbox, self._counter, self._queue, self._reporter = outbox, counter, queue, reporter
        self._faults = faults
        self._detector = PlacementDetector(config, camera.calibration)
        self._placement_id: str | None = None
        self._retakes = self._failures = 0
        self.due = False

    def watch(self, frame: Frame, sensor: Sensor) -> None:
        if self._detector.calibration is not self._camera.calibration:
            self._detector = PlacementDetector(self._config, self._camera.calibration)
            self._end_placement()
        for signal in self._detector.update(frame, sensor):
            if signal == "removed":
                self._end_placement()
            elif signal == "placed":
                self._placement_id = uuid.uuid4().hex
                self._retakes = self._failures = 0
                self._queue.event(Event(event="placed", placement_id=self._placement_id))
                self._reporter.note(placement_id=self._placement_id)
            else:
                self.due = True

    def take_if_due(self) -> None:
        if not self.due:
            return
        self.due = False
        try:
            document, time = self._expose_and_process()
            if self._needs_retake(document, self._retakes):
                self._retakes += 1
                self._detector.retake()  # it asks again once the document lies still
            else:
                self._store(document, time, None)
        except ModelError:
            raise
        except Exception as error:
            self._report(error)
            self._failures += 1
            if isinstance(error, CameraError) and self._failures < CAMERA_TRIES:
                self._detector.retake()

    def take_for(self, command_id: str | None) -> Reply:
        try:
            document, time = self._expose_and_process()
            retakes = 0
            while self._needs_retake(document, retakes):
                document, time = self._expose_and_process()
                retakes += 1
            return reply_for(self._store(document, time, command_id))
        except ModelError:
            raise
        except CameraError as error:  # the camera reports its own faults
            return refusal(command_id, "camera", str(error))
        except Exception as error:
            return refusal(command_id, "failed", self._report(error))

    def _needs_retake(self, document: Document, retakes: int) -> bool:
        return "motion" in document.reasons and retakes < self._config.motion_retakes

    def _expose_and_process(self) -> tuple[Document, datetime]:
        self._reporter.note(state="capturing")
        sequence = self._camera.sequence()
        time = now()
        if self._model.is_stale(sequence.sensor.model_kind):
            self._model.load(sequence.sensor.model_kind)
        return process(sequence, lambda image: clean(self._model.backend, image))[0], time

    def _store(self, document: Document, time: datetime, command_id: str | None) -> CaptureResult:
        image, result = package(
            document,
            capture_id=uuid.uuid4().hex,
            sequence=self._counter.sequence + 1,
            time=time,
            model=self._model.backend.model,
            placement_id=self._placement_id,
            command_id=command_id,
        )
        self._outbox.put(result, image)
        self._counter.record(result)
        self._detector.captured(document.verdict)
        self.due = False
        self._reporter.note(sequence=result.sequence)
        self._faults.report("capture", None)
        log.info("Capture %d: %s", result.sequence, " ".join([result.verdict, *result.reasons]))
        return result

    def _report(self, error: Exception) -> str:
        """One odd document must not stop the kiosk, which would start again and find it still lying there."""
        message = str(error)
        if not isinstance(error, CameraError):
            log.error("A capture failed", exc_info=error)
            message = f"{type(error).__name__}: {error}"
        self._faults.report("capture", Problem(code="capture_failed", message=message))
        return message

    def _end_placement(self) -> None:
        if self._placement_id:
            self._queue.event(Event(event="removed", placement_id=self._placement_id))
        self._placement_id, self.due = None, False
        self._faults.report("capture", None)
        self._reporter.note(placement_id=None)
