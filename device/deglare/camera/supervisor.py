"""Keeps a camera process running: starts it, kills it when it stops reporting, and starts it again."""

import os
import queue
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from deglare.camera.ipc import OPEN_DEADLINE_S, CameraFault, FrameRequest, Report, Settings, Startup
from deglare.camera.ring import Ring
from deglare.config.camera import CameraConfig
from deglare.config.lights import LightsConfig
from deglare.control import wire
from deglare.control.wire import Message
from deglare.errors import CameraError
from deglare.lights import gpio
from deglare.lights.protocol import LightsError

_MAY_PASS = {"no_camera", "no_frames", "incomplete_frames", "camera_hung"}
"""Faults after which the next try follows at once. Each takes seconds to show, so nothing spins."""
_RESET_HELPS = {"no_frames", "incomplete_frames", "camera_hung", "camera_error"}
_RESET_EVERY = 3
_LONGEST_PAUSE_S = 8
_CLOSE_TIMEOUT_S = 15


class Supervisor:
    def __init__(self, camera: CameraConfig, lights: LightsConfig, ring: Ring, settings: Settings) -> None:
        self._camera, self._lights, self._ring, self._settings = camera, lights, ring, settings
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: socket.socket | None = None
        self._replies: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._failures = 0
        self._explained = False  # Whether the process itself named the fault that it ended on.
        self.report = Report()
        """The latest, with `missed` summed over all processes, and a fault kept until frames flow."""
        self._thread = threading.Thread(target=self._supervise, name="camera", daemon=True)
        self._thread.start()

    def configure(self, **settings: object) -> None:
        """For this process and all later ones."""
        with self._lock:
            self._settings = self._settings.model_copy(update=settings)
            self._send(self._settings)

    def ask(self, request: FrameRequest, timeout_s: float) -> Message:
        with self._lock:
            if not (self._process and self.report.flowing):
                return CameraError(self.report.message or "the camera is still starting")
            process, replies = self._process, self._replies
            self._send(request)
        try:
            return replies.get(timeout=timeout_s)
        except queue.Empty:
            process.kill()  # Its late reply must not answer the next request.
            process.wait()
            return CameraError("the camera did not answer in time, and is being restarted")

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            self._hang_up()
        self._thread.join(_CLOSE_TIMEOUT_S)
        while self._thread.is_alive():
            if process := self._process:
                process.kill()
            self._thread.join(0.1)

    def _supervise(self) -> None:
        while True:
            last = self._closing.is_set()
            ended_well = self._run_process()
            # Only another process can switch off LEDs that a dead one left lit through the camera.
            if last or (ended_well and self._closing.is_set()):
                return
            self._failures += 1
            pause_s = min(_LONGEST_PAUSE_S, 2 ** min(self._failures, 8) / 4 - 0.5)
            if self._closing.wait(0 if self.report.fault in _MAY_PASS else pause_s) and ended_well:
                return

    def _run_process(self) -> bool:
        try:
            process, connection = self._start()
        except OSError as error:
            self._fail(CameraFault("camera_crashed", f"cannot start the camera process: {error}"))
            return True
        with connection:
            hung = self._listen(connection)
            with self._lock:
                self._connection = None
        with suppress(subprocess.TimeoutExpired):
            process.wait(0 if hung else 1)
        process.kill()
        ended_well = process.wait() == 0
        with suppress(LightsError, OSError):  # The next process reports it.
            gpio.switch_off(self._lights)
        if self.report.flowing or not (ended_well or self._explained):
            self._fail(_explain(hung or process.returncode == -signal.SIGALRM, process.returncode))
        with self._lock:
            self._process = None
            self._replies.put(CameraError(self.report.message or "the camera was closed"))
        return ended_well

    def _start(self) -> tuple["subprocess.Popen[bytes]", socket.socket]:
        stuck = self.report.fault in _RESET_HELPS and self._failures % _RESET_EVERY == 0
        ours, theirs = socket.socketpair()
        startup = Startup(
            camera=self._camera,
            lights=self._lights,
            socket=theirs.fileno(),
            ring=self._ring.descriptors,
            reset=stuck and not self._closing.is_set(),
        )
        with theirs, self._lock:
            # Without a preexec_fn this is vfork and exec, which is safe after CUDA has started.
            self._process = subprocess.Popen(
                [sys.executable, "-m", "deglare.camera.worker.process", startup.model_dump_json()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), *self._ring.descriptors),
                cwd="/",
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )
            self._connection, self._replies = ours, queue.SimpleQueue()
            self._send(self._settings)
            if self._closing.is_set():
                self._hang_up()
            return self._process, ours

    def _listen(self, connection: socket.socket) -> bool:
        """Until the process ends, or misses a heartbeat; says whether it was the latter."""
        missed_before, self._explained = self.report.missed, False
        connection.settimeout(OPEN_DEADLINE_S)
        try:
            while True:
                if not isinstance(message := wire.receive(connection), dict):
                    self._replies.put(message)
                    continue
                new, old = Report.model_validate(message), self.report
                connection.settimeout(new.next_within_s)
                self._explained = new.fault is not None and not new.flowing
                if new.flowing:
                    self._failures = 0
                elif not new.fault:
                    new = new.updated(fault=old.fault, message=old.message)
                self.report = new.updated(missed=missed_before + new.missed, camera=new.camera or old.camera)
        except OSError as error:
            return isinstance(error, TimeoutError)

    def _fail(self, fault: CameraFault) -> None:
        self.report = self.report.updated(flowing=False, temperature_c=None)
        if not self._closing.is_set():
            self.report = self.report.updated(fault=fault.code, message=str(fault))

    def _send(self, message: Settings | FrameRequest) -> None:
        if self._connection:
            with suppress(OSError):  # The listener will find that the process has gone.
                wire.send(self._connection, message)

    def _hang_up(self) -> None:
        if self._connection:
            self._connection.shutdown(socket.SHUT_WR)


def _explain(hung: bool, status: int) -> CameraFault:
    cure = "it is being restarted; if this recurs, replug the camera and update the producer"
    if hung:
        return CameraFault("camera_hung", f"a call into the camera's producer never returned: {cure}")
    return CameraFault("camera_crashed", f"the camera process ended with status {status}: {cure}")
