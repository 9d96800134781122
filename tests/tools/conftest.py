from contextlib import contextmanager

import pytest

from deglare.control.client import NoDaemonError, request
from tests.camera.helpers import daemon_on
from tests.support.mosquitto import wait_for


@pytest.fixture
def running(tmp_path, broker):
    """`with running(virtual) as kiosk`: a daemon whose camera delivers frames."""

    def is_ready(kiosk):
        try:
            return request(kiosk.runtime / "control.sock", "camera")["flowing"]
        except NoDaemonError:
            return False

    @contextmanager
    def running(virtual):
        with daemon_on(virtual, tmp_path, broker) as kiosk:
            wait_for(lambda: is_ready(kiosk), "the daemon's camera")
            yield kiosk

    return running
