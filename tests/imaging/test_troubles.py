"""Fusion under what a kiosk meets outside the laboratory."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from deglare.files.capture_folder import read_sequence
from deglare.imaging.alignment import unsteadiness
from deglare.imaging.exposures import Exposures
from deglare.imaging.fusion import fuse
from deglare.imaging.mosaic import cell_min, intensity, warp_mosaic
from deglare.imaging.shade import most_even
from deglare.imaging.shading import fit_shading
from deglare_training.sim.scene import random_scene
from deglare_training.sim.troubles import TROUBLES
from tests.document.audit import scene_of
from tests.document.scenes import SMALL, on_page, psnr


def fused(scene):
    sequence = scene.capture()
    return fuse(Exposures.of(sequence), sequence)


def quality(image, scene):
    return psnr(intensity(image), intensity(scene.truth()), on_page(image.shape, scene.corners))


@pytest.mark.parametrize("trouble", ["folds", "crumples", "shadow", "fingers"])
def test_shade_costs_little_where_there_is_no_glare(trouble):
    scene = random_scene(11, SMALL, kind="letter", film="none", troubles=[trouble])
    assert quality(fused(scene).mosaic, scene) > 42


@pytest.mark.parametrize("trouble", ["hologram", "scratches", "toner", "flare"])
def test_glare_that_is_only_partly_polarized_goes(trouble):
    scene = random_scene(12, SMALL, kind="letter", film="wavy", troubles=[trouble])
    assert quality(fused(scene).mosaic, scene) > max(37, quality(scene.frame(), scene) + 8)


def strength_errors(scene):
    sequence = scene.capture()
    first, dark, *banks = (
        scene.mains.strength(scene.moment(frame.lights), frame.exposure_us / 1e6) for frame in sequence.frames
    )
    found = list(fit_shading(Exposures.of(sequence), None, polarized=True).strengths.values())
    return found - np.divide([first, *banks], dark)


@pytest.mark.parametrize("seed", [8002, 8010, 8020])
def test_the_strength_of_a_flickering_lamp_is_found_for_each_frame(seed):
    scene = random_scene(seed, (768, 912), ceiling_lamp=True, troubles=["flicker"])
    errors = strength_errors(scene)
    assert errors.max() < 0.05  # too much would draw a mark
    assert errors[1:].min() > -0.15 and errors[0] > -0.2  # the frame with every bank is doubted most
    assert unsteadiness(Exposures.of(scene.capture())) is None


@pytest.mark.parametrize("number", [10020, 10084, 10086])
def test_flicker_is_found_where_the_frames_add_up_by_chance(number):
    scene, _ = scene_of(number)
    assert strength_errors(scene).max() < 0.05


def test_a_trembling_page_is_aligned():
    scene = random_scene(7102, (768, 912), troubles=["fingers", "tremor"])
    result = fused(scene)
    assert not result.moved
    assert quality(result.mosaic, scene) > 40


@pytest.mark.parametrize("number", [10075, 10108, 10178, 10443])
def test_trembling_dark_cards_and_frosted_pages_are_aligned_too(number):
    scene, troubles = scene_of(number)
    assert "tremor" in troubles and not fused(scene).moved


@pytest.mark.parametrize("number", [135, 971])
def test_a_lamp_in_a_trembling_film_is_subtracted_where_it_lies(number):
    """Out of line, it would emboss the page. One has glare all over, and one a misleading dark frame."""
    scene, _ = scene_of(number)
    too_dark = cv2.subtract(intensity(scene.truth()), intensity(fused(scene).mosaic)) > 25
    assert too_dark[on_page(scene.shape, scene.corners)].mean() < 0.004


@pytest.mark.parametrize("depth", [np.uint8, np.float32])
@given(
    shift=st.tuples(st.floats(-3, 3), st.floats(-3, 3)), angles=arrays(int, 2, elements=st.integers(0, 60))
)
def test_a_mosaic_that_is_moved_keeps_its_angles(depth, shift, angles):
    def seen(dx, dy):
        y, x = np.indices((32, 40))
        page = 120 + 15 * np.sin((x + dx) / 3) * np.cos((y + dy) / 4)
        return np.rint(page + angles[0] * (-1) ** x + 0.5 * angles[1] * (-1) ** y).astype(depth)

    moved = warp_mosaic(seen(0, 0), np.c_[np.eye(2), shift])
    assert moved.dtype == depth
    assert cv2.absdiff(moved, seen(*shift))[8:-8, 8:-8].max() <= 3


def test_moving_a_mosaic_draws_no_dark_ring_round_a_glint():
    mosaic = np.full((32, 32), 60, np.uint8)
    mosaic[14:18:2, 15:19] = 249
    assert warp_mosaic(mosaic, np.array([[1, 0, 0.5], [0, 1, 0.6]])).min() == 60


@pytest.mark.parametrize("number", [10781, 10942])
def test_a_mirrored_lamp_blacks_out_no_print(number):
    """The first page trembles. On the second, the lamp clips every bank but one that is in shadow."""
    scene, _ = scene_of(number)
    darkest, truth = (cv2.blur(cell_min(each), (9, 9)) for each in (fused(scene).mosaic, scene.truth()))
    page = on_page(scene.shape, scene.corners)[::2, ::2]
    assert np.mean(darkest[page] < 0.4 * truth[page]) < 0.001


def has_dark_mark(seed):
    """In a scene with one to eight banks and three troubles. A mark is a patch of 5×5 pixels that has lost
    a third of the light that every place near it has."""
    rng = np.random.default_rng(seed)
    banks, troubles = int(rng.integers(1, 9)), rng.choice(sorted(TROUBLES), 3, replace=False).tolist()
    scene = random_scene(seed, (384, 456), banks=banks, troubles=troubles)
    page, patch = on_page(scene.shape, scene.corners), np.ones((5, 5), np.uint8)
    truth = scene.diffuse(room=min(1, scene.mains.strength(0, 0.004)) if scene.mains else 1)
    truth, result = (cv2.blur(np.float32(image), (2, 2)) for image in (truth, fused(scene).mosaic))
    result /= min(1, np.median(result[page] / truth[page].clip(1)))
    too_dark = page & (result < 0.67 * cv2.erode(truth, patch) - 4)
    return cv2.erode(too_dark.view(np.uint8), patch).any()


def test_no_dark_mark_appears_that_is_not_on_the_document():
    assert [seed for seed in range(60) if has_dark_mark(seed)] == []


@pytest.mark.parametrize("seed", [1034, 1069, 1190, 1264, 1316, 1359, 1404, 1459, 1332, 1175])
def test_a_shadow_between_fingers_is_not_deepened(seed):
    assert not has_dark_mark(seed)


@pytest.mark.parametrize("seed", [1023, 1186, 1258, 1372, 1441, 1497, 1193, 2352, 2389])
def test_a_flickering_lamp_whose_strength_is_unsure_is_not_subtracted_too_far(seed):
    assert not has_dark_mark(seed)


@pytest.mark.acceptance
def test_no_dark_mark_appears_in_many_more_scenes():
    marked = [seed for seed in range(2000, 2500) if has_dark_mark(seed)]
    print(f"{len(marked)} of 500 scenes have a dark mark: {marked}")
    assert marked == []


@given(arrays(np.float32, st.tuples(st.just(2), st.integers(1, 8), st.just(5)), elements=st.integers(0, 255)))
def test_the_most_even_level_is_nearest_to_all_the_intervals(ends):
    lows, highs = ends.min(axis=0), ends.max(axis=0)

    def distance(level):
        return np.abs(level - np.clip(level, lows, highs)).sum(axis=0)

    best = np.min([distance(level) for level in range(256)], axis=0)
    assert distance(most_even(list(lows), list(highs))) == pytest.approx(best, abs=1e-3)


def test_a_still_page_under_frosted_film_is_fit_to_train_on(outside_data):
    assert unsteadiness(Exposures.of(read_sequence(outside_data / "bench/dev/captures/frosted-005"))) is None
