"""One capture of a drawn page, so that the first real one does not pay for imports and first calls."""

import logging
from functools import partial

import cv2
import numpy as np

from deglare.config.document import DocumentConfig
from deglare.document.pipeline import process
from deglare.document.result import package
from deglare.document.small_models import load_model
from deglare.errors import ModelError
from deglare.frames import Frame, FrameSequence
from deglare.inference.exact import clean_exactly
from deglare.inference.protocol import Backend
from deglare.mqtt.messages import now
from deglare.sensor import Sensor

log = logging.getLogger(__name__)

_PLATEN, _PAPER, _INK = 8, 140, 30


def warm_up(backend: Backend, shape: tuple[int, ...], sensor: Sensor, config: DocumentConfig) -> None:
    """At the camera's size, since a back end prepares itself for each size. The page is small, for speed."""
    lit = np.full(shape, _PLATEN, np.uint8)
    page = lit[shape[0] // 3 : -shape[0] // 4, shape[1] // 3 : -shape[1] // 4]
    page[:] = _PAPER
    for row in range(40, page.shape[0] - 20, 40):
        cv2.putText(page, "Hold it still", (20, row), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (_INK,), 2)
    frames = Frame(lit, (0, 1)), Frame(lit // 64, ()), Frame(lit // 2, (0,)), Frame(lit // 2, (1,))
    sequence = FrameSequence(frames, Sensor(sensor.kind))
    load_model("lone_damage", config.lone_damage_model)  # which this capture does not need
    try:
        for document in process(sequence, partial(clean_exactly, backend), config):
            package(document, capture_id="", sequence=1, time=now(), model=backend.model)
    except ModelError:
        raise
    except Exception:  # a real capture would report it, and live frames may still work
        log.exception("The trial capture failed")
