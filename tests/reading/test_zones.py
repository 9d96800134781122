from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from deglare.config.document import DocumentConfig
from deglare.document.mrz.zone import read_zone
from deglare.document.pipeline import process
from deglare.document.small_models import load_model
from deglare_training.sim.hands import Hand, with_hand
from deglare_training.sim.pages import PAGE_KINDS
from tests.document.scenes import shipped_network, tesseract
from tests.reading.identity_papers import KINDS, flat, laminated


def read(image, blind=None):
    return read_zone(image, blind, load_model("mrz"))


@pytest.fixture(scope="module")
def network():
    with shipped_network("mosaic") as network:
        yield network


@pytest.mark.parametrize("dpi", [100, 300])
@pytest.mark.parametrize("kind", KINDS)
def test_each_layout_is_read(kind, dpi):
    image, page = flat(1, kind, dpi)
    zone = read(image).zone
    assert (zone.type, zone.lines, zone.valid) == (kind, list(page.mrz), True)


def test_a_bowed_and_tilted_copy_on_a_large_sheet_is_read():
    image, page = flat(2, "TD3", 200)
    sheet = np.pad(image, ((300, 1200), (200, 450)), constant_values=255)
    y, x = np.indices(sheet.shape, np.float32)
    warped = cv2.remap(
        sheet, x + 2e-5 * x * x, y + 0.02 * x + 4e-5 * (x - 700) ** 2, cv2.INTER_LINEAR, borderValue=255
    )
    assert read(warped).zone.lines == list(page.mrz)


@pytest.mark.parametrize("kind", ["letter", "form", "label", "dark", "photo"])
def test_other_pages_have_no_zone(kind):
    assert [read(PAGE_KINDS[kind](np.random.default_rng(seed), 150).pixels) for seed in range(4)] == [
        None
    ] * 4


@given(
    st.integers(0, 999),
    st.sampled_from(KINDS),
    st.floats(0, 1),
    st.floats(0.7, 1),
    st.integers(6, 60),
    st.sampled_from([90, 255]),
)
def test_a_covered_zone_is_never_valid_and_wrong(seed, kind, x, y, radius, level):
    image, page = flat(seed % 5, kind, 188)
    cv2.circle(image, (int(x * image.shape[1]), int(y * len(image))), radius, level, cv2.FILLED)
    found = read(image, (cv2.erode(image, np.ones((5, 5), np.uint8)) == 255).view(np.uint8))
    assert found.zone.lines == list(page.mrz) or not found.zone.valid


@given(arrays(np.uint8, st.tuples(st.integers(1, 80), st.integers(1, 300))))
def test_noise_of_any_size_has_no_zone(image):
    assert read(image) is None


def with_finger(scene, along=0.5):
    top_left, top_right, bottom_right, _ = scene.outline(scene.page.lines[-1][1])
    outward = bottom_right - top_right
    tip = top_left + along * (top_right - top_left)
    return with_hand(scene, Hand(tip=tuple(tip), arm_deg=np.degrees(np.arctan2(*outward[::-1])), fingers=1))


def with_glint(scene, sequence, along=0.5):
    top_left, _, bottom_right, _ = scene.outline(scene.page.lines[-1][1])
    middle, radius = np.int32(top_left + along * (bottom_right - top_left)).tolist(), round(scene.dpi / 12)
    frames = [
        replace(f, pixels=cv2.circle(f.pixels.copy(), middle, radius, 255, cv2.FILLED))
        for f in sequence.frames
    ]
    return replace(sequence, frames=tuple(frames))


def test_a_capture_carries_its_zone_whichever_way_it_lies_unless_that_is_turned_off(network):
    for scene in (laminated(seed, 188) for seed in range(3)):
        for upright in (True, False):
            (document,) = process(scene.capture(), network, DocumentConfig(upright=upright))
            assert (document.verdict, document.mrz.valid, document.mrz.lines) == (
                "ok",
                True,
                list(scene.page.mrz),
            )
    assert process(scene.capture(), network, DocumentConfig(mrz=False))[0].mrz is None


def test_a_zone_that_is_partly_hidden_asks_for_a_retake(network):
    scene = laminated(2, 188)
    for sequence, reason in (
        (with_finger(scene).capture(), "covered"),
        (with_glint(scene, scene.capture()), "glare"),
    ):
        (document,) = process(sequence, network)
        assert document.reasons == (reason,)
        assert "?" in "".join(document.mrz.lines)
        assert not document.mrz.valid


@pytest.mark.acceptance
def test_500_laminated_papers(network):
    """Every fifth is also read with a finger or a glint on its zone."""
    counts = Counter()
    for seed in range(500):
        dpi = (188, 400)[seed // 5 % 2]
        scene = laminated(1000 + seed, dpi)
        sequence, lines = scene.capture(), list(scene.page.mrz)
        document = process(sequence, network)[0]
        zones = [document.mrz]
        counts[dpi, "exact"] += bool(document.mrz and document.mrz.lines == lines)
        counts[dpi, "valid"] += bool(document.mrz and document.mrz.valid)
        foot = document.image[round(0.65 * len(document.image)) :]
        text = tesseract(foot, "--psm", "6").replace(" ", "")
        counts[dpi, "Tesseract"] += all(line in text for line in lines)
        if seed // 10 % 5 == 0:
            along = seed % 97 / 97
            spoiled = with_finger(scene, along).capture() if seed % 2 else with_glint(scene, sequence, along)
            document = process(spoiled, network)[0]
            zones.append(document.mrz)
            counts["hidden", "retake"] += document.verdict == "retake"
        counts["all", "valid and wrong"] += sum(
            bool(zone and zone.valid and zone.lines != lines) for zone in zones
        )
    print(dict(counts))
    assert counts[188, "exact"] + counts[400, "exact"] >= 490
    assert counts["all", "valid and wrong"] == 0


def test_a_zone_is_found_below_long_lines_of_one_pitch():
    image, page = flat(3, "TD1", 200)
    sheet = np.pad(image, ((500, 50), (50, 900)), constant_values=255)
    for row in range(6):
        for column in range(95):
            place = (30 + 16 * column, 60 + 60 * row)
            cv2.putText(sheet, "80B"[(row + column) % 3], place, cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0,), 2)
    assert read(sheet).zone.lines == list(page.mrz)
