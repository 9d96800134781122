"""The network on the CPU, in onnxruntime."""

import os
from collections import deque

import onnxruntime as ort
import psutil

from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.inference.bundle import INPUT, Bundle
from deglare.inference.padding import crop, pad


def usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def open_session(graph: bytes, threads: int) -> ort.InferenceSession:
    options = ort.SessionOptions()
    # Left to itself, onnxruntime pins a thread to every core, and crashes on a Jetson that has some offline.
    options.intra_op_num_threads = threads or usable_cores()
    # Spinning between operators would take the cores that the camera and the JPEG encoder need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    return ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class OnnxBackend:
    """Does its work in `collect`, on the caller's thread."""

    name = "onnxruntime"
    depth = 1

    def __init__(self, bundle: Bundle, threads: int) -> None:
        self.model = bundle.label
        self._multiple = bundle.manifest.multiple
        self._waiting: deque[Grey] = deque()
        try:
            self._session = open_session(bundle.graph("cpu"), threads)
        except Exception as error:  # onnxruntime's errors have no common base
            raise ModelError(f"onnxruntime cannot load {self.model}: {error}") from error

    def submit(self, image: Grey) -> None:
        self._waiting.append(image)

    def collect(self) -> Grey:
        image = self._waiting.popleft()
        try:
            (result,) = self._session.run(None, {INPUT: pad(image, self._multiple)[None, None]})
        except Exception as error:
            raise ModelError(f"onnxruntime cannot run {self.model}: {error}") from error
        return crop(result[0, 0], image.shape)

    def close(self) -> None:
        self._waiting.clear()
