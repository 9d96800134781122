import hashlib
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from deglare.config import Config
from deglare.document.result import Document
from deglare.errors import InputError
from deglare.files.capture_folder import read_sequence, write_sequence
from deglare.files.inputs import load_input
from deglare.imaging.mosaic import darkest_pixel
from deglare.mqtt.capture_result import CaptureResult
from deglare.tools import batch
from deglare.tools.outputs import Outputs
from tests.document.scenes import sequence
from tests.support import read_image

CAPTURE = {"seed": 1, "kind": "label", "film": "wavy"}


@pytest.fixture
def clean(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "deglare", "clean", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def save(path, pixels=None):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(sequence(**CAPTURE).frames[0].pixels if pixels is None else pixels).save(path)


def test_a_capture_and_a_colour_photo_with_the_shipped_models(tmp_path, clean):
    write_sequence(tmp_path / "reçu 1", sequence(**CAPTURE))
    grey = sequence(**CAPTURE, polarized=False).frames[0].pixels
    save(tmp_path / "Photo.JPG", np.dstack([grey, grey, grey // 2]))
    done = clean("reçu 1", "Photo.JPG", "-o", "new/out")
    assert done.returncode == 0, done.stderr
    out = tmp_path / "new/out"
    result = CaptureResult.model_validate_json((out / "reçu 1.json").read_bytes())
    assert result.verdict == "ok"
    assert result.sha256 == hashlib.sha256((out / "reçu 1.ocr.png").read_bytes()).hexdigest()
    with Image.open(out / "reçu 1.ocr.png") as image:
        assert (image.mode, json.loads(image.info["Comment"])["id"]) == ("L", result.id)
        assert image.info["dpi"][0] == pytest.approx(result.dpi, abs=0.1)
    assert read_image(out / "reçu 1.clean.png").shape == grey.shape
    assert read_image(out / "Photo.clean.png").shape == (*grey.shape, 3)


def test_bad_inputs_are_named_and_namesakes_are_both_kept(tmp_path, clean):
    save(tmp_path / "a/scan.png")
    save(tmp_path / "b/scan.png", np.full((64, 64), 7, np.uint8))
    (tmp_path / "a/[bad].png").write_text("not an image")
    done = clean("a", "absent.png", "b", "-o", "out", "--as", "mosaic", "--model", "none")
    assert done.returncode == 3
    for message in ("[bad].png: not a PNG", "absent.png: No such file", "2 of 4 inputs"):
        assert message in done.stderr
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert written == {"scan.clean.png", "scan.ocr.png", "scan.json", "scan-2.clean.png", "scan-2.json"}
    assert json.loads((tmp_path / "out/scan-2.json").read_text())["reasons"] == ["no_document"]
    raw, baseline = read_image(tmp_path / "a/scan.png"), read_image(tmp_path / "out/scan.clean.png")
    assert np.mean(baseline == darkest_pixel(raw)) > 0.95


def test_a_folder_may_be_its_own_output_but_no_input_is_overwritten(tmp_path, clean):
    save(tmp_path / "in/a.png")
    options = ("-o", "in", "--as", "mosaic", "--model", "none")
    assert [clean("in", *options).returncode for _ in range(2)] == [0, 0]
    assert len(list((tmp_path / "in").iterdir())) == 4
    before = (tmp_path / "in/a.clean.png").read_bytes()
    assert "would be overwritten" in clean("in/a.png", "in/a.clean.png", *options).stderr
    assert (tmp_path / "in/a.clean.png").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [(("-o", "a.png"), 3, "a.png"), (("-o", "out", "--model", "absent.deglare"), 5, "absent.deglare")],
)
def test_a_bad_option_is_one_clear_error(tmp_path, clean, options, code, message):
    save(tmp_path / "a.png")
    done = clean("a.png", "--as", "mosaic", *options)
    assert done.returncode == code
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("name", ["invoice.json", "invoice.ocr.png", "invoice.clean.png"])
def test_a_users_own_file_is_never_replaced(tmp_path, clean, name):
    save(tmp_path / "in/invoice.png")
    (tmp_path / name).write_text('{"total": 12}')
    done = clean("in", "-o", ".", "--as", "mosaic", "--model", "none")
    assert (done.returncode, (tmp_path / name).read_text()) == (3, '{"total": 12}')
    assert f"{name} is not Deglare's" in done.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"in", name}


def test_a_capture_folder_survives_being_its_own_output(tmp_path, clean):
    write_sequence(tmp_path / "capture", sequence(**CAPTURE))
    assert clean("capture", "-o", "capture", "--model", "none").returncode == 3
    assert len(read_sequence(tmp_path / "capture").frames) == 6


def test_every_kind_of_photo_is_cleaned_in_private_and_the_rest_is_named(tmp_path, clean):
    for suffix in ("jpg", "heic", "webp", "avif", "jfif", "pdf"):
        save(tmp_path / f"in/{suffix}.{suffix}", np.full((64, 64, 3), (90, 80, 70), np.uint8))
    done = clean("in", "-o", "out", "--model", "none")
    assert done.returncode == 0, done.stderr
    assert {path.stem for path in tmp_path.glob("out/*.json")} == {"jpg", "heic", "webp", "avif", "jfif"}
    assert "Skipping in/pdf.pdf" in done.stderr
    assert all(path.stat().st_mode & 0o077 == 0 for path in [tmp_path / "out", *tmp_path.glob("out/*")])


@pytest.mark.parametrize(
    "allocate", [lambda: np.empty(2**60, np.uint8), lambda: cv2.resize(np.ones((9, 9)), (2**30, 2**27))]
)
def test_an_input_that_exhausts_the_memory_is_named_and_the_rest_are_done(
    tmp_path, monkeypatch, capsys, allocate
):
    for name in "ab":
        save(tmp_path / f"in/{name}.png")
    monkeypatch.setattr(
        batch, "load_input", lambda path, *more: allocate() if path.stem == "a" else load_input(path, *more)
    )
    config = Config.model_validate({"model": {"bundle": "none"}})
    with pytest.raises(InputError, match="1 of 2"):
        batch.clean_files(batch.Batch([tmp_path / "in"], tmp_path / "out", "mosaic", None, config))
    assert "a.png: there is not enough memory" in capsys.readouterr().err
    assert (tmp_path / "out/b.json").exists()


def test_items_are_numbered_and_an_earlier_runs_are_removed(tmp_path):
    image = np.zeros((20, 20), np.uint8)
    outputs = Outputs(tmp_path, [])
    outputs.save([Document(image, image, item=item, items=3) for item in (1, 2, 3)], "a", "none")
    assert json.loads((tmp_path / "a.item3.json").read_text())["item"] == 3
    assert len(list(tmp_path.iterdir())) == 7
    outputs.save([Document(image, None, reasons=("no_document",))], "a", "none")
    assert {path.name for path in tmp_path.iterdir()} == {"a.clean.png", "a.json"}
