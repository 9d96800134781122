from contextlib import ExitStack, closing

import pytest

from deglare.camera.genicam import GenICamCamera
from tests.camera.helpers import SHAPE
from tests.support.virtual_camera import VirtualCamera, Wiring


@pytest.fixture
def virtual(tmp_path, monkeypatch):
    def make(**options):
        camera = VirtualCamera(tmp_path / "camera", **{"shape": SHAPE} | options)
        if camera.wiring is not Wiring.CAMERA:
            camera.wire_gpio(monkeypatch)
        return camera

    return make


@pytest.fixture
def connect():
    """Opens a virtual camera, with these [camera] settings, until the test ends."""
    with ExitStack() as stack:

        def connect(virtual, lights=None, calibration=None, **settings):
            configs = virtual.camera_config(**settings), virtual.lights_config(**lights or {})
            return stack.enter_context(closing(GenICamCamera(*configs, calibration)))

        yield connect
