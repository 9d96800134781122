import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deglare.errors import InputError
from deglare.files.capture_folder import write_sequence
from deglare_training.data.batches import Batches
from deglare_training.data.layouts import recognise
from deglare_training.data.listing import list_items
from deglare_training.data.pairs import Pair
from deglare_training.data.simulated import SimulatedPairs
from deglare_training.data.sources import open_data, open_test_data, readable_pairs
from deglare_training.recipe import Batching
from deglare_training.sim.scene import random_scene

GLARE, TARGET, OTHER = 200, 100, 7
SHDOCS = "raw_captures/training_data/images"
LAYOUTS = {
    "SHDocs": (
        f"{SHDOCS}/822_00{{n}}_a/s0_norm.png",
        f"{SHDOCS}/822_00{{n}}_a/deglared.png",
        f"{SHDOCS}/822_00{{n}}_a/i0.png",
    ),
    "SHDocs restructured": ("s0_norm/82{n}_b.png", "deglared/82{n}_b.png", "i45/82{n}_b.png"),
    "SHIQ": (
        "SHIQ_data_10825/train/0000{n}_A.png",
        "SHIQ_data_10825/train/0000{n}_D.png",
        "SHIQ_data_10825/train/0000{n}_S.png",
    ),
    "PSD": ("filtered/spec/{n}.png", "filtered/nospec/{n}.png", None),
    "PSD groups": (
        "aligned/group-000{n}-idx-02.png",
        "aligned/group-000{n}-idx-01.png",
        "aligned/group-000{n}-idx-07.png",
    ),
    "PSD second form": ("PSD_Train/PSD_Train_specular/{n}.png", "PSD_Train/PSD_Train_diffuse/{n}.png", None),
    "SSHR": ("train/00000{n}/0001_i.jpg", "train/00000{n}/0001_d.jpg", "train/00000{n}/0001_d_tc.jpg"),
    "NSH": ("Train/Train_Specular/{n}.JPG", "Train/Train_Diffuse/{n}.JPG", None),
    "NSH authors": ("train/input/{n}.png", "train/gt/{n}.png", None),
    "DocHighlight": ("train/page{n}_in.jpg", "train/page{n}_gt.png", None),
    "paired": ("Glare/reçu {n}.TIF", "Target/reçu {n}.bmp", None),
}


def put(path, level, shape=(32, 32)):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), np.full(shape, level, np.uint8))[1])


def put_pair(root, glare, target):
    put(root / glare, GLARE)
    put(root / target, TARGET)


def every_pair(source):
    return list(readable_pairs(source, range(len(source))))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_pairs_the_right_files(layout, tmp_path, caplog):
    for n in range(4):
        for pattern, level in zip(LAYOUTS[layout], (GLARE, TARGET, OTHER), strict=True):
            if pattern:
                put(tmp_path / pattern.format(n=n), level)
    data = open_data(str(tmp_path), "rgb", 0)
    pairs = every_pair(data.training) + every_pair(data.validation)
    assert [(p.glare.shape, p.glare.mean(), p.target.mean()) for p in pairs] == [
        ((32, 32, 3), GLARE, TARGET)
    ] * 4
    assert caplog.text == ""


def test_a_document_is_in_one_split_and_stays_there_as_the_set_grows(tmp_path):
    def splits(documents):
        for n in documents:
            for take in ("", "_a", "_o"):
                put_pair(tmp_path, f"{n}_0069{take}/s0_norm.png", f"{n}_0069{take}/deglared.png")
        return {(item.document, item.split) for item in list_items(tmp_path)}

    before = splits(range(40))
    assert len(before) == 40
    assert 1 <= sum(split == "validation" for _, split in before) <= 10
    assert before < splits(range(40, 60))


def test_published_splits_are_kept(tmp_path):
    put_pair(tmp_path, "Train/Train_Specular/1.png", "Train/Train_Diffuse/1.png")
    put_pair(tmp_path, "eval/specular/2.png", "eval/diffuse/2.png")
    put_pair(tmp_path, "Test_DataSet/Specular/3.png", "Test_DataSet/Diffuse/3.png")
    data = open_data(str(tmp_path), "grey", 0)
    sources = (data.training, data.validation, open_test_data(str(tmp_path), "grey", everything=False))
    assert [[pair.name[-5] for pair in every_pair(source)] for source in sources] == [["1"], ["2"], ["3"]]


def test_corrupt_unpaired_and_stray_files_are_named_and_skipped(tmp_path, caplog):
    for name in ("good", "corrupt", "sizes"):
        put_pair(tmp_path, f"input/{name}.png", f"gt/{name}.png")
    (tmp_path / "input/corrupt.png").write_bytes(b"\x89PNG\r\n")
    put(tmp_path / "gt/sizes.png", TARGET, (48, 48))
    put(tmp_path / "input/lonely.png", GLARE)
    for stray in ("input/._good.png", ".DS_Store", "notes.txt"):
        (tmp_path / stray).write_text("x")
    assert [pair.name for pair in every_pair(open_test_data(str(tmp_path), "grey", True))] == [
        "input/good.png"
    ]
    for name in ("corrupt.png", "sizes.png", "lonely.png", "._good.png", ".DS_Store", "notes.txt"):
        assert name in caplog.text


