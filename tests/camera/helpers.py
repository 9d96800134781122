import numpy as np
import psutil

from tests.support.kiosk import Kiosk
from tests.support.mosquitto import wait_for

SHAPE = (128, 160)


def next_frame(camera, such_that=lambda frame: True):
    return wait_for(lambda: (frame := camera.latest(0.2)) and such_that(frame) and frame, "a frame")


def wait_fault(camera, code):
    """The fault's message."""
    return wait_for(lambda: (health := camera.health()).fault == code and health, f"the fault {code}").message


def camera_processes(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        try:
            found += [child] * ("deglare.camera.worker.process" in child.cmdline())
        except psutil.NoSuchProcess:
            continue
    return found


def stripes(virtual):
    """Each bank lights a stripe of its own, so that a frame shows which were lit."""
    stripe = np.arange(virtual.shape[1]) * virtual.banks // virtual.shape[1]
    virtual.show(0.0, [0.2 * (stripe == bank) for bank in range(virtual.banks)])


def agrees_with_its_label(frame, banks):
    """Under `stripes`: both the lights and the exposure."""
    seen = [part.mean() / 256 for part in np.array_split(frame.pixels, banks, axis=1)]
    expected = [0.2 * frame.exposure_us / 4000 * (bank in frame.lights) for bank in range(banks)]
    return np.allclose(seen, expected, atol=0.01)


def daemon_on(virtual, folder, broker, fps=10, **more_tables):
    """`deglare run` on a virtual camera, not yet started."""
    tables = {"camera": virtual.camera_config(fps=fps), "lights": virtual.lights_config()}
    settings = {name: table.model_dump(mode="json", exclude_unset=True) for name, table in tables.items()}
    return Kiosk(folder, broker.url, None, **settings, **more_tables)
