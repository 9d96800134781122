"""A GenICam camera and its LED banks, as the daemon sees them. The work is done in another process."""

import logging
from dataclasses import replace

from deglare.calibration import Calibration
from deglare.camera.ipc import FrameRequest, Report, Settings, Shot
from deglare.camera.protocol import CameraHealth
from deglare.camera.ring import Ring
from deglare.camera.supervisor import Supervisor
from deglare.config.camera import CameraConfig
from deglare.config.lights import LightsConfig
from deglare.errors import CameraError
from deglare.frames import Frame, FrameSequence
from deglare.sensor import Sensor

log = logging.getLogger(__name__)

_REPLY_TIMEOUT_S = 8


class GenICamCamera:
    """Never raises or blocks for want of a camera: it keeps trying, and `health` says what is wrong."""

    def __init__(self, config: CameraConfig, lights: LightsConfig, calibration: Calibration | None = None):
        self._full_scale = 2**config.bits - 1
        self._paused = self._closed = False
        self._ring = Ring()
        # The camera process has another working directory.
        config = config.model_copy(update={"producer": config.producer and config.producer.absolute()})
        self._supervisor = Supervisor(config, lights, self._ring, Settings())
        self.set_calibration(calibration)

    @property
    def sensor(self) -> Sensor | None:
        if not (camera := self._supervisor.report.camera):
            return None
        return replace(camera.sensor, black_level=self._black_share * self._full_scale)

    @property
    def calibration(self) -> Calibration | None:
        camera, stored = self._supervisor.report.camera, self._calibration
        return None if camera and stored and stored.shape != camera.shape else stored

    def latest(self, timeout_s: float) -> Frame | None:
        frame = self._ring.read(timeout_s)
        return frame if self._supervisor.report.camera and not self._paused else None

    def sequence(self) -> FrameSequence:
        return self._take(None)

    def expose(self, shots: list[Shot]) -> FrameSequence:
        """One frame for each pair of lit banks and exposure in µs."""
        return self._take(shots)

    def set_paused(self, paused: bool) -> None:
        if paused != self._paused:
            self._paused = paused
            self._supervisor.configure(paused=paused)
            self._ring.skip()

    def set_calibration(self, calibration: Calibration | None) -> None:
        self._calibration = calibration
        self._black_share = (calibration and calibration.black_level) or 0.0
        self._supervisor.configure(black_share=self._black_share)

    def health(self) -> CameraHealth:
        report = self._supervisor.report
        return CameraHealth(
            report.fault, report.message, report.missed + self._ring.unread, report.temperature_c
        )

    def report(self) -> Report:
        """For `doctor` and `calibrate`: the camera's make, link and settings, and whether it works."""
        return self._supervisor.report

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._supervisor.close()
            self._ring.close()

    def _take(self, shots: list[Shot] | None) -> FrameSequence:
        reply = self._supervisor.ask(FrameRequest(shots=shots), _REPLY_TIMEOUT_S)
        self._ring.skip()  # The last live frame is now old.
        if not isinstance(reply, FrameSequence):
            raise CameraError(str(reply))
        calibration = self.calibration
        if calibration is not self._calibration:
            log.warning("Ignoring a calibration for another frame size: run `deglare calibrate` again")
        return FrameSequence(
            reply.frames, self.sensor or Sensor(), calibration.dpi if calibration else None, None, calibration
        )
