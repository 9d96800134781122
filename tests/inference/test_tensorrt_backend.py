"""Buffers, call order and failures, against the double."""

import os
import sys
from contextlib import closing

import numpy as np
import pytest

from deglare.config.inference import ModelConfig
from deglare.errors import ModelError
from deglare.inference import backends
from deglare.inference.protocol import clean
from tests.inference.toy_bundles import noise, toy_bundle

TENSORRT = ModelConfig(backend="tensorrt")


@pytest.fixture
def opened(fake, tmp_path):
    return lambda **options: closing(backends.open_bundle(toy_bundle(**options), TENSORRT, tmp_path))


def test_frames_in_flight_come_back_in_order_whatever_their_sizes(opened):
    shapes = [(64, 64), (64, 64), (64, 64), (1, 1), (130, 77), (64, 64), (2050, 40), (16, 3000), (64, 64)]
    frames = [noise(shape, seed) for seed, shape in enumerate(shapes)]
    results = []
    with opened() as backend:
        assert (backend.name, backend.depth) == ("tensorrt-fp16", 2)
        backend.submit(frames[0])
        for frame in frames[1:]:
            backend.submit(frame)
            results.append(backend.collect())
        results.append(backend.collect())
    for frame, result in zip(frames, results, strict=True):
        np.testing.assert_array_equal(result, 255 - frame)


def test_submit_waits_for_nothing_and_copies_can_overlap_inference(fake, opened):
    with opened() as backend:
        clean(backend, noise((64, 64)))
        fake.gpu.done.clear()
        backend.submit(noise((64, 64)))
        backend.submit(noise((64, 64)))
        assert fake.gpu.done == []
        backend.collect()
        assert [what for what, _ in fake.gpu.done] == ["upload", "infer", "download"]
        backend.collect()
    up1, infer1, down1, up2, infer2, _ = (stream for _, stream in fake.gpu.done)
    assert infer1 == infer2 and len({infer1, up1, up2}) == 3 and down1 != up2


def test_the_caller_may_reuse_its_frame_and_keep_the_result(opened):
    frame = noise((32, 32))
    with opened() as backend:
        backend.submit(frame)
        frame[:] = 0
        result = backend.collect()
        clean(backend, frame)
    np.testing.assert_array_equal(result, 255 - noise((32, 32)))


def test_a_steady_stream_allocates_nothing_and_close_frees_everything(fake, opened):
    with opened() as backend:
        backend.submit(noise((64, 64)))
        backend.submit(noise((64, 64)))
        before = fake.gpu.allocations, len(fake.gpu.pinned)
        for _ in range(10):
            backend.collect()
            backend.submit(noise((64, 64)))
        assert (fake.gpu.allocations, len(fake.gpu.pinned)) == before
    assert fake.gpu.memory == {}


def test_fp16_that_fails_the_self_test_gives_way_to_fp32(fake, opened, caplog):
    with opened(wrong=["fp16"]) as backend:
        assert backend.name == "tensorrt-fp32"
        np.testing.assert_array_equal(clean(backend, noise((20, 20))), 255 - noise((20, 20)))
    assert "fails its self-test on tensorrt-fp16" in caplog.text
    assert fake.gpu.memory == {}


def test_fp16_that_does_not_build_gives_way_to_fp32(fake, opened):
    fake.trt.fails.add("fp16")
    with opened() as backend:
        assert backend.name == "tensorrt-fp32"


def test_a_model_that_is_wrong_in_both_precisions_is_refused(opened):
    with pytest.raises(ModelError, match="fails its self-test on tensorrt-fp32"):
        opened(wrong=["fp16", "fp32"])


@pytest.mark.parametrize(
    "step",
    [
        "Runtime",
        "Builder",
        "parse",
        "add_optimization_profile",
        "build_serialized_network",
        "deserialize_cuda_engine",
        "create_execution_context",
        "set_input_shape",
        "set_tensor_address",
        "execute_async_v3",
    ],
)
def test_each_failure_is_noticed_and_quotes_tensorrt(fake, opened, step):
    fake.trt.fails.add(step)
    with pytest.raises(ModelError, match=f"TensorRT 10.3.0 cannot .*{step} was told to fail"):
        opened()
    assert fake.gpu.memory == {}


def test_a_gpu_that_fails_later_raises_and_can_still_be_closed(fake, opened):
    with opened() as backend:
        backend.submit(noise((32, 32)))
        fake.gpu.broken = True
        with pytest.raises(ModelError, match="the GPU failed: an illegal memory access"):
            backend.collect()