def test_an_empty_set_shows_the_expected_layouts(tmp_path):
    with pytest.raises(InputError, match=r"(?s)no pairs.*input/NAME.png with gt/NAME.png.*SHDocs"):
        open_data(str(tmp_path), "grey", 0)


def test_shdocs_is_refused_for_the_mosaic_model(tmp_path):
    put_pair(tmp_path, "1/s0_norm.png", "1/deglared.png")
    with pytest.raises(InputError, match="use the grey model"):
        open_data(str(tmp_path), "mosaic", 0)


def test_shdocs_is_scored_on_its_annotated_captures(tmp_path):
    for kind in ("raw", "processed"):
        folder = f"{kind}_captures/testing_data/images/82_0069_a"
        put_pair(tmp_path, f"{folder}/s0_norm.png", f"{folder}/deglared.png")
    notes = tmp_path / "processed_captures/testing_data/annotations"
    notes.mkdir()
    form = [{"box": [1, 2, 20, 9], "text": "Date:", "words": []}, {"box": [0, 0, 1, 1], "text": ""}]
    (notes / "82_0069.json").write_text(json.dumps({"form": form}), encoding="utf-8-sig")
    [pair] = every_pair(open_test_data(str(tmp_path), "grey", everything=False))
    assert [(entity.text, entity.box) for entity in pair.entities] == [("Date:", (1, 2, 20, 9))]


def test_a_captures_target_is_its_frame_without_the_glare(tmp_path):
    scene = random_scene(4, (512, 640), kind="form", film="wavy")
    write_sequence(tmp_path / "one", scene.capture())
    source = open_test_data(str(tmp_path), "mosaic", everything=True)
    assert len(source) == 5
    together, last_bank = source.pair(0), source.pair(4)
    assert np.array_equal(together.glare, scene.frame((0, 1, 2, 3)))
    assert cv2.PSNR(together.target, scene.truth()) > max(33, cv2.PSNR(together.glare, scene.truth()) + 6)
    assert np.abs(last_bank.target - 2 * scene.diffuse((3,))).mean() < 3


@given(st.text("ab_/-01iADgt", max_size=24))
def test_any_path_is_recognised_or_not_without_an_error(stem):
    part = recognise(stem)
    assert part is None or (part.document in stem and part.key.count("*") == 1)


class Pattern:
    """A mosaic whose pixels name their place in the cell."""

    endless = False

    def __init__(self, shape):
        self.image = np.tile(np.array([[0, 1], [2, 3]], np.uint8), shape)

    def __len__(self):
        return 3

    def pair(self, index):
        return Pair("pattern", self.image, self.image + 10)


@given(st.integers(20, 90), st.integers(20, 90), st.integers(0, 50))
def test_batches_keep_crossed_polarizers_on_the_diagonals(height, width, step):
    plan = Batching(size=3, crop=64, whole_every=4, reuse=2)
    glare, target = Batches([Pattern((height, width))], plan, 0, 0, 1, 16)[step].numpy()
    assert glare.shape[2] % 16 == glare.shape[3] % 16 == 0
    assert (glare[..., ::2, ::2] + glare[..., 1::2, 1::2] == 3).all()
    assert np.array_equal(target, glare + 10)


@pytest.mark.timeout(60)
def test_loader_processes_start_although_opencv_has_threads():
    cv2.setNumThreads(2)
    cv2.GaussianBlur(np.zeros((2000, 2000), np.float32), (0, 0), 3)
    plan = Batching(size=2, crop=64, workers=2)
    batch = Batches([SimulatedPairs("mosaic", shape=(128, 128))], plan, 0, 0, 1, 16)[0]
    assert batch.shape == (2, 2, 1, 64, 64) and not np.array_equal(batch[0, 0], batch[0, 1])


class Numbered:
    """Each pair is filled with its own number."""

    endless = False

    def __init__(self, first):
        self.first = first

    def __len__(self):
        return 12

    def pair(self, index):
        image = np.full((64, 64), self.first + index, np.uint8)
        return Pair("numbered", image, image)


def test_two_ranks_go_through_two_data_sets_once_in_an_epoch():
    plan, sources = Batching(size=3, crop=64, whole_every=0), [Numbered(0), Numbered(12)]
    ranks = [Batches(sources, plan, 0, rank, 2, 16) for rank in (0, 1)]
    seen = [int(n) for batches in ranks for step in range(4) for n in batches[step][0, :, 0, 0, 0]]
    assert sorted(seen) == list(range(24))


@given(st.lists(st.integers(0, 60), min_size=2, max_size=5))
def test_a_batch_depends_on_its_step_alone(steps):
    def batches():
        return Batches([Numbered(0)], Batching(size=3, crop=64, reuse=4, pool=5), 0, 0, 1, 16)

    visited = batches()
    assert all(np.array_equal(visited[step], batches()[step]) for step in steps)
