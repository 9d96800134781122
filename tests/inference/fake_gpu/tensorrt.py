"""A double of TensorRT whose engines run in onnxruntime. It fails as the real one does: with None or False.

Every public name and signature here is checked against NVIDIA's bindings, so our code, which runs against
this, can use nothing that they lack.
"""

import enum
import math
import pickle
from functools import cache
from types import SimpleNamespace

import onnx
from pycuda.driver import _call, _gpu

from deglare.inference.onnx_backend import open_session

__version__ = "10.3.0"

_trt = SimpleNamespace(fails=set(), builds=[], logger=None)
"""`fails` holds the names of methods that are to fail; `builds` records each engine's range of shapes."""


def _fails(name):
    if name in _trt.fails:
        _trt.logger.log(ILogger.Severity.ERROR, f"{name} was told to fail")
    return name in _trt.fails


def _take(logger, name):
    assert _trt.logger in (None, logger), "TensorRT ignores a second logger"
    _trt.logger = logger
    if _fails(name):
        raise TypeError("pybind11::init(): factory function returned nullptr")


class ILogger:
    Severity = enum.Enum("Severity", "INTERNAL_ERROR ERROR WARNING INFO VERBOSE")

    def log(self, severity, msg):
        raise NotImplementedError


NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", "STRONGLY_TYPED")
MemoryPoolType = enum.Enum("MemoryPoolType", "WORKSPACE")


class Builder:
    def __init__(self, logger):
        _take(logger, "Builder")

    def create_network(self, flags):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        assert config._workspace <= 2**30
        half = any(each.data_type == onnx.TensorProto.FLOAT16 for each in network._model.graph.initializer)
        if _fails("build_serialized_network") or (half and _fails("fp16")):
            return None
        assert (config._shapes is None) != (network._input.shape is None), "it is fixed, or has a profile"
        shapes = config._shapes or (network._input.shape,) * 3
        _trt.builds.append(shapes)
        plan = network._model.SerializeToString(), shapes, __version__, _gpu.name
        return memoryview(pickle.dumps(plan))


class ITensor:
    shape = None


class INetworkDefinition:
    def __init__(self):
        self._model, self._input = None, ITensor()

    def get_input(self, index):
        return [self._input][index]


class OnnxParser:
    num_errors = 1

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        assert type(model) is bytes
        self._network._model = onnx.load_from_string(model)
        return "parse" not in _trt.fails

    def get_error(self, index):
        return "parse was told to fail"


class IOptimizationProfile:
    def set_shape(self, input, min, opt, max):
        assert input == "frame"
        assert all(low <= usual <= high for low, usual, high in zip(min, opt, max, strict=True))
        self._shapes = min, opt, max


class IBuilderConfig:
    _shapes = None

    def set_memory_pool_limit(self, pool, pool_size):
        self._workspace = pool_size

    def add_optimization_profile(self, profile):
        self._shapes = profile._shapes
        return -1 if _fails("add_optimization_profile") else 0


class Runtime:
    def __init__(self, logger):
        _call()
        _take(logger, "Runtime")

    def deserialize_cuda_engine(self, serialized_engine):
        _call()
        assert type(serialized_engine) is bytes
        graph, shapes, version, gpu = pickle.loads(
            serialized_engine
        )  # damage raises, as the real one may crash
        if _fails("deserialize_cuda_engine") or (version, gpu) != (__version__, _gpu.name):
            return None
        return ICudaEngine(graph, shapes)


class ICudaEngine:
    def __init__(self, graph, shapes):
        self._session, self._shapes = cache(lambda shape: open_session(graph, shape[2:])), shapes

    def create_execution_context(self):
        _call()
        return None if _fails("create_execution_context") else IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._addresses, self._shape, self._running = engine, {}, None, []
        if len(set(engine._shapes)) == 1:
            self._shape = engine._shapes[0]

    def set_input_shape(self, name, shape):
        assert not self._running, "the shape changed during inference"
        low, _, high = self._engine._shapes
        fits = all(a <= side <= b for a, side, b in zip(low, shape, high, strict=True))
        self._shape = shape if fits and not _fails("set_input_shape") else None
        return self._shape is not None

    def set_tensor_address(self, name, memory):
        assert type(memory) is int
        self._addresses[name] = memory
        return not _fails("set_tensor_address")

    def execute_async_v3(self, stream_handle):
        _call()
        assert set(self._running) <= {stream_handle}, "one context runs on two streams at once"
        if _fails("execute_async_v3"):
            return False
        shape, source, target = self._shape, self._addresses["frame"], self._addresses["clean"]

        def run():
            frame = _gpu.memory[source][: math.prod(shape)].reshape(shape)
            _gpu.memory[target][: frame.size] = (
                self._engine._session(shape).run(None, {"frame": frame})[0].ravel()
            )
            _gpu.done.append(("infer", self._running.pop()))

        self._running.append(stream_handle)
        _gpu.streams[stream_handle]._queue.append(run)
        return True
