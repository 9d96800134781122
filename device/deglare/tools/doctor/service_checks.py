"""The daemon, its model and its broker."""

import time
from contextlib import closing

import numpy as np

from deglare.errors import BrokerError, ModelError
from deglare.inference import board
from deglare.inference.backends import open_backend
from deglare.inference.protocol import Backend, clean
from deglare.mqtt.probe import round_trip
from deglare.sensor import SENSOR_SHAPE, ModelKind
from deglare.tools.doctor.subject import Kiosk, Skipped

_FRAME_S = 1 / 30


def daemon(kiosk: Kiosk) -> str:
    if not kiosk.rig.through_daemon:
        raise Skipped("not running, so the camera is opened directly")
    return f"{kiosk.rig.ask('status')['state']}; the checks go through it"


def model(kiosk: Kiosk) -> str:
    """A back end opens only if it passes its self-test, and on a Jetson only on the GPU."""
    kind = model_kind(kiosk)
    if kiosk.rig.through_daemon:
        status = kiosk.status_without(ModelError, "model")
        return f"{status['model']} on {status['backend']}; self-test passed"
    with _open(kiosk, kind) as backend:
        return f"{backend.model} on {backend.name}; self-test passed"


def gpu_clock(kiosk: Kiosk) -> str:
    kind = model_kind(kiosk)
    if not board.is_jetson():
        raise Skipped("this is no Jetson")
    if kiosk.rig.through_daemon:
        if kiosk.rig.ask("status")["state"] != "running":  # An idle GPU is meant to be slow.
            raise Skipped("the daemon is cleaning no frames")
        found = board.gpu_clock(lambda: time.sleep(_FRAME_S))
    else:
        with _open(kiosk, kind) as backend:

            def one_frame() -> None:
                next_at = time.monotonic() + _FRAME_S
                clean(backend, np.zeros(SENSOR_SHAPE, np.uint8))
                time.sleep(max(0, next_at - time.monotonic()))

            found = board.gpu_clock(one_frame)
    if found is None:
        raise Skipped("the board does not tell it")
    return found


def broker(kiosk: Kiosk) -> str:
    if kiosk.rig.through_daemon:  # Only the service can read its credentials.
        kiosk.status_without(BrokerError, "no_broker", "denied")
        return str(kiosk.rig.ask("broker")["detail"])
    return round_trip(kiosk.config.mqtt, kiosk.config.device.id)


def model_kind(kiosk: Kiosk) -> ModelKind:
    if kiosk.config.model.bundle == "none":
        raise Skipped('the model is switched off by model.bundle = "none"')
    camera = kiosk.report.camera
    return "grey" if (camera.sensor.kind if camera else kiosk.config.camera.sensor) == "mono" else "mosaic"


def _open(kiosk: Kiosk, kind: ModelKind) -> "closing[Backend]":
    return closing(open_backend(kiosk.config.model, kind, kiosk.config.device.state_dir))
