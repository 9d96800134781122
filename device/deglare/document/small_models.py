"""The small networks that look at pages. OpenCV runs them, so they need neither onnxruntime nor a GPU."""

import threading
from functools import cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from deglare.errors import ModelError
from deglare.frames import Floats

Kind = Literal["layout", "upright", "mrz", "damage", "lone_damage", "refine"]
FORMAT = 1


def output_name(kind: Kind) -> str:
    """A file states its kind and its format in its output's name, since OpenCV reads no ONNX metadata."""
    return f"{kind}_format_{FORMAT}"


class SmallModel:
    def __init__(self, kind: Kind, graph: bytes, name: str) -> None:
        try:
            self._network = cv2.dnn.readNetFromONNX(np.frombuffer(graph, np.uint8))
        except cv2.error:
            raise ModelError(f"{name} is not an ONNX model; `deglare export` writes one") from None
        if tuple(self._network.getUnconnectedOutLayersNames()) != (output_name(kind),):
            raise ModelError(f"{name} is no {kind} model of format {FORMAT}; export one with this release")
        self._lock = threading.Lock()

    def run(self, batch: Floats) -> Floats:
        with self._lock:
            self._network.setInput(batch)
            return np.array(self._network.forward(), np.float32)


@cache
def load_model(kind: Kind, path: Path | None = None) -> SmallModel:
    """The shipped one, unless a path is given."""
    path = path or Path(__file__).with_name(f"{kind}.onnx")
    try:
        return SmallModel(kind, path.read_bytes(), str(path))
    except OSError as error:
        raise ModelError(f"cannot read the {kind} model {path}: {error.strerror}") from None
