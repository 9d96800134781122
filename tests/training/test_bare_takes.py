import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from deglare.errors import InputError
from deglare.files.capture_folder import write_sequence
from deglare_training import cli
from deglare_training.data.sources import open_test_data
from deglare_training.sim.scene import random_scene
from tests.training.test_retraining import on_the_rig

SHAPE = (768, 912)


def record(folder, scene):
    write_sequence(folder, replace(scene.capture(), document_id="label"))


@pytest.fixture(scope="module")
def scene():
    return random_scene(5, SHAPE, kind="label", film="frosted", rotation_deg=0)


@pytest.fixture
def captures(tmp_path, scene):
    record(tmp_path / "captures/label_a", scene)
    return tmp_path / "captures"


@pytest.mark.parametrize("degrees", [4, 177])
def test_the_bare_take_becomes_the_truth_however_it_lay(captures, scene, degrees):
    record(captures / "label_bare", random_scene(5, SHAPE, kind="label", film="none", rotation_deg=degrees))
    source = open_test_data(str(captures), "mosaic", everything=True)
    assert len(source) == 5, "the bare take gives no pairs of its own"
    assert cv2.PSNR(source.pair(0).target, scene.truth()) > 38
    assert np.abs(source.pair(4).target - 2 * scene.diffuse((3,))).mean() < 2


def test_the_truth_is_in_line_and_as_sharp_as_the_frame(tmp_path):
    """Or fine-tuning would teach the model to blur."""
    scene = on_the_rig(8)
    record(tmp_path / "label_a", scene)
    record(tmp_path / "label_bare", on_the_rig(8, bare=True))
    target = open_test_data(str(tmp_path), "mosaic", everything=True).pair(0).target
    found, true = (
        cv2.GaussianBlur(np.float32(each), (0, 0), 1) - cv2.GaussianBlur(np.float32(each), (0, 0), 2)
        for each in (target, scene.truth())
    )
    assert np.vdot(found, true) / np.vdot(true, true) == pytest.approx(1, abs=0.03)


def test_a_bare_take_of_another_document_is_refused(captures):
    record(captures / "label_bare", random_scene(6, SHAPE, kind="label", film="none"))
    with pytest.raises(InputError, match="cannot be aligned"):
        open_test_data(str(captures), "mosaic", everything=True).pair(0)


def test_finished_captures_are_scored_against_the_bare_take_and_the_transcript(captures, scene, tmp_path):
    record(captures / "label_bare", random_scene(5, SHAPE, kind="label", film="none", rotation_deg=2))
    (captures / "label_bare/transcript.txt").write_text("\r\n".join(scene.page.words), encoding="utf-8-sig")
    cli.evaluate(tmp_path, ["mosaic"], str(captures), count=1)
    results = json.loads((tmp_path / "results.json").read_text())
    finished = results["finished"]["shipped mosaic"]
    assert finished["psnr"] > results["methods"]["shipped mosaic"]["psnr"]
    assert finished["recall"] > 0.7 and finished["ok"] == 1
