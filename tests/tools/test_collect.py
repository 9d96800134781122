import resource
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from deglare.errors import InputError
from deglare.files.capture_folder import read_sequence
from deglare.imaging.fusion import training_pairs
from deglare.inference.bundle import read_bundle
from deglare.tools import data_sets
from deglare.tools.collection import Collection, Rejected
from deglare_training.sim.scene import random_scene
from tests.support import read_image
from tests.support.command import deglare
from tests.support.virtual_camera import VirtualCamera, Wiring

SHAPE = (512, 612)


@pytest.fixture(scope="module")
def capture():
    return random_scene(1, SHAPE, kind="form", film="wavy").capture()


@pytest.fixture
def collection(tmp_path):
    return Collection(tmp_path / "captures", tmp_path / "shdocs", tmp_path / "nsh")


def with_frame(capture, index, change):
    frames = list(capture.frames)
    frames[index] = replace(frames[index], pixels=change(frames[index].pixels).astype(np.uint8))
    return replace(capture, frames=tuple(frames))


@contextmanager
def disk_with_room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_the_layouts_of_shdocs_and_nsh(collection, capture):
    assert "5 NSH pairs" in collection.add(capture, "form", 1)
    assert read_sequence(collection.captures / "form_b").document_id == "form"
    six = {path.stem: read_image(path) for path in collection.shdocs.glob("raw_captures/*/images/form_b/*")}
    mosaic = capture.frames[0].pixels
    assert sorted(six) == ["deglared", "i0", "i135", "i45", "i90", "s0_norm"]
    assert np.array_equal(six["i0"], mosaic[1::2, 1::2]) and np.array_equal(six["i45"], mosaic[::2, 1::2])
    assert np.array_equal(six["deglared"], mosaic.reshape(256, 2, 306, 2).min(axis=(1, 3)))

    truth = data_sets.intensity(random_scene(1, SHAPE, kind="form", film="wavy").truth()).astype(float)
    specular, diffuse = (
        np.abs(read_image(collection.nsh / f"Train/Train_{side}/form_b-0.png") - truth).mean()
        for side in ("Specular", "Diffuse")
    )
    assert diffuse < specular / 3


@pytest.mark.parametrize(
    ("change", "words"),
    [(lambda pixels: np.roll(pixels, 2, axis=1), "moved"), (lambda pixels: pixels * 0.5, "brightness")],
)
def test_a_sequence_that_moved_or_was_shaded_is_rejected(collection, capture, tmp_path, change, words):
    with pytest.raises(Rejected, match=words):
        collection.add(with_frame(capture, 3, change), "form", 0)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("factor", [0.85, 1.15])
def test_a_pair_of_unlike_brightness_is_rejected(capture, factor):
    pair = training_pairs(capture)[0]
    assert data_sets.brightness_matches(pair)
    assert not data_sets.brightness_matches(
        replace(pair, target=(pair.target * factor).clip(0, 255).astype("u1"))
    )


@pytest.mark.parametrize("room", [1000, 90_000, 135_000])
def test_a_full_disk_leaves_nothing_half_written(collection, capture, tmp_path, room):
    collection.add(capture, "first", 0)
    before = sorted(tmp_path.rglob("*"))
    with disk_with_room_for(room), pytest.raises(InputError, match="cannot write"):
        collection.add(capture, "second", 0)
    assert sorted(tmp_path.rglob("*")) == before


def test_collect_needs_the_daemon(tmp_path):
    (tmp_path / "deglare.toml").write_text('[device]\nruntime_dir = "."')
    result = deglare("collect", "-o", tmp_path / "out", "--config", tmp_path / "deglare.toml")
    assert result.returncode == 1 and "systemctl start deglare" in result.stderr


def test_collect_then_train_then_export(tmp_path, monkeypatch, running, capture):
    virtual = VirtualCamera(tmp_path / "camera", SHAPE, banks=4, wiring=Wiring.GPIO_STROBED)
    virtual.wire_gpio(monkeypatch)
    virtual.show_capture(capture)
    out = tmp_path / "captures"
    with running(virtual) as kiosk:
        assert (
            "Recorded 2" in deglare("collect", "-o", out, "--config", kiosk.config, typed="\na\nq\n").stdout
        )
        virtual.show_capture(random_scene(2, SHAPE, kind="card").capture())
        said = deglare("collect", "--bare", "-o", out, "--config", kiosk.config, typed="\n\n").stdout
    assert "under its film" in said and "Recorded 1" in said
    assert [folder.name.rpartition("_")[2] for folder in sorted(out.iterdir())] == ["a", "b", "a", "bare"]
    first, again, other, bare = (read_sequence(folder) for folder in sorted(out.iterdir()))
    assert first.document_id == again.document_id != other.document_id == bare.document_id
    assert [frame.lights for frame in first.frames] == [(0, 1, 2, 3), (), (0,), (1,), (2,), (3,)]

    run, bundle = tmp_path / "run", tmp_path / "site.deglare"
    trained = deglare("train", "fine-tune", "--data", out, "--steps", 2, "-o", run)
    assert trained.returncode == 0 and "skipped" not in trained.stderr, trained.stderr
    exported = deglare("export", run / "best.safetensors", "-o", bundle)
    assert exported.returncode == 0, exported.stderr
    assert read_bundle(bundle).manifest.training["recipe"]["data"] == [str(out)]
