import json
import shutil

import cv2
import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from torchmetrics.functional import image as metrics
from typer.testing import CliRunner

from deglare.cli import build_app
from deglare.errors import InputError
from deglare.files.capture_folder import write_sequence
from deglare_training.data.pairs import Entity, Pair
from deglare_training.data.sources import open_test_data
from deglare_training.evaluation import ocr
from deglare_training.evaluation.answer import answer, change
from deglare_training.evaluation.scores import Score, score, totals
from deglare_training.evaluation.similarity import ssim_and_uiqi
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
    assert ocr.reading_errors(right, entities) == ocr.Errors(2, 5, 31, 0, 0, 0)
    assert ocr.reading_errors(wrong, entities) == ocr.Errors(2, 5, 31, 1, 1, 1)


def test_a_box_outside_the_image_is_unread_not_fatal(tesseract):
    image, _ = typeset("Invoice")
    errors = ocr.reading_errors(image, [Entity("far away", (5000, 5000, 5100, 5020))])
    assert (errors.word_edits, errors.character_edits) == (2, 8)


def test_a_page_is_read_against_its_transcript(tesseract):
    page, _ = typeset("Invoice total 4831", "Customer 7350")
    assert ocr.page_recall([page], ["customer:", "7350", "Invoice", "total", "4821"]) == (0.8, 1)
    assert ocr.page_recall([], ["Invoice"]) == (0, 0)


@pytest.mark.parametrize("shape", [(150, 90), (70, 64, 3)])
def test_ssim_is_torchmetrics_and_a_flat_page_has_a_uiqi_of_one_against_itself(shape):
    rng = np.random.default_rng(0)
    target = cv2.blur(rng.integers(256, size=shape, dtype=np.uint8), (3, 3))
    result = cv2.add(target, rng.integers(30, size=shape, dtype=np.uint8))
    tensors = [
        torch.from_numpy(np.atleast_3d(each)).permute(2, 0, 1)[None] / 255 for each in (result, target)
    ]
    theirs = metrics.structural_similarity_index_measure(*tensors, data_range=1.0)
    assert ssim_and_uiqi(result, target) == pytest.approx(
        (float(theirs), float(metrics.universal_image_quality_index(*tensors))), abs=0.002
    )
    target[:40], target[40:60] = 255, 0
    assert ssim_and_uiqi(target, target) == pytest.approx((1, 1), abs=1e-4)


def test_the_interval_is_students_and_is_taken_over_documents():
    gains = [(f"document {n}", gain) for n, gain in enumerate([1, 2, 3, 4, 5])]
    found = change("dB", gains * 20, margin=0.1)
    assert (found.documents, found.low, found.high) == pytest.approx((5, 1.037, 4.963), abs=0.01)
    assert change("dB", gains[:4] * 20, margin=0.1) is None
    loss = change("check", [(name, -gain) for name, gain in gains], margin=0.1, can_win=False)
    unsure = change("dB", [(name, gain - 2) for name, gain in gains], margin=0.1)
    assert [answer(each) for each in ([found], [found, loss], [unsure])] == [
        "better",
        "worse",
        "no clear difference",
    ]


@pytest.mark.parametrize(("veil", "expected"), [(0, "better"), (60, "worse")])
def test_another_methods_results_are_scored_and_judged(paired_folder, tmp_path, veil, expected):
    (tmp_path / "theirs").mkdir()
    for path in (paired_folder / "gt").iterdir():
        cv2.imwrite(str(tmp_path / "theirs" / f"{path.stem}.bmp"), cv2.imread(str(path), 0) + veil)
    arguments = "evaluate", "--predictions", tmp_path / "theirs", "--data", paired_folder, "-o", tmp_path
    assert deglare(*arguments, "--all").endswith(f"Against shipped grey: {expected}.\n")
    assert "too few documents" in deglare(*arguments)
    (tmp_path / "theirs/3.bmp").unlink()
    with pytest.raises(InputError, match=r"no image for input/3\.png"):
        deglare(*arguments, "--all")


@pytest.mark.parametrize("shape", [[1, 1, "h", "w"], ["n", 3, "h", "w"], [1, 3, 96, 112]])
def test_a_plain_onnx_file_is_scored(paired_folder, tmp_path, shape):
    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "xy"]
    veil = numpy_helper.from_array(np.float32(25 / 255), "veil")
    graph = helper.make_graph(
        [helper.make_node("Sub", ["x", "veil"], ["y"])], "g", ends[:1], ends[1:], [veil]
    )
    model = tmp_path / "theirs.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), model)
    deglare("evaluate", model, "--data", paired_folder, "-o", tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["methods"][str(model)]["psnr"] == 100


def test_psnr_comes_in_both_conventions():
    target = np.tile(np.array([50, 101], np.uint8), (32, 16))
    found = score(target + 1, Pair("stripes", target, target), reads=False)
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
    errors = ocr.reading_errors(pair.target, pair.entities[:20])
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
    results = json.loads((run / "results.json").read_text())
    methods = {name: figures for name, figures in results["methods"].items() if not name.endswith("int8")}
    assert list(methods) == ["no enhancement", "darkest pixel", "shipped mosaic", str(checkpoint), "target"]
    assert list(results["finished"]) == ["shipped mosaic", str(checkpoint)]
    # Six steps leave it near the darkest pixel, which helps only a frame that has glare.
    (all_lit,) = (figures for name, figures in results["images"].items() if name.endswith("#0"))
    assert all_lit[str(checkpoint)]["psnr"] > all_lit["no enhancement"]["psnr"] + 2
    assert cv2.imread(str(tmp_path / "out/0.clean.png"), cv2.IMREAD_UNCHANGED).shape == (192, 256)
