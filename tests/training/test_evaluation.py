import json
import shutil
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from deglare.cli import build_app
from deglare.files.capture_folder import write_sequence
from deglare_training.data.pairs import Entity, Pair
from deglare_training.data.sources import open_test_data
from deglare_training.evaluation import ocr
from deglare_training.evaluation.scores import Score, score, totals
from deglare_training.sim.scene import random_scene
from deglare_training.sim.sheet import Sheet
from tests.support import require


def deglare(*arguments):
    result = CliRunner().invoke(build_app(arguments[0]), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def tesseract():
    require(shutil.which("tesseract"), "Tesseract")
    return ocr.tesseract()


def typeset(*lines):
    sheet = Sheet(70, 30, 250)
    for row, line in enumerate(lines):
        sheet.write(line, 4, 4 + 8 * row, "DejaVuSans", 11, 0.05)
    page = sheet.page("note")
    return page.pixels, [
        Entity(text, (x - 4, y - 4, x + w + 4, y + h + 4)) for text, (x, y, w, h) in page.lines
    ]


def test_a_confidently_wrong_number_is_counted(tesseract):
    right, entities = typeset("Invoice total 4821", "Customer 7350")
    wrong, _ = typeset("Invoice total 4831", "Customer 7350")
    assert ocr.reading_errors(tesseract, right, entities) == ocr.Errors(2, 5, 31, 0, 0, 0)
    assert ocr.reading_errors(tesseract, wrong, entities) == ocr.Errors(2, 5, 31, 1, 1, 1)


def test_a_box_outside_the_image_is_unread_not_fatal(tesseract):
    image, _ = typeset("Invoice")
    errors = ocr.reading_errors(tesseract, image, [Entity("far away", (5000, 5000, 5100, 5020))])
    assert (errors.word_edits, errors.character_edits) == (2, 8)


def test_easyocr_lines_become_words(monkeypatch):
    reader = SimpleNamespace(readtext=lambda crop: [([], "Total 12", 0.9)])
    monkeypatch.setitem(sys.modules, "easyocr", SimpleNamespace(Reader=lambda *_, **__: reader))
    assert ocr.easyocr()([np.zeros((8, 8), np.uint8)]) == [[("Total", 0.9), ("12", 0.9)]]


def test_psnr_comes_in_both_conventions():
    target = np.tile(np.array([50, 101], np.uint8), (32, 16))
    found = score(target + 1, Pair("stripes", target, target), None)
    assert (found.psnr, found.psnr_own_range) == pytest.approx((48.13, 34.15), abs=0.01)
    assert 0.99 < found.ssim < 1 and 0.99 < found.uiqi < 1


def test_ocr_errors_are_pooled_not_averaged():
    short, long = ocr.Errors(1, 1, 10, 1, 10, 0), ocr.Errors(3, 9, 90, 0, 0, 2)
    pooled = totals([Score(30, 30, 1, 1, short), Score(40, 40, 1, 1, long)])
    assert [pooled[key] for key in ("psnr", "wer", "cer", "edit_distance", "wrong_numbers")] == [
        35,
        0.1,
        0.1,
        2.5,
        2,
    ]


def test_the_report_puts_the_worst_first_and_keeps_names_as_text(paired_folder, tmp_path):
    for side, level in (("input", 250), ("gt", 20)):
        cv2.imwrite(str(paired_folder / side / "<b>worst.png"), np.full((96, 112), level, np.uint8))
    deglare("evaluate", "grey", "--data", paired_folder, "--all", "-o", tmp_path / "report")
    page = (tmp_path / "report/report.html").read_text()
    assert page.split("<h3>")[1].startswith("input/&lt;b&gt;worst.png")
    results = json.loads((tmp_path / "report/results.json").read_text())
    assert list(results["methods"]) == ["no enhancement", "shipped grey", "target"]
    assert len(results["images"]) == 13


def test_a_real_form_under_simulated_film_keeps_its_boxes(outside_data, tesseract):
    pair = open_test_data(str(outside_data / "data/funsd"), "mosaic", everything=True).pair(0)
    errors = ocr.reading_errors(tesseract, pair.target, pair.entities[:20])
    assert errors.character_edits < 0.5 * errors.characters


def test_train_evaluate_export_clean(tiny_recipe, tmp_path):
    captures, run = tmp_path / "captures", tmp_path / "run"
    for seed in range(3):
        write_sequence(captures / str(seed), random_scene(seed, (192, 256), film="wavy").capture())
    checkpoint, bundle = run / "best.safetensors", tmp_path / "mine.deglare"
    deglare("train", tiny_recipe("mosaic"), "--data", captures, "-o", run)
    deglare("evaluate", checkpoint, "--data", captures, "-o", run)
    deglare("export", checkpoint, "-o", bundle)
    deglare("clean", captures / "0", "--model", bundle, "-o", tmp_path / "out")
    methods = json.loads((run / "results.json").read_text())["methods"]
    assert list(methods) == ["no enhancement", "darkest pixel", "shipped mosaic", str(checkpoint), "target"]
    assert methods[str(checkpoint)]["psnr"] > methods["no enhancement"]["psnr"]
    assert cv2.imread(str(tmp_path / "out/0.clean.png"), cv2.IMREAD_UNCHANGED).shape == (192, 256)
