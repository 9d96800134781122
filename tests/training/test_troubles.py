from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deglare_training.sim.hands import Hand, with_hand
from deglare_training.sim.scene import random_scene
from deglare_training.sim.troubles import TROUBLES, troubled
from deglare_training.sim.unsteady import Mains

SMALL = (256, 320)


@pytest.fixture(scope="module")
def plain():
    return random_scene(4, SMALL, kind="form", film="none")


@pytest.mark.parametrize("name", TROUBLES)
def test_each_trouble_shows_and_repeats_from_the_seed(plain, name):
    def frames(scene):
        return np.stack([frame.pixels for frame in scene.capture().frames]).astype(int)

    spoiled = frames(troubled(plain, [name]))
    assert (np.abs(spoiled - frames(plain)) >= 2).mean() > 0.002
    assert np.array_equal(spoiled, frames(random_scene(4, SMALL, kind="form", film="none", troubles=[name])))


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.integers(1, 8), st.sets(st.sampled_from(list(TROUBLES)), min_size=4))
def test_light_adds_up_under_any_troubles(seed, banks, names):
    scene = random_scene(seed, (96, 128), kind="card", banks=banks, troubles=names)
    for light in (scene.diffuse, scene.glare):
        alone = sum(light((bank,)) for bank in range(banks))
        assert np.allclose(alone - (banks - 1) * light(()), light(), atol=0.05)
    assert scene.diffuse().min() >= 0


def test_an_unknown_trouble_is_named(plain):
    with pytest.raises(ValueError, match=r"no trouble is called fog; there are .*folds"):
        troubled(plain, ["fog"])


def test_opposite_banks_cancel_relief(plain):
    crumpled = troubled(plain, ["crumples"])

    def unevenness(lights):
        return (crumpled.diffuse(lights) / plain.diffuse(lights)).std()

    assert unevenness((0, 2)) < 0.6 * unevenness((0,))


def test_a_hand_hides_what_its_mask_says_and_shades_the_side_away_from_each_bank(plain):
    scene = with_hand(plain, Hand(tip=(160, 100), fingers=1, skin=0.3))
    assert scene.hand[110, 160] and not scene.hand[90, 160]
    beside = cv2.dilate(scene.hand.astype(np.uint8), np.ones((7, 7))) == 0
    assert np.allclose(scene.reflectance[beside], plain.reflectance[beside], atol=0.02)
    assert np.median(scene.reflectance[scene.hand]) == pytest.approx(0.3, abs=0.03)
    for number, bank in enumerate(scene.banks):
        shaded = beside & (scene.diffuse((number,)) < 0.6 * plain.diffuse((number,)))
        y, x = np.nonzero(shaded)
        towards = np.round(np.multiply(bank.lean, 3 / np.hypot(*bank.lean))).astype(int)
        nearer, farther = (
            scene.hand[(y + k * towards[1]).clip(0, 255), (x + k * towards[0]).clip(0, 319)] for k in (2, -2)
        )
        assert nearer.sum() > 2 * farther.sum()


def test_flicker_differs_between_frames_unless_the_exposure_is_whole_half_waves(plain):
    scene = replace(troubled(plain, ["flicker"]), mains=Mains(50, 0.8, 0))

    def spread(exposure_us):
        means = [scene.frame((), exposure_us, at_s=ms / 1000).mean() for ms in range(0, 10, 2)]
        return np.ptp(means) / np.mean(means)

    assert spread(4000) > 0.8 and spread(10_000) < 0.01


def test_tremor_moves_every_frame_but_the_first():
    still = random_scene(4, (512, 640), kind="card", film="none")
    scene = troubled(still, ["tremor"])
    assert np.array_equal(scene.frame(), still.frame())
    (x, y), _ = cv2.phaseCorrelate(*(np.float32(each.frame(at_s=0.05)) for each in (still, scene)))
    assert (x, y) == pytest.approx(scene.tremor.offset(0.05)[:2], abs=0.3)
