"""The network on an NVIDIA GPU."""

import logging
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.inference.bundle import INPUT, OUTPUT, Bundle, Graph
from deglare.inference.cuda import ComputeStream, Gpu, Slot
from deglare.inference.engine import EngineCache, Shape, failure, largest_frame
from deglare.inference.padding import pad
from deglare.inference.selftest import self_tested
from deglare.sensor import SENSOR_SHAPE

log = logging.getLogger(__name__)


def open_tensorrt(bundle: Bundle, engines: Path) -> "TensorRTBackend":
    """fp16 if it builds and passes the self-test, and otherwise fp32."""
    gpu = Gpu()
    try:
        return self_tested(TensorRTBackend(gpu, bundle, "fp16", engines), bundle)
    except ModelError as error:
        log.warning("%s; trying fp32, which is slower", error)
    return self_tested(TensorRTBackend(gpu, bundle, "fp32", engines), bundle)


class TensorRTBackend:
    """`submit` only queues work, so one frame's copies run during the other's inference."""

    depth = 2

    def __init__(self, gpu: Gpu, bundle: Bundle, precision: Graph, engines: Path) -> None:
        self.name = f"tensorrt-{precision}"
        self.model = bundle.label
        self._gpu, self._bundle, self._precision = gpu, bundle, precision
        self._idle: list[Slot] = []
        self._busy: deque[tuple[Slot, tuple[int, ...]]] = deque()
        self._engine: Any = None
        self._context: Any = None
        self._largest = (0, 0)
        self._shape: Shape | None = None
        with gpu.current():
            self._cache = EngineCache(engines, gpu.name)
            self._compute = ComputeStream()
            self._load_engine(SENSOR_SHAPE)

    def submit(self, image: Grey) -> None:
        padded = pad(image, self._bundle.manifest.multiple)
        with self._gpu.current():
            if padded.shape != self._shape:
                self._resize((padded.shape[0], padded.shape[1]))
            self._have_room_for(padded.size)
            self._idle[-1].start(padded, self._compute, self._infer)
            self._busy.append((self._idle.pop(), image.shape))

    def collect(self) -> Grey:
        slot, (height, width) = self._busy.popleft()
        self._idle.append(slot)
        with self._gpu.current():
            return slot.finish()[:height, :width].copy()

    def close(self) -> None:
        slots = self._idle + [slot for slot, _ in self._busy]
        self._idle, self._busy = [], deque()
        # After a fault every CUDA call fails, and the fault has been reported already.
        with suppress(ModelError), self._gpu.current():
            self._compute.drain()
            while slots:
                slots.pop().free()
            self._context = self._engine = None

    def _load_engine(self, shape: Shape) -> None:
        largest = largest_frame(shape, self._bundle.manifest.multiple)
        engine = self._cache.load(self._bundle, self._precision, largest)
        context = engine.create_execution_context()
        if context is None:
            raise failure("find memory for the engine")
        self._context, self._engine, self._largest = context, engine, largest

    def _resize(self, shape: Shape) -> None:
        self._compute.drain()  # an execution context may not change while it runs
        self._shape = None
        if shape[0] > self._largest[0] or shape[1] > self._largest[1]:
            self._load_engine(shape)
        if not self._context.set_input_shape(INPUT, (1, 1, *shape)):
            raise failure(f"take a frame of {shape[1]}×{shape[0]}")
        self._shape = shape

    def _have_room_for(self, pixels: int) -> None:
        while self._idle and self._idle[-1].pixels < pixels:
            self._idle.pop().free()
        if not self._idle:
            self._idle.append(Slot(pixels))

    def _infer(self, source: int, target: int, stream: int) -> None:
        if not (
            self._context.set_tensor_address(INPUT, source)
            and self._context.set_tensor_address(OUTPUT, target)
            and self._context.execute_async_v3(stream)
        ):
            raise failure("run the engine")
