"""The verdict where there are no banks' frames to compare, or no polarizers."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import zxingcpp
from hypothesis import given, settings
from hypothesis import strategies as st

from deglare.config.document import DocumentConfig
from deglare.document.damage import find_damage
from deglare.document.damage_view import CELL, FEATURES, features, view_of
from deglare.document.flat_page import flat_page
from deglare.document.geometry import frame_corners
from deglare.document.pipeline import clean_and_examine_photo, process, process_photo
from deglare.frames import Photo
from tests.document.audit import from_a_photo, from_one_frame, scene_of, without_polarizers
from tests.document.scenes import shipped_network, unchanged
from tests.document.test_damage import with_glint
from tests.support import read_image


@pytest.fixture(scope="module")
def mosaic():
    with shipped_network("mosaic") as network:
        yield network


@pytest.fixture(scope="module")
def grey():
    with shipped_network("grey") as network:
        yield network


@pytest.mark.parametrize("number", [10096, 10251, 10252, 10593])
def test_one_frame_whose_print_is_marred_is_a_retake(number, mosaic):
    """Tesseract loses a sixth to two thirds of their words."""
    assert from_one_frame(scene_of(number)[0], mosaic)[0].reasons == ("glare",)


@pytest.mark.parametrize("number", [10029, 10140])
def test_one_frame_whose_clipping_takes_no_print_is_ok(number, mosaic):
    (document,) = from_one_frame(scene_of(number)[0], mosaic)
    assert document.unrecovered and document.reasons == ()


@pytest.mark.parametrize("number", [10000, 10050, 10110])
def test_a_glint_that_takes_three_letters_of_one_frame_is_a_retake(number, mosaic):
    scene, _ = scene_of(number, plain=True)
    _, (x, y, _, height) = scene.page.lines[1]
    sequence = with_glint(scene, scene.outline((x + 2 * height, y, 1, height)).mean(axis=0), 20)
    assert process(replace(sequence, frames=sequence.frames[:1]), mosaic)[0].reasons == ("glare",)


@pytest.mark.parametrize(
    ("take", "number"),
    [(from_a_photo, 10032), (from_a_photo, 10105), (without_polarizers, 10012), (without_polarizers, 10052)],
)
def test_marred_print_is_a_retake_without_polarizers_too(take, number, grey):
    assert take(scene_of(number)[0], grey)[0].reasons == ("glare",)


def test_streaks_that_clip_a_photo_are_seen_at_any_resolution(grey):
    for number, glared in ((10032, True), (10294, True), (10100, False)):
        light = scene_of(number, plain=not glared)[0].frame(polarized=False) / 255
        frame = np.uint8(255 * light ** (1 / 2.2))
        for scale in (1, 2, 4):
            photo = Photo(cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC))
            assert ("glare" in process_photo(photo, grey)[0].reasons) == glared


@pytest.mark.parametrize("kind", ["QRCode", "DataMatrix", "Aztec"])
def test_a_codes_pattern_is_not_taken_for_glare(kind, grey):
    code = zxingcpp.create_barcode("0123456789abcdef" * 6, getattr(zxingcpp.BarcodeFormat, kind))
    modules = np.pad(np.asarray(zxingcpp.write_barcode_to_image(code, scale=5)), 120, constant_values=255)
    photo = Photo(cv2.convertScaleAbs(cv2.GaussianBlur(modules, (0, 0), 0.8), alpha=0.5, beta=45))
    assert process_photo(photo, grey)[0].reasons == ()


def test_a_poor_photocopys_own_faults_are_not_taken_for_glare(outside_data, grey):
    for scan in sorted((outside_data / "data/funsd").glob("*.png")):
        assert "glare" not in process_photo(Photo(read_image(scan)), grey)[0].reasons


@pytest.fixture(scope="module")
def speckled():
    return scene_of(10105)[0].frame(polarized=False)


@settings(max_examples=12, deadline=None)
@given(st.integers(16, 768), st.integers(16, 912), st.sampled_from([None, 100, 280, 2400]))
def test_a_photo_of_any_size_and_resolution_is_judged(speckled, height, width, dpi):
    photo = Photo(np.ascontiguousarray(speckled[:height, :width]), dpi)
    frame, findings = clean_and_examine_photo(photo, unchanged)
    page = flat_page(frame, findings.layout, frame_corners((height, width)))
    view, damage = view_of(frame, page), find_damage(frame, page, DocumentConfig())
    assert features(view).shape == (FEATURES["lone_damage"], *(side // 4 for side in view.page.shape))
    assert 0 <= damage.clipped + damage.marred <= view.page.size / CELL**2
