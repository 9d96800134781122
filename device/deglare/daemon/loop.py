"""The daemon's loop. Its thread alone uses the camera and the back end."""

import threading
from dataclasses import dataclass

from deglare.camera.protocol import Camera
from deglare.control.server import ControlServer
from deglare.daemon.captures import Captures
from deglare.daemon.commands import Commands
from deglare.daemon.live import LiveStream
from deglare.daemon.model_loader import ModelLoader
from deglare.daemon.status import Reporter
from deglare.daemon.supervision import Threads, Watchdog

IDLE_WAIT_S = 0.05
"""How long a command can wait for the loop while the camera gives nothing."""


@dataclass(frozen=True)
class Daemon:
    camera: Camera
    model: ModelLoader
    live: LiveStream
    captures: Captures
    commands: Commands
    control: ControlServer | None
    reporter: Reporter
    threads: Threads

    def run(self, stop: threading.Event) -> None:
        watchdog = Watchdog()
        while not stop.is_set():
            # A frame that is still on the GPU does not wait for the next one to push it out.
            frame = self.camera.latest(0 if self.live.in_flight else IDLE_WAIT_S)
            sensor = self.camera.sensor
            if sensor and self.model.is_stale(sensor.model_kind):
                self.live.drain()
                self.model.load(sensor.model_kind)
                continue  # the frame has grown old meanwhile

            if frame and sensor and not self.commands.paused:
                self.captures.watch(frame, sensor)
                self.live.submit(frame, sensor, self.camera.calibration)
            else:
                self.live.drain()

            if self.captures.due or self.commands.waiting:
                self.live.drain()  # a capture needs the back end to itself
                self.commands.serve(self.camera, self.captures)
                self.captures.take_if_due()
            if self.control:
                self.control.serve_pending()

            self.reporter.note_camera(self.camera.health(), frame, self.commands.paused)
            self.threads.check()
            watchdog.feed()
