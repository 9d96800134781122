from dataclasses import replace

import cv2
import numpy as np
import pytest
import zxingcpp
from hypothesis import given
from hypothesis import strategies as st

from deglare.imaging.mosaic import cell_min
from deglare_training.data.simulated import SimulatedPairs
from deglare_training.sim import sensor, text
from deglare_training.sim.fields import smooth_noise
from deglare_training.sim.pages import PAGE_KINDS
from deglare_training.sim.scene import random_scene

SMALL = (256, 320)


@pytest.mark.parametrize("kind", PAGE_KINDS)
def test_each_kind_lies_inside_the_frame_and_repeats_from_its_seed(kind):
    scene = random_scene(3, SMALL, kind=kind)
    assert (scene.corners > 0).all() and (scene.corners < SMALL[::-1]).all()
    assert scene.page.words
    assert np.array_equal(scene.frame(), random_scene(3, SMALL, kind=kind).frame())


def test_light_polarized_at_0_degrees_follows_sonys_layout():
    stokes = np.stack([np.full((4, 4), value, np.float32) for value in (100, 100, 0)])
    assert sensor.through_polarizers(stokes)[2:4, 2:4] == pytest.approx(np.array([[1, 100], [100, 199]]))


def test_birefringence_is_what_leaves_glare_in_the_darkest_pixel():
    scene = random_scene(1, SMALL, kind="form", film="wavy", banks=1)
    scene = replace(scene, banks=[replace(scene.banks[0], polarizer=0, polarization=1)])

    def left(retardance):
        axis, delay = (np.full_like(scene.film.axis, value) for value in (np.pi / 4, retardance))
        glare = replace(
            scene, film=replace(scene.film, axis=axis, retardance=delay, coherence=1, underside=0.5)
        )
        return cell_min(sensor.through_polarizers(glare.glare())).sum() / glare.glare()[0].sum()

    assert left(0) < 0.02
    assert left(np.pi / 2) == pytest.approx(0.5, abs=0.05)


def test_light_adds_up_and_each_bank_glints_elsewhere():
    scene = random_scene(2, SMALL, kind="form", film="wavy")
    dark, alone = scene.diffuse(()), [scene.diffuse((bank,)) for bank in range(4)]
    assert np.allclose(sum(alone) - 3 * dark, scene.diffuse(), atol=0.01)
    glints = [scene.glare((bank,))[0] for bank in range(4)]
    assert np.min(glints, axis=0).mean() < 0.05 * np.mean(glints)


def test_a_labels_barcodes_decode():
    page = PAGE_KINDS["label"](np.random.default_rng(0), 300)
    assert {code.text for code in zxingcpp.read_barcodes(page.pixels)} == set(page.barcodes)


def test_check_digits_match_icaos_specimen():
    assert [text.checked(field)[-1] for field in ("L898902C3", "740812", "120415")] == ["6", "2", "9"]


@given(st.integers(1, 300), st.integers(1, 300), st.floats(1, 900), st.integers(0, 9))
def test_smooth_noise_has_any_shape_asked_of_it(height, width, scale, seed):
    noise = smooth_noise(np.random.default_rng(seed), (height, width), scale)
    assert noise.shape == (height, width)
    assert np.isfinite(noise).all()


def test_targets_never_show_text_that_the_frame_hides():
    source, hidden_pixels = SimulatedPairs("mosaic", shape=SMALL), 0
    for pair in map(source.pair, range(40)):
        hidden = cv2.erode(pair.glare, np.ones((7, 7), np.uint8)) >= 250
        blank = hidden & (cv2.dilate(pair.target, np.ones((3, 3), np.uint8)) < 250)
        contrast = cv2.morphologyEx(pair.target, cv2.MORPH_BLACKHAT, np.ones((3, 3), np.uint8))
        assert contrast[blank].max(initial=0) < 20
        hidden_pixels += blank.sum()
    assert hidden_pixels > 1000