def test_a_jetson_never_drops_to_the_cpu(fake, tmp_path, monkeypatch):
    monkeypatch.setattr(backends, "is_jetson", lambda: True)
    fake.gpu.present = False
    with pytest.raises(ModelError, match="no CUDA-capable device"):
        backends.open_bundle(toy_bundle(), ModelConfig(), tmp_path)
    del sys.modules["deglare.inference.tensorrt_backend"], sys.modules["deglare.inference.engine"]
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(ModelError, match="apt install nvidia-jetpack"):
        backends.open_bundle(toy_bundle(), ModelConfig(), tmp_path)
    assert (
        backends.open_bundle(toy_bundle(), ModelConfig(backend="onnxruntime"), tmp_path).name == "onnxruntime"
    )


def test_an_engine_is_built_once_for_each_model_version_and_gpu(fake, opened, tmp_path):
    def builds(**options):
        with opened(**options):
            return len(fake.trt.builds)

    assert (builds(), builds()) == (1, 1)
    assert builds(name="other") == 2
    fake.tensorrt.__version__ = "10.16.1"
    assert builds() == 3
    fake.gpu.name = "Thor"
    assert (builds(), builds()) == (4, 4)
    assert len(list((tmp_path / "engines").iterdir())) == 4


def test_one_engine_serves_every_size_up_to_the_sensors_and_one_more_serves_photos(fake, opened):
    with opened() as backend:
        for shape in (2048, 2448), (100, 100), (3000, 4000), (4000, 3000), (2048, 2448):
            clean(backend, np.zeros(shape, np.uint8))
    assert [(least[2:], most[2:]) for least, _, most in fake.trt.builds] == [
        ((16, 16), (2048, 2448)),
        ((16, 16), (4096, 4096)),
    ]


def test_the_sensors_engine_is_fixed_tested_at_its_size_and_takes_smaller_images_too(fake, opened):
    with opened(sensor_sized=True) as backend:
        for frame in noise((2048, 2448)), noise((333, 501)):
            np.testing.assert_array_equal(clean(backend, frame), 255 - frame)
    assert fake.trt.builds == [((1, 1, 2048, 2448),) * 3]
    with opened(sensor_sized=True, wrong=["fp16"]) as backend:
        assert backend.name == "tensorrt-fp32"


def test_a_colour_model_runs_on_the_gpu(opened):
    with opened(kind="rgb", most_pixels=2**19) as backend:
        np.testing.assert_array_equal(clean(backend, noise((50, 70, 3))), 255 - noise((50, 70, 3)))


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:40] + data[41:]]
)
def test_a_damaged_engine_is_rebuilt_without_reaching_tensorrt(fake, opened, tmp_path, damage):
    opened().thing.close()
    (engine,) = (tmp_path / "engines").iterdir()
    whole = engine.read_bytes()
    engine.write_bytes(damage(whole))
    opened().thing.close()
    assert len(fake.trt.builds) == 2 and engine.read_bytes() == whole


def test_an_engine_that_does_not_load_is_rebuilt(fake, opened, tmp_path):
    opened().thing.close()
    (orins,) = (tmp_path / "engines").iterdir()
    fake.gpu.name = "Thor"
    opened().thing.close()
    (thors,) = set((tmp_path / "engines").iterdir()) - {orins}
    thors.write_bytes(orins.read_bytes())
    with opened() as backend:
        assert backend.name == "tensorrt-fp16" and len(fake.trt.builds) == 3


def test_the_cache_is_bounded_and_keeps_what_is_in_use(fake, opened, tmp_path):
    opened().thing.close()
    (used,) = (tmp_path / "engines").iterdir()
    os.utime(used, (1, 1))
    for name in [f"{age}.engine" for age in range(20)] + ["killed.partial"]:
        (used.parent / name).touch()
        os.utime(used.parent / name, (2, 2))
    opened().thing.close()
    opened(name="other").thing.close()
    assert used.exists() and len(list(used.parent.iterdir())) == 12


def test_a_cache_that_cannot_be_written_only_costs_time(opened, tmp_path, caplog):
    (tmp_path / "engines").write_text("in the way")
    with opened() as backend:
        assert backend.name == "tensorrt-fp16"
    assert "cannot keep the engine" in caplog.text
