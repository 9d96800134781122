"""Live frames for a scripted kiosk."""

import threading
from contextlib import contextmanager
from itertools import count

import numpy as np

from deglare.delivery.preview import with_exposure
from deglare.files.encoding import encode_jpeg
from deglare.mqtt import topics
from deglare.mqtt.messages import now
from deglare.mqtt.stamp import stamp

SHAPE = (256, 320)
PRINT = (
    np.random.default_rng(0).choice(np.uint8([30, 180, 180]), (43, 54)).repeat(6, 0).repeat(6, 1)[:256, :320]
)


@contextmanager
def streaming(kiosk, scene):
    """Publishes `scene`, which the test may change; its raw frame only once `preview` has been heard."""
    stop = threading.Event()

    def stream():
        for number in count():
            comment, raw = stamp(number, now()), scene[topics.RAW_FRAME]
            kiosk.publish(topics.FRAME, encode_jpeg(scene[topics.FRAME], comment, 90))
            if kiosk.heard("preview"):
                kiosk.publish(topics.RAW_FRAME, encode_jpeg(raw, with_exposure(comment, raw), 90))
            if stop.wait(0.2):
                return

    threading.Thread(target=stream).start()
    try:
        yield
    finally:
        stop.set()


def flat_scene(raw, cleaned):
    return {topics.RAW_FRAME: np.full(SHAPE, raw, np.uint8), topics.FRAME: np.full(SHAPE, cleaned, np.uint8)}


def is_painted(page, selector, top=0, bottom=1):
    """Whether a canvas has anything between those shares of its height."""
    script = """(canvas, [top, bottom]) => canvas.getContext("2d")
        .getImageData(0, top * canvas.height, canvas.width, (bottom - top) * canvas.height)
        .data.some(Boolean)"""
    return page.locator(selector).evaluate(script, [top, bottom])
