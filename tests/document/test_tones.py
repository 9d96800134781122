import io
from datetime import datetime, timezone

import cv2
import numpy as np
import pytest
from PIL import Image

from deglare.document.lighting import PAPER
from deglare.document.pipeline import process
from deglare.document.result import package
from deglare.frames import Photo
from deglare.imaging.blanking import blank
from deglare.imaging.photo import blown_out, luminance, with_luminance
from deglare_training.sim.pictures import portrait
from tests.document.audit import scene_of
from tests.document.scenes import kiosk, photographed, printed, shipped_network


def letter():
    return printed((800, 1000), 200, bottom=480).astype(np.float32)


def flattened(page):
    """On the platen and back, where paper is 1."""
    image = kiosk(np.pad(page, 100, constant_values=8).round().astype(np.uint8), dpi=300)[0].image
    return cv2.resize(image, page.shape[::-1]) / PAPER


def test_a_soft_portrait_keeps_its_tones():
    page, face = letter(), cv2.GaussianBlur(portrait(np.random.default_rng(5), (300, 240)) ** 0.6, (0, 0), 7)
    page[420:720, 100:340] *= face
    assert np.abs(flattened(page)[430:710, 110:330] - face[10:-10, 10:-10]).mean() < 0.04


def test_a_bold_pale_stamp_is_not_hollowed():
    page, stamp = letter(), np.zeros((800, 1000), np.uint8)
    cv2.putText(stamp, "PAID", (250, 660), cv2.FONT_HERSHEY_SIMPLEX, 7, 1, 30)
    strokes = flattened(page * (1 - 0.25 * stamp))[cv2.erode(stamp, np.ones((9, 9), np.uint8)) > 0]
    assert np.percentile(strokes, (5, 95)) == pytest.approx((0.75, 0.75), abs=0.06)


def test_a_hard_shadow_is_lifted():
    page, shadow = printed((800, 1000), 200).astype(np.float32), np.ones((800, 1000), np.float32)
    cv2.fillConvexPoly(shadow, np.int32([[560, 330], [1000, 280], [1000, 800], [480, 800]]), 0.45)
    paper = cv2.erode((page == 200).view(np.uint8), np.ones((7, 7), np.uint8)) > 0
    assert np.percentile(flattened(page * cv2.GaussianBlur(shadow, (0, 0), 2))[paper], 4) > 0.9


def test_the_png_says_that_the_kiosks_levels_are_linear():
    frame = np.pad(printed((400, 500), 200), 50, constant_values=8)
    for (document,), gamma in ((kiosk(frame), 1.0), (photographed(frame), None)):
        png, _ = package(document, capture_id="a", sequence=1, time=datetime.now(timezone.utc), model="none")
        assert Image.open(io.BytesIO(png)).info.get("gamma") == gamma


def test_blanking_leaves_paper_and_touches_nothing_else():
    page = np.full((120, 120), 140, np.uint8)
    page[::8] = page[1::8] = 20
    blind = np.zeros_like(page)
    blind[40:80, 30:90] = 1
    result = blank(page, blind)
    assert np.abs(result[blind > 0] - 140.0).max() <= 3
    assert np.array_equal(result[blind == 0], page[blind == 0])
    assert blank(page, np.ones_like(page)).std() == 0


def test_a_photo_keeps_its_colour():
    photo = Photo(np.full((300, 16, 3), (220, 130, 110), np.uint8))
    assert np.array_equal(with_luminance(photo, luminance(photo)), photo.pixels)
    assert with_luminance(photo, luminance(photo) - 50)[-1, 0].tolist() == [170, 80, 60]


def test_in_a_photo_only_glare_that_clips_every_channel_is_blind():
    y, x = np.mgrid[:200, :200]
    spot = (120 + 300 * np.exp(-(np.hypot(x - 100, y - 100) ** 2) / 800)).clip(0, 255).astype(np.uint8)
    likely = np.ones((4, 4), np.float32)
    assert (
        blown_out(Photo(spot), likely)[100, 100] == blown_out(Photo(np.dstack([spot] * 3)), likely).max() == 1
    )
    assert not blown_out(Photo(np.dstack([spot, spot, spot // 2])), likely).any()
    assert not blown_out(Photo(spot), 0 * likely).any()


def test_white_print_in_a_photo_is_not_blanked():
    sign = cv2.putText(np.full((500, 900), 12, np.uint8), "EXIT 4", (60, 330), 0, 7, 255, 36)
    for photo in (sign, cv2.GaussianBlur(sign, (0, 0), 2)):
        assert np.array_equal(photographed(photo)[0].clean, photo)


def test_a_crumples_shade_is_not_taken_for_a_picture():
    with shipped_network("mosaic") as network:
        image = process(scene_of(10030)[0].capture(), network)[0].image
    ground = cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((25, 25), np.uint8))
    assert ground[60:-60, 60:-60].min() > 0.75 * PAPER
