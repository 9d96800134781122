"""Checks an installation part by part. Each failure names its cure."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from deglare.calibration import load_calibration
from deglare.camera.ipc import CameraInfo, Report
from deglare.camera.metering import paper_level, sample
from deglare.camera.producer import find_producers
from deglare.config import Config
from deglare.control.wire import Fields
from deglare.errors import BrokerError, CameraError, ConfigError, DeglareError, ModelError
from deglare.inference.backends import open_backend
from deglare.mqtt.connection import connect
from deglare.tools.measure import shares
from deglare.tools.rig import Rig

USBFS = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")
_USBFS_ENOUGH_MB = 256
_USB3_BYTES_PER_S = 400e6
_LINEARITY_TOLERANCE = 0.12


class Skipped(Exception):
    """This check cannot be made, or does not apply."""


@dataclass(frozen=True)
class Finding:
    name: str
    outcome: Literal["ok", "failed", "skipped"]
    detail: str


class Doctor:
    """Each check returns what it found, or raises a DeglareError that names cause and cure."""

    def __init__(self, config: Config, rig: Rig) -> None:
        self._config, self._rig = config, rig
        self._report = Report()

    def examine(self) -> Iterator[Finding]:
        checks: dict[str, Callable[[], str]] = {
            "daemon": self._daemon,
            "producer": self._producer,
            "camera": self._camera_works,
            "USB speed": self._usb_speed,
            "usbfs": self._usbfs,
            "banks": self._banks,
            "brightness": self._brightness,
            "linearity": self._linearity,
            "calibration": self._calibration,
            "GPU, model": self._model,
            "broker": self._broker,
        }
        for name, check in checks.items():
            try:
                yield Finding(name, "ok", check())
            except Skipped as reason:
                yield Finding(name, "skipped", str(reason))
            except DeglareError as error:
                yield Finding(name, "failed", str(error))

    def _daemon(self) -> str:
        if not self._rig.through_daemon:
            raise Skipped("not running, so the camera is opened directly")
        return f"{self._rig.ask('status')['state']}; the checks go through it"

    def _producer(self) -> str:
        self._report = report = self._rig.report()
        if report.fault == "no_producer":
            raise CameraError(report.message)
        if report.camera:  # The daemon's environment, and so its producer, may differ from ours.
            return report.camera.producer
        return ", ".join(map(str, find_producers(self._config.camera.producer)))

    def _camera_works(self) -> str:
        if self._report.fault not in (None, "no_producer"):
            raise CameraError(self._report.message)
        camera = self._working()
        height, width = camera.shape
        return (
            f"{camera.model} {camera.serial_number}, {width}×{height} {camera.pixel_format} "
            f"at {camera.fps:.0f} fps"
        )

    def _usb_speed(self) -> str:
        camera = self._report.camera
        if not (camera and camera.transport == "U3V" and (speed := camera.link_speed)):
            raise Skipped("no USB camera reports its speed")
        if speed < _USB3_BYTES_PER_S:
            raise CameraError(f"{speed / 1e6:.0f} MB/s is USB 2: use a USB 3 cable and port, with no hub")
        return f"{speed / 1e6:.0f} MB/s"

    def _usbfs(self) -> str:
        camera = self._report.camera
        if (camera and camera.transport != "U3V") or not USBFS.exists():
            raise Skipped("no USB camera, or no usbfs")
        if 0 < (size := int(USBFS.read_text())) < _USBFS_ENOUGH_MB:
            raise CameraError(
                f"{size} MB holds too few frames: run `echo 1000 | sudo tee {USBFS}`, and install.sh"
            )
        return f"{size} MB" if size else "unlimited"

    def _banks(self) -> str:
        camera = self._working()
        if not (banks := range(camera.banks)):
            raise Skipped("none are configured")
        exposure_us = self._exposure_us()
        frames = self._rig.ask("expose", shots=[(lit, exposure_us) for lit in [(), *zip(banks)]]).frames
        dark, *lit = (float(shares(frame).mean()) for frame in frames)
        gains = [level - dark for level in lit]
        least = max(0.002, 0.03 * dark, 0.1 * max(gains))
        if min(gains) < -least:
            raise CameraError("the picture is brighter with the LEDs off: flip lights.line_inverter")
        if dead := [str(bank) for bank in banks if gains[bank] < least]:
            gpio = self._config.lights.driver == "gpio"
            raise CameraError(
                f"no light from bank {', '.join(dead)} (counted from 0): check its supply and wiring"
                + (", and the pinmux, without which a GPIO write does nothing" if gpio else "")
                + ("; if all are dark, try flipping lights.line_inverter" if len(dead) == len(banks) else "")
            )
        return "each adds light: " + ", ".join(f"{gain:.1%}" for gain in gains)

    def _brightness(self) -> str:
        self._working()
        frame = self._rig.ask("sequence").frames[0]
        level = paper_level(sample(frame.pixels))
        if level > 0.95:
            raise CameraError("overexposed: close the aperture, or shorten camera.exposure_us")
        if level < 0.2:
            raise Skipped(f"only {level:.0%}: lay down white paper; if that is it, open the aperture")
        return f"paper at {level:.0%} of full scale" + (
            f" in {frame.exposure_us:.0f} µs" if frame.exposure_us else ""
        )

    def _linearity(self) -> str:
        """Halving the exposure must halve the step in brightness, whatever the black level is."""
        every, longest_us = tuple(range(self._working().banks)), self._exposure_us()
        frames = self._rig.ask("expose", shots=[(every, longest_us / part) for part in (1, 2, 4)]).frames
        times = [frame.exposure_us for frame in frames]
        images = [shares(frame)[::3, ::3] for frame in frames]
        usable = (images[0] > 0.2) & (images[0] < 0.9)
        if None in times:
            raise Skipped("the camera's exposure cannot be set")
        if usable.mean() < 0.02:
            raise Skipped("too dark or too bright to tell: lay down white paper")
        slopes = np.diff([image[usable].mean() for image in images]) / np.diff(times)
        if not abs(slopes[0] - slopes[1]) <= _LINEARITY_TOLERANCE * abs(slopes[1]) or slopes[1] <= 0:
            raise CameraError(
                "brightness does not follow exposure: shade the platen from flickering lamps, and turn off "
                "any gamma or tone curve in the vendor's viewer"
            )
        return f"within {abs(slopes[0] / slopes[1] - 1):.1%}"

    def _calibration(self) -> str:
        if not (calibration := load_calibration(self._config.device.calibration_file)):
            raise Skipped("none yet: `deglare calibrate` improves captures and gives their dpi")
        if self._report.camera and calibration.shape != self._report.camera.shape:
            raise ConfigError("it is for frames of another size: run `deglare calibrate` again")
        return str(self._config.device.calibration_file)

    def _model(self) -> str:
        """A back end opens only if it passes its self-test, and on a Jetson only on the GPU."""
        if self._config.model.bundle == "none":
            raise Skipped('the network is switched off by model.bundle = "none"')
        if self._rig.through_daemon:
            status = self._status_without("model", ModelError)
            return f"{status['model']} on {status['backend']}; self-test passed"
        camera = self._report.camera
        mono = (camera.sensor.kind if camera else self._config.camera.sensor) == "mono"
        state_dir = self._config.device.state_dir
        with closing(open_backend(self._config.model, "grey" if mono else "mosaic", state_dir)) as backend:
            return f"{backend.model} on {backend.name}; self-test passed"

    def _broker(self) -> str:
        if self._rig.through_daemon:  # Only the service can read its credentials.
            self._status_without("no_broker", BrokerError)
            return f"the daemon is connected to {self._config.mqtt.broker}"
        connection = connect(self._config.mqtt)
        connection.client.disconnect()
        return f"{self._config.mqtt.broker} takes packets of {connection.max_packet_bytes / 1e6:.0f} MB"

    def _status_without(self, code: str, error: type[DeglareError]) -> Fields:
        status = self._rig.ask("status")
        if messages := [fault["message"] for fault in status["faults"] if fault["code"] == code]:
            raise error(messages[0])
        return status

    def _working(self) -> CameraInfo:
        if not (self._report.flowing and self._report.camera):
            raise Skipped("needs a working camera")
        return self._report.camera

    def _exposure_us(self) -> float:
        return self._rig.ask("sequence").frames[0].exposure_us or self._report.exposure_us or 0
