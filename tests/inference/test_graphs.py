"""Which graph cleans what, and images that are too large to clean whole."""

from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deglare.config.inference import ModelConfig
from deglare.daemon.faults import Faults
from deglare.daemon.model_loader import ModelLoader
from deglare.errors import ModelError
from deglare.inference.backends import open_backend, open_bundle, open_earlier
from deglare.inference.bundle import read_bundle
from deglare.inference.exact import clean_exactly
from deglare.inference.protocol import clean
from deglare.inference.store import ModelStore
from tests.inference.toy_bundles import noise, toy_bundle, toy_file

CPU = ModelConfig(backend="onnxruntime")
BLACK = np.zeros((20, 30), np.uint8)


def test_live_frames_use_int8_and_captures_the_exact_graph():
    backend = open_bundle(toy_bundle(int8=True), CPU, None)
    assert backend.name == "onnxruntime-int8"
    assert (clean(backend, BLACK).max(), clean_exactly(backend, BLACK).max()) == (254, 255)


def test_int8_that_fails_its_self_test_gives_way_to_fp32(caplog):
    backend = open_bundle(toy_bundle(int8=True, wrong=["int8"]), CPU, None)
    assert (backend.name, clean(backend, BLACK).min()) == ("onnxruntime", 255)
    assert "fails its self-test on onnxruntime-int8" in caplog.text


def test_live_frames_have_their_own_network_and_results_come_in_order(tmp_path):
    bundle, path = toy_bundle("site").with_live(toy_bundle("site-live", int8=True)), tmp_path / "site.deglare"
    path.write_bytes(bundle.to_bytes())
    backend = open_backend(ModelConfig(bundle=path), "mosaic", tmp_path)
    assert (backend.name, backend.model) == ("onnxruntime-int8", bundle.label)
    for exact in (False, True, False):
        backend.submit(BLACK, exact)
    assert [backend.collect().max() for _ in range(3)] == [254, 255, 254]
    assert open_backend(ModelConfig(bundle=path), "mosaic", tmp_path, live=False).name == "onnxruntime"


def test_a_live_network_that_fails_its_self_test_gives_way_to_the_other(caplog):
    backend = open_bundle(toy_bundle().with_live(toy_bundle("fast", wrong=["cpu"])), CPU, None)
    assert clean(backend, BLACK).min() == 255 and "fast@" in caplog.text


def test_a_damaged_or_unfit_live_network_is_refused(tmp_path):
    path, whole = tmp_path / "site.deglare", toy_bundle().with_live(toy_bundle())
    for bundle, words in [
        (replace(whole, files=whole.files | {"live/cpu.onnx": b""}), "live/cpu.onnx is missing or does not"),
        (replace(whole, files=toy_bundle().files | {"live/stray": b""}), "no readable manifest"),
        (toy_bundle().with_live(toy_bundle(kind="grey")), "another kind of image"),
    ]:
        path.write_bytes(bundle.to_bytes())
        with pytest.raises(ModelError, match=words):
            read_bundle(path)


class Watched:
    """Caps every pixel at 150, and notes the sizes that it is given."""

    most_pixels = 256 * 256

    def __init__(self, kind):
        self.kind, self.sizes = kind, []

    def submit(self, image, exact):
        self.sizes.append(image.shape[0] * image.shape[1])
        self.result = np.minimum(image, 150)

    def collect(self):
        return self.result


@settings(max_examples=20)
@given(height=st.integers(1, 700), width=st.integers(1, 700))
def test_a_large_mosaic_is_cleaned_in_tiles_that_leave_no_gap(height, width):
    backend, mosaic = Watched("mosaic"), noise((height, width))
    np.testing.assert_array_equal(clean_exactly(backend, mosaic), np.minimum(mosaic, 150))
    assert max(backend.sizes) <= backend.most_pixels


@pytest.mark.parametrize("kind", ["grey", "rgb"])
def test_a_large_photo_loses_its_glint_and_keeps_its_finest_print(kind):
    page = np.full((900, 1300), 140, np.uint8)
    page[:, ::7] = 20
    photo = cv2.circle(page.copy(), (600, 400), 90, 240, -1)
    backend = Watched(kind)
    result = clean_exactly(backend, np.dstack([photo] * 3) if kind == "rgb" else photo)
    result = np.atleast_3d(result)[..., 0]
    assert backend.sizes[0] <= backend.most_pixels
    assert result[380:420, 580:620].max() == 150
    np.testing.assert_array_equal(result[:290], page[:290])
    assert result[photo == 140].min() > 110, "no dark ring round the glint"


def test_a_colour_model_serves_photos_and_no_camera(tmp_path):
    config, photo = ModelConfig(bundle=toy_file(tmp_path, kind="rgb")), noise((37, 50, 3))
    np.testing.assert_array_equal(
        clean(open_backend(config, "grey", tmp_path, colour=True), photo), 255 - photo
    )
    with pytest.raises(ModelError, match="is a model for colour photos"):
        open_backend(config, "grey", tmp_path)


def test_behind_a_damaged_model_is_the_last_good_one(tmp_path):
    store = ModelStore(tmp_path)
    for name in ("first", "second", "third"):
        store.switch_to(toy_bundle(name))
    for path in store.history("mosaic")[:2]:
        path.write_bytes(b"")
    with pytest.raises(ModelError, match="deglare model rollback"):
        open_backend(CPU, "mosaic", tmp_path)
    with closing(open_earlier(CPU, "mosaic", tmp_path)) as backend:
        assert backend.model.startswith("first@")
    events = []
    faults = Faults(events.append)
    loader = ModelLoader(CPU, tmp_path, "mosaic", faults, SimpleNamespace(note=lambda **_: None))
    assert loader.backend.model.startswith("first@") and [event.code for event in events] == ["model"]
    (tmp_path / "models/mosaic.json").write_text("{")
    assert open_earlier(CPU, "mosaic", tmp_path).model.startswith("mosaic@")
