"""The camera process's loop, from an open camera until a fault or the daemon's end."""

import time
from collections import deque

from deglare.camera.ipc import LINK_CURE, OPEN_DEADLINE_S, CameraFault, FrameRequest
from deglare.camera.ring import Ring
from deglare.camera.worker.acquisition import Acquisition
from deglare.camera.worker.heartbeat import DaemonConnection
from deglare.camera.worker.nodes import Nodes
from deglare.camera.worker.shutter import RESTING
from deglare.camera.worker.stream import FETCH_DEADLINE_S, Stream
from deglare.errors import CameraError
from deglare.frames import FrameSequence
from deglare.lights.banks import Banks

_SILENCE_S = 1.0
_GIVE_UP_S = 5.0
_LOSS_SHOWN_S = 3.0
_POLL_EVERY_S = 0.5
_RATE_FRAMES, _RATE_LEAST_S = 1200, 1.0


class Session:
    def __init__(
        self,
        daemon: DaemonConnection,
        ring: Ring,
        nodes: Nodes,
        stream: Stream,
        banks: Banks,
        acquisition: Acquisition,
    ):
        self._daemon, self._ring, self._nodes = daemon, ring, nodes
        self._stream, self._banks, self._acquisition = stream, banks, acquisition
        self._frame_at = time.monotonic()
        self._poll_at = self._loss_shown_until = 0.0
        self._arrivals: deque[float] = deque(maxlen=_RATE_FRAMES)
        self._lost = self._incomplete = self._empty_turns = 0

    def run(self) -> None:
        daemon = self._daemon
        while True:
            self._acquisition.black_share = daemon.settings.black_share
            resting = self._banks.resting()
            idle = daemon.report.flowing and (daemon.settings.paused or resting)
            if idle:
                self._acquisition.darken()
                self._stream.stop()
                self._restart_rate()
                self._frame_at = time.monotonic()
                daemon.set_fault(CameraFault("lights_duty", RESTING) if resting else None)
            # The LEDs come on only once frames flow, so that a failing camera does not flash them.
            elif self._acquisition.live_turn(daemon.report.flowing, self._ring.write):
                self._note_frame()
            else:
                self._note_silence()
            self._poll()
            daemon.heartbeat(FETCH_DEADLINE_S)
            if request := daemon.next_request(0.1 if idle else 0):
                self._answer(request)

    def _answer(self, request: FrameRequest) -> None:
        reply: FrameSequence | CameraError
        try:
            if request.shots is None:
                reply = FrameSequence(tuple(self._acquisition.sequence()))
            else:
                reply = FrameSequence(tuple(self._acquisition.expose(request.shots)))
            self._frame_at = time.monotonic()
        except CameraError as error:
            reply = CameraError(str(error))
        self._restart_rate()
        self._describe()
        self._daemon.heartbeat(OPEN_DEADLINE_S)  # The daemon may be slow to read, and the LEDs are off.
        self._daemon.send(reply)

    def _note_frame(self) -> None:
        daemon, now = self._daemon, time.monotonic()
        if daemon.report.flowing and self._stream.lost > self._lost:
            self._loss_shown_until = now + _LOSS_SHOWN_S
        self._frame_at, self._lost, self._incomplete = now, self._stream.lost, self._stream.incomplete
        self._empty_turns = 0
        losing = now < self._loss_shown_until
        daemon.set_fault(
            CameraFault("lost_frames", f"frames are being lost: {LINK_CURE}") if losing else None
        )
        self._arrivals.append(now)
        span_s = now - self._arrivals[0]
        daemon.update(
            flowing=True, fps=(len(self._arrivals) - 1) / span_s if span_s > _RATE_LEAST_S else None
        )
        self._describe()

    def _restart_rate(self) -> None:
        self._arrivals.clear()
        self._daemon.update(fps=None)

    def _describe(self) -> None:
        stream, acquisition = self._stream, self._acquisition
        self._daemon.update(
            missed=stream.missed,
            exposure_us=acquisition.exposure_us,
            uses_chunks=stream.reports_exposure,
            uses_clock=stream.clock.trusted,
            stamps_end=stream.clock.stamps_end,
            mains_hz=acquisition.mains.hz,
        )

    def _note_silence(self) -> None:
        silent_s = time.monotonic() - self._frame_at - 4 * self._acquisition.frame_period_s
        self._empty_turns += 1
        if silent_s < _SILENCE_S or self._empty_turns < 3:  # One long turn may be this process's own stall.
            return
        if self._stream.incomplete > self._incomplete:
            fault = CameraFault("incomplete_frames", f"frames arrive incomplete: {LINK_CURE}")
        else:
            fault = CameraFault("no_frames", f"the camera sends no frames: replug it, {LINK_CURE}")
        self._daemon.update(flowing=False)
        self._daemon.set_fault(fault)
        if silent_s > _GIVE_UP_S:
            raise fault

    def _poll(self) -> None:
        """Unplugging raises no event, but makes this uncached read fail."""
        if time.monotonic() >= self._poll_at:
            self._poll_at = time.monotonic() + _POLL_EVERY_S
            self._daemon.update(temperature_c=self._nodes.get("DeviceTemperature"))
            self._stream.clock.synchronize()
