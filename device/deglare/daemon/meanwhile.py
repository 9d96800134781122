"""Keeping live frames and the capture worker going while the loop waits for a slow answer."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from deglare.camera.protocol import Camera
from deglare.daemon.capture_worker import CaptureWorker
from deglare.daemon.live import LiveStream
from deglare.daemon.model_loader import ModelLoader
from deglare.frames import FrameSequence

T = TypeVar("T")

_POLL_S = 0.005


class Meanwhile:
    def __init__(self, camera: Camera, model: ModelLoader, live: LiveStream, worker: CaptureWorker) -> None:
        self._camera, self._model, self._live, self._worker = camera, model, live, worker
        self._thread = ThreadPoolExecutor(1, "comparison")

    def run(self, work: Callable[[], T]) -> T:
        """Call it on the loop's thread. `work` runs on another, and may use neither camera nor back end."""
        answer = self._thread.submit(work)
        while not wait([answer], _POLL_S).done:
            if self._worker.is_busy:
                self._live.give_way()
            if (frame := self._camera.latest(0)) and (sensor := self._camera.sensor):
                self._live.submit(frame, sensor, self._camera.calibration)
            self._live.drain()
            self._worker.serve(self._model.backend)
        return answer.result()

    def show(self, sequence: FrameSequence) -> None:
        """Its frame with every bank lit is a live frame too, and the camera is slow to give the next."""
        if sequence.reference.exposed_at > self._live.exposed_at:
            self._live.stop_giving_way()
            self._live.submit(sequence.reference, sequence.sensor, self._camera.calibration)

    def close(self) -> None:
        self._thread.shutdown(wait=False)
