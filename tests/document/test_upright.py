from collections import Counter

import cv2
import numpy as np
import pytest

from deglare.config.document import DocumentConfig
from deglare.document.pipeline import process_photo
from deglare.document.upright import quarter_turns
from deglare.frames import Photo
from deglare_training.sim.pages import PAGE_KINDS
from deglare_training.tabletop.patches import set_text
from deglare_training.tabletop.scripts import EM, SCRIPTS, TEST_FONTS, specimen
from tests.document.scenes import kiosk, unchanged
from tests.support import read_image


def page_in(script, seed):
    """From a card of four lines to a page of twenty, on the platen, in a font that no training has seen."""
    rng = np.random.default_rng([515151, SCRIPTS.index(script), seed])
    lines = specimen(rng, script, TEST_FONTS, int(rng.integers(4, 21)), EM * int(rng.integers(16, 36)))
    page = np.pad(set_text(rng, lines), 50, constant_values=255)
    scale = min(rng.uniform(16, 30) / EM, 860 / max(page.shape))
    move = cv2.getRotationMatrix2D((page.shape[1] / 2, len(page) / 2), rng.normal(0, 3), scale)
    move[:, 2] += 512 - np.array(page.shape[::-1]) / 2
    frame = cv2.warpAffine(page * rng.uniform(0.4, 0.7) + 8, move, (1024, 1024), borderValue=8)
    frame = cv2.GaussianBlur(frame, (0, 0), rng.uniform(0.5, 0.9)) + rng.normal(0, 1.5, frame.shape)
    return frame.clip(0, 255).astype(np.uint8)


def turns_found(document):
    """How many quarter turns anticlockwise the page was taken to lie."""
    x, y = np.subtract(document.corners[1], document.corners[0])
    return round(np.arctan2(-y, x) / (np.pi / 2)) % 4


@pytest.mark.parametrize("each", [2, pytest.param(50, marks=pytest.mark.acceptance)])
def test_pages_in_ten_scripts_come_out_upright(each):
    wrong = Counter()
    for index, script in enumerate(SCRIPTS):
        for seed in range(each):
            turns = (index + seed) % 4
            wrong[script] += turns_found(kiosk(np.rot90(page_in(script, seed), turns))[0]) != turns
    print(f"\n{10 * each - wrong.total()} of {10 * each} pages upright; wrong: {dict(+wrong)}")
    assert wrong.total() <= 0.02 * 10 * each


def test_rules_and_handwriting_do_not_turn_a_form_over():
    wrong = []
    for seed in range(0, 300, 5):
        page = cv2.GaussianBlur(
            PAGE_KINDS["form"](np.random.default_rng([99, seed]), 160).pixels, (0, 0), 0.6
        )
        edges = cv2.morphologyEx(page, cv2.MORPH_GRADIENT, np.ones((3, 3)))
        printed = cv2.resize(edges, None, fx=1 / 12, fy=1 / 12, interpolation=cv2.INTER_AREA) > 20
        turned = (np.ascontiguousarray(np.rot90(each, seed)) for each in (page, np.float32(printed)))
        wrong += [seed] * (quarter_turns(*turned) != seed % 4)
    assert wrong == []


def test_pages_can_be_left_as_they_lie():
    frame = page_in("latin", 0)[::-1, ::-1]
    assert turns_found(kiosk(frame)[0]) == 2
    assert turns_found(kiosk(frame, DocumentConfig(upright=False))[0]) == 0


def test_real_scans_are_turned_upright(outside_data):
    scans = sorted((outside_data / "data/funsd").glob("*.png"))
    photos = (Photo(np.rot90(read_image(path), index).copy()) for index, path in enumerate(scans))
    assert [turns_found(process_photo(photo, unchanged)[0]) for photo in photos] == [i % 4 for i in range(20)]
