import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deglare.config.inference import ModelConfig
from deglare.errors import ModelError
from deglare.inference import bundle as bundles
from deglare.inference.backends import open_backend, open_bundle
from deglare.inference.bundle import MANIFEST, Bundle, read_bundle
from deglare.inference.padding import to_tensor
from deglare.inference.protocol import clean
from tests.inference.toy_bundles import noise, toy_bundle, toy_file

CPU = ModelConfig(backend="onnxruntime")
TOY = toy_bundle()


def with_manifest(**fields):
    return {MANIFEST: json.dumps(TOY.manifest.model_dump() | fields).encode()}


def test_the_same_model_gives_the_same_file_and_opens_whole(tmp_path):
    path = toy_file(tmp_path)
    assert path.read_bytes() == TOY.to_bytes()
    assert read_bundle(path) == TOY


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"fp16.onnx": b"another graph"}, "fp16.onnx is missing or does not match its hash"),
        (with_manifest(format=3), "format 3.*upgrade Deglare"),
        (with_manifest(name="../engine"), "bad manifest: name"),
        (with_manifest(graphs={"fp32": "golden-output.png"}), "must include fp32 and cpu"),
        (with_manifest(graphs=TOY.manifest.graphs | {"int8": "golden-output.png"}), "int8.onnx is missing"),
        ({MANIFEST: b"[]"}, "no readable manifest.json"),
    ],
)
def test_a_changed_bundle_is_refused_by_name(tmp_path, changed, words):
    path = tmp_path / "changed.deglare"
    path.write_bytes(Bundle(TOY.manifest, {**TOY.files, **changed}).to_bytes())
    with pytest.raises(ModelError, match=words):
        read_bundle(path)


@given(place=st.floats(0, 1, exclude_max=True), byte=st.integers(0, 255), cut=st.booleans())
def test_a_damaged_file_is_refused_or_still_the_same_model(tmp_path_factory, place, byte, cut):
    data = bytearray(TOY.to_bytes())
    at = int(place * len(data))
    data[at : None if cut else at + 1] = [byte]
    path = tmp_path_factory.getbasetemp() / "damaged.deglare"
    path.write_bytes(data)
    with suppress(ModelError):
        assert read_bundle(path) == TOY


def test_a_bundle_past_the_limit_is_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "MAX_BYTES", 1000)
    with pytest.raises(ModelError, match="too much for a bundle"):
        read_bundle(toy_file(tmp_path))


def test_a_model_for_another_camera_or_with_a_wrong_answer_is_refused(tmp_path):
    with pytest.raises(ModelError, match="needs one for photos"):
        open_backend(ModelConfig(bundle=toy_file(tmp_path)), "grey", tmp_path)
    with pytest.raises(ModelError, match="fails its self-test on onnxruntime"):
        open_bundle(toy_bundle(wrong=["cpu"]), CPU, tmp_path)


@given(height=st.integers(1, 70), width=st.integers(1, 70))
def test_onnxruntime_takes_frames_of_any_size(height, width):
    frame = noise((height, width))
    np.testing.assert_array_equal(clean(open_bundle(TOY, CPU, None), frame), 255 - frame)


@given(height=st.integers(2, 40), width=st.integers(2, 40))
def test_padding_continues_the_polarizers_pattern(height, width):
    pattern = np.tile(np.uint8([[90, 45], [135, 0]]), (24, 24))
    padded = to_tensor(pattern[:height, :width], (48, 48))[0, 0]
    np.testing.assert_array_equal(padded, pattern)
