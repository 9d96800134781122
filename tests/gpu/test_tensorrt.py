"""The shipped models on a real GPU: `make test-gpu`. They need only what a kiosk has, and pytest."""

from contextlib import closing

import numpy as np
import pytest

from deglare.config.inference import ModelConfig
from deglare.inference.backends import open_bundle
from deglare.inference.bundle import GOLDEN_INPUT, read_bundle
from deglare.inference.exact import clean_exactly
from deglare.inference.padding import to_tensor
from deglare.inference.protocol import clean
from deglare.inference.selftest import mismatch
from deglare.inference.store import KINDS, shipped
from deglare.sensor import SENSOR_SHAPE

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(3600)]


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("state")


@pytest.fixture(scope="module", params=KINDS)
def bundle(request):
    return read_bundle(shipped(request.param))


def on(backend, bundle, state):
    return closing(open_bundle(bundle, ModelConfig(backend=backend), state))


def frames(bundle):
    page = np.tile(bundle.image(GOLDEN_INPUT), (6, 5))[: SENSOR_SHAPE[0], : SENSOR_SHAPE[1]]
    return [page, np.zeros_like(page), np.full_like(page, 255), page[:333, :501], page // 2]


def test_fp16_passes_its_self_test_and_its_engine_is_kept(bundle, state):
    engines = []
    for _ in range(2):
        with on("tensorrt", bundle, state) as gpu:
            assert gpu.name == "tensorrt-fp16"
        engines.append({path: path.stat().st_ino for path in state.glob("engines/*.engine")})
    assert engines[0] and engines[0] == engines[1]


def test_the_gpu_agrees_with_the_cpu(bundle, state):
    for network, run in (bundle, clean_exactly), (bundle.live or bundle, clean):
        with on("tensorrt", bundle, state) as gpu, on("onnxruntime", network, state) as cpu:
            for frame in frames(bundle):
                whole = to_tensor(frame, SENSOR_SHAPE)[0, 0]  # as the GPU's fixed engine pads it
                expected = clean_exactly(cpu, whole)[: frame.shape[0], : frame.shape[1]]
                assert mismatch(run(gpu, frame), expected) is None


def test_overlapped_frames_come_back_as_they_do_alone(bundle, state):
    with on("tensorrt", bundle, state) as gpu:
        stream = frames(bundle)
        alone = [clean(gpu, frame) for frame in stream]
        gpu.submit(stream[0])
        for index in range(4 * len(stream)):
            gpu.submit(stream[(index + 1) % len(stream)])
            assert mismatch(gpu.collect(), alone[index % len(stream)]) is None
