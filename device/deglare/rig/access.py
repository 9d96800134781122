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
from deglare.camera.link import OPEN_DEADLINE_S
from deglare.config import Config
from deglare.config.device import SYSTEM_RUNTIME
from deglare.control.client import NoDaemonError, request
from deglare.control.wire import Fields
from deglare.errors import DeglareError
from deglare.rig.handlers import rig_handlers


@dataclass(frozen=True)
class Rig:
    ask: Callable[..., Any]
    """Takes an action of `rig_handlers`, and its arguments by name."""
    through_daemon: bool

    def camera(self) -> Fields:
        """The camera's description, once it either works or has said why not."""
        deadline = time.monotonic() + 2 * OPEN_DEADLINE_S
        while (
            not ((camera := self.ask("camera"))["ready"] or camera["fault"]) and time.monotonic() < deadline
        ):
            time.sleep(0.1)
        return camera


@contextmanager
def open_rig(config: Config) -> Iterator[Rig]:
    if _daemon_runs(config):
        yield Rig(partial(request, config.device.control_socket), through_daemon=True)
        return
    with closing(GenICamCamera(config.camera, config.lights)) as camera:
        handlers = rig_handlers(camera, config.device.calibration_file)
        yield Rig(lambda action, **arguments: handlers[action](arguments), through_daemon=False)


def _daemon_runs(config: Config) -> bool:
    if SYSTEM_RUNTIME.exists() and not os.access(SYSTEM_RUNTIME, os.X_OK):
        raise DeglareError("the Deglare service may have the camera: use sudo, or join group deglare")
    try:
        request(config.device.control_socket, "status")
    except NoDaemonError:
        return False
    return True
