"""The network on the CPU, in onnxruntime."""

import os
from collections import deque

import onnxruntime as ort
import psutil

from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.inference.bundle import INPUT, SIDES, Bundle
from deglare.inference.padding import crop, pad


def usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def open_session(graph: bytes, shape: tuple[int, ...], threads: int = 0) -> ort.InferenceSession:
    """For frames of one size: knowing it, onnxruntime fuses sums and keeps its fast layout throughout."""
    options = ort.SessionOptions()
    for name, side in zip(SIDES, shape, strict=True):
        options.add_free_dimension_override_by_name(name, side)
    # Left to itself, onnxruntime pins a thread to every core, and crashes on a Jetson that has some offline.
    options.intra_op_num_threads = threads or usable_cores()
    # Spinning between operators would take the cores that the camera and the JPEG encoder need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # it doubles the memory, and is no faster
    options.log_severity_level = 4
    return ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class OnnxBackend:
    """Does its work in `collect`, on the caller's thread."""

    name = "onnxruntime"
    depth = 1

    def __init__(self, bundle: Bundle, threads: int) -> None:
        self.model = bundle.label
        self._bundle, self._threads = bundle, threads
        self._waiting: deque[Grey] = deque()
        self._sessions: dict[tuple[int, ...], ort.InferenceSession] = {}

    def submit(self, image: Grey) -> None:
        self._waiting.append(image)

    def collect(self) -> Grey:
        image = self._waiting.popleft()
        padded = pad(image, self._bundle.manifest.multiple)
        try:
            (result,) = self._session(padded.shape).run(None, {INPUT: padded[None, None]})
        except Exception as error:  # onnxruntime's errors have no common base
            raise ModelError(f"onnxruntime cannot run {self.model}: {error}") from error
        return crop(result[0, 0], image.shape)

    def close(self) -> None:
        self._waiting.clear()
        self._sessions.clear()

    def _session(self, shape: tuple[int, ...]) -> ort.InferenceSession:
        if shape not in self._sessions:
            self._sessions.clear()  # each holds on to its working memory
            self._sessions[shape] = open_session(self._bundle.graph("cpu"), shape, self._threads)
        return self._sessions[shape]
