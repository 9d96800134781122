"""The verdict on fused captures, which the damage model judges, and the labels that it learns from."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from deglare.calibration import Lens
from deglare.config.document import DocumentConfig
from deglare.document.damage import _boxes_round, find_damage
from deglare.document.damage_view import CELL, view_of
from deglare.document.flat_page import flat_page
from deglare.document.geometry import frame_corners
from deglare.document.pipeline import clean_and_examine, process
from deglare.files.capture_folder import read_sequence
from deglare_training.page_models.damage_labels import damaged_print
from deglare_training.sim.scene import random_scene
from tests.document.audit import scene_of
from tests.document.scenes import printed, shipped_network


@pytest.fixture(scope="module")
def network():
    with shipped_network("mosaic") as network:
        yield network


def with_glint(scene, at, radius):
    """It clips every frame."""
    y, x = np.indices(scene.shape)
    light = np.float32(900 * np.exp(-((np.hypot(x - at[0], y - at[1]) / radius) ** 4)))
    sequence = scene.capture()
    frames = (replace(f, pixels=cv2.add(f.pixels, light, dtype=cv2.CV_8U)) for f in sequence.frames)
    return replace(sequence, frames=tuple(frames))


@pytest.mark.parametrize("number", [10000, 10050, 10110])
def test_a_glint_that_takes_a_letter_or_two_is_a_retake(number, network):
    scene, _ = scene_of(number, plain=True)
    _, (x, y, _, height) = scene.page.lines[1]
    at = scene.outline((x + height, y, 1, height)).mean(axis=0)
    assert process(with_glint(scene, at, 11), network)[0].reasons == ("glare",)


@pytest.mark.parametrize("number", [10130, 10742, 10849])
def test_clipped_glare_that_takes_no_print_is_ok(number, network):
    (document,) = process(scene_of(number)[0].capture(), network)
    assert document.unrecovered and document.reasons == ()


@pytest.mark.parametrize(("number", "reasons"), [(10077, ("glare",)), (10362, ("glare",)), (10001, ())])
def test_speckle_that_every_bank_shows_is_glare(number, reasons, network):
    """Tesseract loses a seventh and a fifth of the words of the first two."""
    assert process(scene_of(number)[0].capture(), network)[0].reasons == reasons


def test_a_hologram_that_mars_a_few_letters_is_ok(outside_data, network):
    (document,) = process(read_sequence(outside_data / "bench/field/captures/hologram-026"), network)
    assert document.reasons == ()


@pytest.mark.parametrize("number", [10408, 10836])
def test_fingers_as_dark_as_the_card_are_known_by_the_gap_in_its_print(number, network):
    assert "covered" in process(scene_of(number)[0].capture(), network)[0].reasons


@pytest.mark.parametrize("number", [10076, 10645, 10875])
def test_streaks_of_glare_among_light_print_are_a_retake(number, network):
    assert process(scene_of(number)[0].capture(), network)[0].reasons == ("glare",)


@pytest.mark.parametrize(("seed", "kind"), [(70025, "card"), (70074, "passport"), (70069, "form")])
def test_a_dark_cards_own_pattern_is_not_taken_for_streaks(seed, kind, network):
    scene = random_scene(seed, (768, 912), kind=kind, film="wavy", troubles=["dark_card"])
    assert process(scene.capture(), network)[0].reasons == ()


@pytest.mark.parametrize(("seed", "kind"), [(5036, "card"), (5150, "form")])
def test_a_portrait_or_a_tinted_row_is_not_taken_for_a_hand(seed, kind, network):
    degrees = np.random.default_rng(seed).uniform(0, 360)
    scene = random_scene(seed, kind=kind, rotation_deg=degrees, ceiling_lamp=seed % 4 == 0)
    assert process(scene.capture(), network)[0].reasons == ()


@pytest.fixture(scope="module")
def glinted(network):
    scene, _ = scene_of(10000, plain=True)
    return clean_and_examine(
        with_glint(scene, scene.outline(scene.page.lines[1][1]).mean(axis=0), 30), network
    )


@settings(max_examples=15, deadline=None)
@given(st.integers(1, 700), st.integers(1, 900), st.sampled_from([None, 100, 280, 600]), st.booleans())
def test_a_page_of_any_size_and_resolution_is_judged(glinted, height, width, dpi, bent):
    frame, findings = glinted
    frame = replace(
        frame, dpi=dpi, lens=Lens(centre=(456, 384), focal_px=900, k1=-0.1, k2=0) if bent else None
    )
    page = flat_page(frame, findings.layout, frame_corners((height, width)))
    view = view_of(frame, page)
    assert view.page.shape == tuple(4 * side for side in view.evidence.shape[1:])
    assert not any(side % (2 * CELL) for side in view.page.shape)
    assert 0 <= find_damage(frame, page, DocumentConfig()).clipped <= view.page.size / CELL**2


@given(arrays(int, st.tuples(st.integers(1, 12), st.just(2)), elements=st.integers(0, 119)))
def test_every_suspect_cell_is_looked_at_once_with_its_surroundings(places):
    cells, looks = np.zeros((120, 120), bool), np.zeros((120, 120), int)
    cells[tuple(places.T)] = True
    for box in _boxes_round(cells):
        looks[box] += 1
    assert looks.max() == 1
    assert looks[cv2.dilate(cells.view(np.uint8), np.ones((21, 21), np.uint8)) > 0].all()


TRUTH = cv2.GaussianBlur(printed((600, 800), 245), (0, 0), 0.7)
NO_HAND = np.zeros_like(TRUTH)


@pytest.mark.parametrize(
    "harmless",
    [
        lambda page: page * 0.7 + 40,
        lambda page: np.roll(page, 1, axis=0),
        lambda page: page * np.linspace(0.6, 1, 800),
    ],
    ids=["veil", "shift", "shade"],
)
def test_what_does_not_hinder_reading_is_not_labelled(harmless):
    lost, ink = damaged_print(np.uint8(harmless(TRUTH)), TRUTH, NO_HAND)
    assert lost.sum() < 0.001 * ink.sum()


def test_wiped_and_covered_print_is_labelled_where_it_was():
    page, hand = TRUTH.copy(), NO_HAND.copy()
    page[160:240, 160:320], hand[400:480, 400:560] = 245, 1
    lost, ink = damaged_print(page, TRUTH, hand)
    for box in (np.s_[20:30, 20:40], np.s_[50:60, 50:70]):
        assert lost[box].sum() > 0.5 * ink[box].sum() > 0
    lost[18:32, 18:42] = lost[50:60, 50:70] = 0
    assert lost.max() < 0.05
