"""The network on the CPU, in onnxruntime."""

import logging
import os
import threading
from collections import deque
from functools import partial

import numpy as np
import onnxruntime as ort
import psutil

from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.inference.bundle import INPUT, SIDES, Bundle, Graph
from deglare.inference.padding import from_tensor, padded_shape, to_tensor
from deglare.inference.selftest import self_test

log = logging.getLogger(__name__)


def usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def open_session(graph: bytes, shape: tuple[int, ...] = (), threads: int = 0) -> ort.InferenceSession:
    """Given the frames' size, onnxruntime fuses sums and keeps its fast layout throughout."""
    options = ort.SessionOptions()
    for name, side in zip(SIDES, shape, strict=False):
        options.add_free_dimension_override_by_name(name, side)
    # Left to itself, onnxruntime pins a thread to every core, and crashes on a Jetson that has some offline.
    options.intra_op_num_threads = threads or usable_cores()
    # Spinning between operators would take the cores that the camera and the JPEG encoder need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # it doubles the memory, and is no faster
    options.log_severity_level = 4
    return ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def run_session(session: ort.InferenceSession, image: Grey, multiple: int) -> Grey:
    (result,) = session.run(None, {INPUT: to_tensor(image, padded_shape(image.shape, multiple))})
    return np.ascontiguousarray(from_tensor(result, image.shape))


class _Waiting(threading.local):
    def __init__(self) -> None:
        self.frames: deque[tuple[Graph, Grey]] = deque()


class OnnxBackend:
    """Does its work in `collect`, on the caller's thread. Making one runs each graph's self-test."""

    depth = 1
    is_thread_safe = True

    def __init__(self, bundle: Bundle, threads: int) -> None:
        self.model, self.kind = bundle.label, bundle.manifest.kind
        self.most_pixels = bundle.manifest.most_pixels
        self._bundle, self._threads = bundle, threads
        self._waiting, self._opening = _Waiting(), threading.Lock()
        self._sessions: dict[Graph, tuple[tuple[int, int], ort.InferenceSession]] = {}
        self_test(partial(self._run, "cpu"), bundle, "cpu", "onnxruntime")
        self._live: Graph = "int8" if "int8" in bundle.manifest.graphs and self._int8_works() else "cpu"
        self.name = "onnxruntime-int8" if self._live == "int8" else "onnxruntime"

    def submit(self, image: Grey, exact: bool = False) -> None:
        self._waiting.frames.append(("cpu" if exact else self._live, image))

    def collect(self) -> Grey:
        return self._run(*self._waiting.frames.popleft())

    def close(self) -> None:
        self._waiting.frames.clear()
        self._sessions.clear()

    def _int8_works(self) -> bool:
        """An older onnxruntime may lack an operator, and full-range weights saturate without VNNI."""
        try:
            self_test(partial(self._run, "int8"), self._bundle, "int8", "onnxruntime-int8")
        except ModelError as error:
            log.warning("%s; live frames will use fp32, which is slower", error)
            self._sessions.pop("int8", None)
            return False
        return True

    def _run(self, which: Graph, image: Grey) -> Grey:
        multiple = self._bundle.manifest.multiple
        try:
            return run_session(self._session(which, padded_shape(image.shape, multiple)), image, multiple)
        except Exception as error:  # onnxruntime's errors have no common base
            raise ModelError(f"onnxruntime cannot run {self.model}: {error}") from error

    def _session(self, which: Graph, shape: tuple[int, int]) -> ort.InferenceSession:
        with self._opening:
            if which not in self._sessions or self._sessions[which][0] != shape:
                self._sessions.pop(which, None)  # each holds on to its working memory
                self._sessions[which] = shape, open_session(self._bundle.graph(which), shape, self._threads)
            return self._sessions[which][1]
