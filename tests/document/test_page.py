import cv2
import numpy as np
import pytest

from deglare.document.page import find_page, shows_print
from deglare.document.pipeline import process
from deglare.document.upright import quarter_turns
from deglare_training.sim import text
from deglare_training.sim.scene import random_scene
from deglare_training.sim.sheet import Sheet
from tests.document.scenes import HALF, corner_error, scene, shipped_network
from tests.support import read_image

CORNERS = np.array([[330.0, 250], [900, 310], [860, 690], [290, 630]])


def card(level=150):
    pixels = np.full((380, 570), level, np.uint8)
    for row in range(5):
        cv2.putText(
            pixels, "SPECIMEN 0123456789", (40, 130 + 45 * row), cv2.FONT_HERSHEY_SIMPLEX, 1, 255 - level, 2
        )
    return pixels


def laid_on(platen, pixels, corners=CORNERS):
    outline = np.float32([[0, 0], [570, 0], [570, 380], [0, 380]]) - 0.5
    move = cv2.getPerspectiveTransform(outline, np.float32(corners))
    frame = np.broadcast_to(platen, HALF).astype(np.uint8, order="C")
    return cv2.warpPerspective(pixels, move, HALF[::-1], frame, borderMode=cv2.BORDER_TRANSPARENT)


def banded():
    pixels = card()
    pixels[:70] = 30
    return pixels


def striped():
    pixels = card()
    pixels[40:100] = 10
    return pixels


def rounded():
    mask = np.zeros((380, 570), np.uint8)
    mask[25:-25, 25:-25] = 1
    return np.where(cv2.distanceTransform(1 - mask, cv2.DIST_L2, 5) <= 25, card(), 10).astype(np.uint8)


def error_any_way_up(page, corners):
    return min(corner_error(np.roll(page.corners, turns, axis=0), corners) for turns in range(4))


WOOD = 60 + cv2.resize(np.random.default_rng(0).normal(0, 8, (200, 12)), HALF[::-1])
STEEP = np.array([[420.0, 250], [820, 260], [1000, 760], [230, 730]])


@pytest.mark.parametrize(
    ("platen", "pixels", "corners"),
    [
        (10, banded(), CORNERS),
        (10, striped(), CORNERS),
        (10, rounded(), CORNERS),
        (10, card(28), CORNERS),
        (200, card(90), CORNERS),
        (np.linspace(20, 110, HALF[1]), card(), CORNERS),
        (WOOD, card(200), STEEP),
    ],
    ids=["dark band", "magnetic stripe", "round corners", "dark card", "white platen", "uneven", "on a desk"],
)
def test_the_whole_card_is_found(platen, pixels, corners):
    page = find_page(laid_on(platen, pixels, corners))
    assert error_any_way_up(page, corners) < 0.01
    assert not page.cut_off


@pytest.mark.parametrize("shift", [(-420, 0), (0, 480), (-400, -330), (0, -300)])
def test_a_page_over_the_rim_is_cut_off(shift):
    assert find_page(laid_on(10, card(), CORNERS + shift)).cut_off


def test_nothing_is_cropped_away():
    two = laid_on(laid_on(10, card(), CORNERS - 230), card(), CORNERS + 280)
    sheet = laid_on(220, card(60))
    cv2.putText(sheet, "A picture on a larger sheet", (100, 900), cv2.FONT_HERSHEY_SIMPLEX, 2, 20, 3)
    assert find_page(two) is None
    assert find_page(sheet) is None


def test_a_calibrated_platens_markings_are_not_a_document():
    empty = np.full(HALF, 10, np.uint8)
    cv2.rectangle(empty, (150, 120), (1070, 900), 60, -1)
    cv2.putText(empty, "PLACE HERE", (300, 80), cv2.FONT_HERSHEY_SIMPLEX, 2, 120, 6)
    platen = cv2.resize(empty.astype(np.float32), (153, 128), interpolation=cv2.INTER_AREA)
    assert find_page(empty, platen) is None
    assert not shows_print(empty, platen)
    assert error_any_way_up(find_page(laid_on(empty, card()), platen), CORNERS) < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_a_card_in_capitals_is_turned_upright(seed):
    rng, sheet = np.random.default_rng(100 + seed), Sheet(85.6, 54, 188)
    face = text.random_face(rng, plain=True)
    for row in range(5):
        sheet.write(text.phrase(rng, 3, 0.2).upper(), 6, 6 + 9 * row, face, 9, 0.1)
    assert quarter_turns(np.rot90(sheet.page("card").pixels, seed).copy()) == seed


def test_a_blank_page_stays_as_it_lies():
    assert quarter_turns(np.full((900, 700), 245, np.uint8)) == 0


def test_real_scans_are_turned_upright(outside_data):
    scans = sorted((outside_data / "data/funsd").glob("*.png"))
    found = [quarter_turns(np.rot90(read_image(path), i).copy(), True) for i, path in enumerate(scans)]
    assert found == [i % 4 for i in range(len(scans))]


def placed_right(document, truth):
    return document.corners is not None and corner_error(document.corners, truth.corners) <= 0.01


@pytest.mark.parametrize(("kind", "degrees"), [("form", 97), ("card", 200), ("label", 315), ("passport", 20)])
def test_corners_and_way_up(kind, degrees):
    truth = scene(1, HALF, kind=kind, rotation_deg=degrees)
    with shipped_network("mosaic") as network:
        assert placed_right(process(truth.capture(), network)[0], truth)


@pytest.mark.acceptance
@pytest.mark.timeout(3600)
def test_corners_and_way_up_of_200_documents():
    kinds, missed = ("form", "card", "label", "letter", "passport"), []
    with shipped_network("mosaic") as network:
        for seed in range(5000, 5200):
            degrees = np.random.default_rng(seed).uniform(0, 360)
            truth = random_scene(seed, kind=kinds[seed % 5], rotation_deg=degrees, ceiling_lamp=seed % 4 == 0)
            document = process(truth.capture(), network)[0]
            if not placed_right(document, truth) or set(document.reasons) - {"glare"} or document.screen:
                missed.append((seed, document.reasons))
    print(f"\n{200 - len(missed)} of 200 upright, with corners within 1% of the diagonal; missed: {missed}")
    assert len(missed) <= 4
