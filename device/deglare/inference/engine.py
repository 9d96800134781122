"""Building TensorRT engines, and keeping them on disk. One path serves TensorRT 10.3 to 11.

The bindings exchange only bytes and addresses with us: with numpy 2, some return wrong arrays silently.
"""

import hashlib
import logging
import math
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorrt as trt

from deglare.errors import ModelError
from deglare.files.atomic import PARTIAL, write_atomically
from deglare.inference.bundle import GOLDEN_SENSOR, INPUT, Bundle, Graph
from deglare.inference.padding import padded_shape
from deglare.sensor import SENSOR_SHAPE

log = logging.getLogger(__name__)

WORKSPACE_BYTES = 1 << 30
"""A Jetson's GPU shares its RAM with everything else."""
KEPT = 12
"""Engines that stay in the cache, the least recently used going first."""
_HASH_BYTES = 32
_SMALL_STEP, _LARGE_STEP = 1024, 2048
"""Images of similar size share an engine, as builds are slow."""

Shape = tuple[int, int]


class _Logger(trt.ILogger):
    """TensorRT reports a failure as None or False, and gives the reason only here."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: deque[str] = deque(maxlen=3)

    def log(self, severity: Any, msg: str) -> None:
        if severity in (trt.ILogger.Severity.INTERNAL_ERROR, trt.ILogger.Severity.ERROR):
            self.errors.append(msg)
        if severity not in (trt.ILogger.Severity.INFO, trt.ILogger.Severity.VERBOSE):
            log.warning("TensorRT: %s", msg)


_logger = _Logger()  # TensorRT keeps the first logger that a process gives it


def failure(what: str) -> ModelError:
    """An error that quotes TensorRT's latest complaints."""
    reasons = "; ".join(_logger.errors) or "it gave no reason"
    _logger.errors.clear()
    return ModelError(f"TensorRT {trt.__version__} cannot {what}: {reasons}")


@dataclass(frozen=True)
class Sizes:
    """The frames that one engine takes."""

    smallest: Shape
    largest: Shape
    channels: int = 1

    @property
    def fixed(self) -> bool:
        return self.smallest == self.largest

    def hold(self, shape: tuple[int, ...]) -> bool:
        return shape[0] <= self.largest[0] and shape[1] <= self.largest[1]


def sizes_for(shape: tuple[int, ...], bundle: Bundle) -> Sizes:
    """Of the engine that serves `shape`: the sensor's own, or one that larger images share."""
    manifest = bundle.manifest
    sensor = padded_shape(SENSOR_SHAPE, manifest.multiple)
    fixed = Sizes(sensor, sensor, manifest.channels)
    if GOLDEN_SENSOR in manifest.sha256 and fixed.hold(shape):
        return fixed
    # A large network is given only small images, in any shape.
    small = manifest.kind != "mosaic" and manifest.most_pixels < math.prod(SENSOR_SHAPE)
    usual = (_SMALL_STEP, _SMALL_STEP) if small else sensor
    coarse = padded_shape(shape, _SMALL_STEP if small else _LARGE_STEP)
    height, width = (usual[axis] if shape[axis] <= usual[axis] else coarse[axis] for axis in (0, 1))
    return Sizes(
        (manifest.multiple,) * 2, padded_shape((height, width), manifest.multiple), manifest.channels
    )


def build_plan(graph: bytes, sizes: Sizes) -> bytes:
    """An engine in the graph's own precision."""
    try:
        builder = trt.Builder(_logger)
    except TypeError as error:  # how the bindings report a constructor that returned null
        raise failure("start its builder") from error
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, _logger)
    if not parser.parse(graph):
        _logger.errors.extend(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise failure("parse the model")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    if sizes.fixed:  # TensorRT then works out every size while it builds, and pads channels to suit the GPU
        network.get_input(0).shape = (1, sizes.channels, *sizes.largest)
    else:
        profile = builder.create_optimization_profile()
        shapes = sizes.smallest, sizes.largest, sizes.largest
        profile.set_shape(INPUT, *((1, sizes.channels, *shape) for shape in shapes))
        if config.add_optimization_profile(profile) < 0:
            raise failure("take the range of frame sizes")
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise failure("build an engine")
    return bytes(plan)


class EngineCache:
    """Engines for one GPU. It must outlive those that it loads, since it holds their runtime."""

    def __init__(self, folder: Path, gpu: str) -> None:
        self._folder = folder
        self._gpu = gpu
        try:
            self._runtime = trt.Runtime(_logger)
        except TypeError as error:
            raise failure("start") from error

    def load(self, bundle: Bundle, precision: Graph, sizes: Sizes) -> Any:
        """The cached engine; or a new one, if that is missing or does not load."""
        key = repr((bundle.digest, precision, sizes, WORKSPACE_BYTES, trt.__version__, self._gpu))
        name = f"{bundle.manifest.name}-{precision}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.engine"
        path = self._folder / name
        if (plan := _read(path)) and (engine := self._runtime.deserialize_cuda_engine(plan)) is not None:
            return engine
        _logger.errors.clear()
        log.warning("building the %s engine of %s; this takes minutes, once", precision, bundle.label)
        plan = build_plan(bundle.graph(precision), sizes)
        engine = self._runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise failure("load the engine that it built")
        try:
            write_atomically(path, hashlib.sha256(plan).digest() + plan)
            self._prune()
        except OSError as error:
            log.warning("cannot keep the engine in %s, so it will be built again: %s", self._folder, error)
        return engine

    def _prune(self) -> None:
        for path in sorted(self._folder.glob("*.engine"), key=lambda path: path.stat().st_mtime)[:-KEPT]:
            path.unlink()
        for path in self._folder.glob(f"*{PARTIAL}"):
            if time.time() - path.stat().st_mtime > 3600:  # a younger one may be another process's
                path.unlink()


def _read(path: Path) -> bytes | None:
    """TensorRT may crash on a damaged engine instead of refusing it, so each file begins with a hash."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        path.touch()
    plan = data[_HASH_BYTES:]
    return plan if hashlib.sha256(plan).digest() == data[:_HASH_BYTES] else None
