import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

FAKE_GPU = Path(__file__).parent / "fake_gpu"
_BOUND_TO_A_GPU = ["tensorrt", "pycuda", "pycuda.driver"] + [
    f"deglare.inference.{name}" for name in ("cuda", "engine", "tensorrt_backend")
]


@pytest.fixture
def fake(monkeypatch):
    """A new machine with the doubles for TensorRT and pycuda: `.gpu` and `.trt` are their insides."""
    for name in _BOUND_TO_A_GPU:
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.syspath_prepend(FAKE_GPU)
    tensorrt, driver = map(importlib.import_module, ("tensorrt", "pycuda.driver"))
    yield SimpleNamespace(tensorrt=tensorrt, driver=driver, trt=tensorrt._trt, gpu=driver._gpu)
    for name in _BOUND_TO_A_GPU:
        sys.modules.pop(name, None)
    assert driver._gpu.pushed == 0, "a context left pushed aborts the process at exit"
