import cv2
import numpy as np
import pytest
import zxingcpp

from deglare.calibration import Calibration
from deglare.document.pipeline import process
from deglare_training.sim.pictures import barcode
from deglare_training.sim.scene import random_scene
from tests.document.scenes import (
    HALF,
    corner_error,
    kiosk,
    laid_on,
    photographed,
    printed,
    scene,
    shipped_network,
)

CORNERS = np.array([[330.0, 250], [900, 310], [860, 690], [290, 630]])
STEEP = np.array([[420.0, 250], [820, 260], [1000, 760], [230, 730]])
_RNG = np.random.default_rng(0)
WOOD = 90 + cv2.resize(_RNG.normal(0, 12, (200, 12)), HALF[::-1])
PATCHWORK = cv2.resize(_RNG.uniform(40, 190, (13, 16)), HALF[::-1], interpolation=cv2.INTER_NEAREST)


def card(level=150):
    return printed((380, 570), level, top=130, pitch=45, size=0.9)


def striped():
    pixels = card()
    pixels[40:90] = 10
    return pixels


def rounded():
    mask = np.zeros((380, 570), np.uint8)
    mask[25:-25, 25:-25] = 1
    return np.where(cv2.distanceTransform(1 - mask, cv2.DIST_L2, 5) <= 25, card(), 10).astype(np.uint8)


@pytest.mark.parametrize(
    ("ground", "pixels", "corners"),
    [
        (10, striped(), CORNERS),
        (10, rounded(), CORNERS),
        (10, card(28), CORNERS),
        (200, card(140), CORNERS),
        (215, card(228), CORNERS),
        (np.linspace(20, 110, HALF[1]), card(), CORNERS),
        (WOOD, card(200), STEEP),
        (PATCHWORK, card(215), CORNERS),
    ],
    ids=["magnetic stripe", "round corners", "dark", "light desk", "white desk", "uneven", "wood", "cloth"],
)
def test_the_whole_card_is_found(ground, pixels, corners):
    (document,) = kiosk(laid_on(ground, pixels, corners))
    assert corner_error(document.corners, corners) < 0.01
    assert document.reasons == ()


def test_a_header_as_dark_as_the_platen_is_kept():
    pixels = card()
    pixels[:90] = 10
    cv2.putText(pixels, "INVOICE 4471", (40, 55), cv2.FONT_HERSHEY_SIMPLEX, 1, 150, 2)
    (document,) = kiosk(laid_on(10, pixels, CORNERS))
    header = np.argwhere(laid_on(0, np.where(np.arange(380)[:, None] < 90, pixels, 0), CORNERS) > 100)
    outline = np.float32(document.corners)
    assert min(cv2.pointPolygonTest(outline, (float(x), float(y)), True) for y, x in header) > 3
    assert not document.whole_frame


@pytest.mark.parametrize("side", [300, 900])
def test_a_code_that_fills_a_photo_keeps_its_quiet_zone(side):
    code = np.pad(barcode("GATE 17 SEAT 23C", (side, side)), side // 8, constant_values=1) * 190
    turn = cv2.getRotationMatrix2D((len(code) / 2,) * 2, 8, 1)
    (document,) = photographed(cv2.warpAffine(code, turn, code.shape, borderValue=190).astype(np.uint8))
    assert [found.text for found in zxingcpp.read_barcodes(document.image)] == ["GATE 17 SEAT 23C"]
    assert document.verdict == "ok"


def test_a_dense_code_close_up_is_not_glare():
    code = np.pad(np.random.default_rng(0).random((41, 41)) < 0.5, 10, constant_values=True) * 130.0 + 45
    photo = cv2.GaussianBlur(cv2.resize(code, None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST), (0, 0), 0.8)
    assert photographed(photo.astype(np.uint8))[0].reasons == ()


def test_each_item_is_a_document_of_its_own_and_upright():
    places = [
        CORNERS * 0.8 - (190, 130),
        np.roll(CORNERS * 0.8 + (420, -100), 2, axis=0),
        CORNERS * 0.8 + (90, 380),
    ]
    frame = 10
    for corners in places:
        frame = laid_on(frame, card(), corners)
    documents = kiosk(frame)
    assert [(each.item, each.items, each.verdict) for each in documents] == [(n, 3, "ok") for n in (1, 2, 3)]
    assert max(map(corner_error, (each.corners for each in documents), places)) < 0.01


def test_a_picture_is_not_taken_for_the_page():
    sheet = laid_on(220, card(60), CORNERS)
    cv2.putText(sheet, "A picture on a larger sheet", (100, 900), cv2.FONT_HERSHEY_SIMPLEX, 2, 20, 3)
    outlines = [np.float32(document.corners) for document in photographed(sheet)]
    for point in ((100, 850), (950, 915), *map(tuple, CORNERS * 0.9 + 55)):
        assert any(cv2.pointPolygonTest(outline, point, False) > 0 for outline in outlines)


def test_without_edges_the_lines_are_still_straightened():
    page = printed((1500, 1500), 210)
    turn = cv2.getRotationMatrix2D((750, 750), 6, 1)
    (document,) = photographed(cv2.warpAffine(page, turn, page.shape)[250:-250, 250:-250].copy())
    x, y = np.subtract(document.corners[1], document.corners[0])
    assert document.whole_frame
    assert np.degrees(np.arctan2(-y, x)) == pytest.approx(6, abs=0.3)


@pytest.mark.parametrize("shift", [(-420, 0), (0, 480), (-400, -330), (0, -300)])
def test_a_page_over_the_rim_is_cut_off(shift):
    assert kiosk(laid_on(10, card(), CORNERS + shift))[0].reasons == ("cut_off",)


def test_a_tight_scan_is_not_cut_off():
    scan = np.pad(printed((1100, 850), 255), ((0, 30), (25, 0)), constant_values=5)
    (document,) = photographed(scan)
    assert (document.reasons, document.unrecovered) == ((), ())


@pytest.mark.parametrize("ground", [10, WOOD, PATCHWORK], ids=["platen", "wood", "cloth"])
def test_a_bare_desk_is_no_document(ground):
    (document,) = photographed(np.broadcast_to(ground, HALF).astype(np.uint8, order="C"))
    assert (document.reasons, document.image) == (("no_document",), None)


def test_a_calibrated_platens_markings_are_not_a_document():
    empty = np.full(HALF, 10, np.uint8)
    cv2.rectangle(empty, (150, 120), (1070, 900), 60, -1)
    cv2.putText(empty, "PLACE HERE", (300, 80), cv2.FONT_HERSHEY_SIMPLEX, 2, 120, 6)
    platen = cv2.resize(empty / (255 * 4), (153, 128), interpolation=cv2.INTER_AREA)
    calibration = Calibration(shape=HALF, platen=platen.tolist())
    assert kiosk(empty, calibration=calibration)[0].reasons == ("no_document",)
    (document,) = kiosk(laid_on(empty, card(), CORNERS), calibration=calibration)
    assert corner_error(document.corners, CORNERS) < 0.01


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
