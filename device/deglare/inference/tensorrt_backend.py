"""The network on an NVIDIA GPU."""

import logging
from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.inference.bundle import INPUT, OUTPUT, Bundle, Graph
from deglare.inference.cuda import ComputeStream, Gpu, Slot
from deglare.inference.engine import EngineCache, Shape, Sizes, failure, sizes_for
from deglare.inference.padding import from_tensor, padded_shape, to_tensor
from deglare.inference.protocol import clean
from deglare.inference.selftest import self_test

log = logging.getLogger(__name__)


def open_tensorrt(bundle: Bundle, engines: Path) -> "TensorRTBackend":
    """fp16 if it builds and passes the self-test, and otherwise fp32."""
    gpu = Gpu()
    if "fp16" in bundle.manifest.graphs:
        try:
            return _self_tested(gpu, bundle, "fp16", engines)
        except ModelError as error:
            log.warning("%s; trying fp32, which is slower", error)
    return _self_tested(gpu, bundle, "fp32", engines)


def _self_tested(gpu: Gpu, bundle: Bundle, precision: Graph, engines: Path) -> "TensorRTBackend":
    backend = TensorRTBackend(gpu, bundle, precision, engines)
    try:
        self_test(partial(clean, backend), bundle, precision, backend.name, backend.sizes.fixed)
    except ModelError:
        backend.close()
        raise
    return backend


class TensorRTBackend:
    """`submit` only queues work, so one frame's copies run during the other's inference."""

    depth = 2
    is_thread_safe = False

    def __init__(self, gpu: Gpu, bundle: Bundle, precision: Graph, engines: Path) -> None:
        self.name = f"tensorrt-{precision}"
        self.model, self.kind = bundle.label, bundle.manifest.kind
        self.most_pixels = bundle.manifest.most_pixels
        self._gpu, self._bundle, self._precision = gpu, bundle, precision
        self._idle: list[Slot] = []
        self._busy: deque[tuple[Slot, tuple[int, ...]]] = deque()
        self._engine: Any = None
        self._context: Any = None
        self._shape: Shape | None = None
        with gpu.current():
            self._cache = EngineCache(engines, gpu.name)
            self._compute = ComputeStream()
            self._load_engine(sizes_for((1, 1), bundle))

    def submit(self, image: Grey, exact: bool = False) -> None:
        """Live frames and captures share one graph."""
        with self._gpu.current():
            padded = to_tensor(image, self._ready_for(image.shape))
            self._have_room_for(padded.size)
            self._idle[-1].start(padded, self._compute, self._infer)
            self._busy.append((self._idle.pop(), image.shape))

    def collect(self) -> Grey:
        slot, shape = self._busy.popleft()
        self._idle.append(slot)
        with self._gpu.current():
            return from_tensor(slot.finish(), shape).copy()

    def close(self) -> None:
        slots = self._idle + [slot for slot, _ in self._busy]
        self._idle, self._busy = [], deque()
        # After a fault every CUDA call fails, and the fault has been reported already.
        with suppress(ModelError), self._gpu.current():
            self._compute.drain()
            while slots:
                slots.pop().free()
            self._context = self._engine = None

    def _load_engine(self, sizes: Sizes) -> None:
        engine = self._cache.load(self._bundle, self._precision, sizes)
        context = engine.create_execution_context()
        if context is None:
            raise failure("find memory for the engine")
        self._context, self._engine, self.sizes = context, engine, sizes

    def _ready_for(self, image_shape: tuple[int, ...]) -> Shape:
        """The shape to pad the image to. A small one is padded to fit a fixed engine, to spare a build."""
        if not self.sizes.hold(image_shape):
            self._compute.drain()
            self._shape = None
            self._load_engine(sizes_for(image_shape, self._bundle))
        if self.sizes.fixed:
            return self.sizes.largest
        shape = padded_shape(image_shape, self._bundle.manifest.multiple)
        if shape != self._shape:
            self._compute.drain()  # an execution context may not change while it runs
            self._shape = None
            if not self._context.set_input_shape(INPUT, (1, self.sizes.channels, *shape)):
                raise failure(f"take a frame of {shape[1]}×{shape[0]}")
            self._shape = shape
        return shape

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
