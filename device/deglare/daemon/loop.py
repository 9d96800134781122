"""The daemon's loop. Its thread alone uses the camera, and the GPU."""

import threading
import time
from dataclasses import dataclass, field

from deglare.camera.protocol import Camera
from deglare.config.document import DocumentConfig
from deglare.control.server import ControlServer
from deglare.daemon.capture_worker import CaptureWorker
from deglare.daemon.captures import Captures
from deglare.daemon.commands import Commands
from deglare.daemon.live import LiveStream
from deglare.daemon.model_loader import ModelLoader
from deglare.daemon.status import Reporter
from deglare.daemon.supervision import Threads, Watchdog
from deglare.daemon.warm_up import warm_up
from deglare.frames import Frame
from deglare.sensor import Sensor

IDLE_WAIT_S = 0.05
"""How long a command can wait for the loop while the camera gives nothing."""
BUSY_WAIT_S = 0.003
"""How long the capture worker can wait for it."""


@dataclass
class Daemon:
    camera: Camera
    model: ModelLoader
    live: LiveStream
    captures: Captures
    worker: CaptureWorker
    commands: Commands
    control: ControlServer | None
    reporter: Reporter
    threads: Threads
    document_config: DocumentConfig
    _watchdog: Watchdog = field(default_factory=Watchdog)
    _warm: bool = False

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._turn()
        self._finish_processing()
        self.captures.give_up_all()
        self._finish_processing()
        self.captures.collect(paused=True)

    def _turn(self) -> None:
        """It takes at most one sequence, so the watchdog is fed between any two."""
        frame, sensor = self._next_frame(), self.camera.sensor
        if sensor and self._prepare(sensor, frame):
            return  # the frame has grown old meanwhile
        if self.worker.needs_back_end:
            self.live.drain()
            self.worker.serve(self.model.backend)

        self.captures.collect(self.commands.paused)
        if self.commands.serve(self.camera, self.captures):
            self.live.drain()  # the frame is older than the command
        elif not self.commands.paused:
            self._look(frame, sensor)
        if self.control:
            self.control.serve_pending()

        self.reporter.note_camera(self.camera.health(), frame, self.commands.paused, self.worker.is_busy)
        self._supervise()

    def _next_frame(self) -> Frame | None:
        if self.worker.is_busy:
            self.live.give_way()
        if self.live.in_flight:  # a frame on the GPU does not wait for the next one to push it out
            return self.camera.latest(0)
        if not self.worker.is_busy:
            return self.camera.latest(IDLE_WAIT_S)
        if self.live.is_due or self.captures.would_look(time.monotonic()):
            return self.camera.latest(BUSY_WAIT_S)
        time.sleep(BUSY_WAIT_S)  # copying frames that nobody looks at would slow the capture
        return None

    def _look(self, frame: Frame | None, sensor: Sensor | None) -> None:
        if frame and sensor:
            self.live.submit(frame, sensor, self.camera.calibration)
            self.captures.watch(frame, sensor)
        else:
            self.live.drain()
        if job := self.captures.next_due():
            self.live.drain()
            self.captures.take(job)

    def _prepare(self, sensor: Sensor, frame: Frame | None) -> bool:
        """Load the model that is now wanted, or try it out. Says whether there was anything to do."""
        if self.model.is_stale(sensor.model_kind):
            self.camera.set_paused(True)  # the lights stay off while an engine is built
            self._finish_processing()
            self.reporter.note(platen=None)
            self.model.load(sensor.model_kind)
            self.camera.set_paused(self.commands.paused)
            self._warm = False
            return True
        if frame and not self._warm:
            self._finish_processing()
            warm_up(self.model.backend, frame.pixels.shape, sensor, self.document_config)
            self._warm = True
            return True
        return False

    def _finish_processing(self) -> None:
        self.live.drain()
        while self.worker.is_busy:
            self.worker.serve(self.model.backend, BUSY_WAIT_S)
            self._supervise()

    def _supervise(self) -> None:
        self.threads.check()
        self.worker.check()
        self._watchdog.feed()
