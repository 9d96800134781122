"""Reaches the camera through the daemon if one runs, and directly if not.

Never both: a second Spinnaker process stops the first one's stream.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from deglare.camera.genicam import GenICamCamera
from deglare.camera.ipc import OPEN_DEADLINE_S, Report
from deglare.config import Config
from deglare.config.device import SYSTEM_RUNTIME
from deglare.control.client import NoDaemonError, request
from deglare.daemon.handlers import camera_handlers
from deglare.errors import DeglareError


@dataclass(frozen=True)
class Rig:
    ask: Callable[..., Any]
    """Takes an action of `camera_handlers`, and its arguments by name."""
    through_daemon: bool

    def report(self) -> Report:
        """The camera's report, once it either works or has said why not."""
        deadline = time.monotonic() + 2 * OPEN_DEADLINE_S
        while True:
            report = Report.model_validate(self.ask("camera"))
            if report.flowing or report.fault or time.monotonic() > deadline:
                return report
            time.sleep(0.1)


@contextmanager
def open_rig(config: Config) -> Iterator[Rig]:
    if _daemon_runs(config):
        yield Rig(partial(request, config.device.control_socket), through_daemon=True)
        return
    with closing(GenICamCamera(config.camera, config.lights)) as camera:
        handlers = camera_handlers(camera, config.device.calibration_file)
        yield Rig(lambda action, **arguments: handlers[action](arguments), through_daemon=False)


def _daemon_runs(config: Config) -> bool:
    if SYSTEM_RUNTIME.exists() and not os.access(SYSTEM_RUNTIME, os.X_OK):
        raise DeglareError("the Deglare service may have the camera: use sudo, or join group deglare")
    try:
        request(config.device.control_socket, "status")
    except NoDaemonError:
        return False
    return True
