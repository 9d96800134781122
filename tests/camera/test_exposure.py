"""Automatic exposure follows the paper."""

import numpy as np
import pytest

from deglare.camera import metering
from deglare_training.sim.scene import random_scene
from tests.camera.helpers import next_frame

SHAPE = (512, 612)


def settle(light, exposure):
    """The exposure at which metering comes to rest, for `light` in shares of full scale."""
    for _ in range(12):
        pixels = np.clip(light * exposure * 255, 0, 255).astype(np.uint8)
        if (factor := metering.correction(metering.paper_level(metering.sample(pixels)), 0.55)) == 1:
            return exposure
        exposure *= factor
    pytest.fail("the exposure never settled")


@pytest.mark.parametrize("start", [0.1, 10])
@pytest.mark.parametrize("page", [np.s_[20:490, 30:580], np.s_[200:300, 220:380]], ids=["sheet", "card"])
def test_glare_and_platen_do_not_sway_it(page, start):
    light = np.full(SHAPE, 0.03)
    light[page] = 0.55
    light[page][::6] = 0.1
    y, x = np.indices(SHAPE)
    light += 20 * np.exp(-((y - 120) ** 2 + (x - 150) ** 2) / 2000)  # No polarizer removes this.
    light[400:460, 100:400] = 20
    assert settle(light, start) == pytest.approx(1, rel=0.2)


@pytest.mark.parametrize(
    ("seed", "kind", "polarized"), [(1, "form", True), (2, "card", True), (3, "letter", False)]
)
def test_simulated_documents_end_up_well_exposed(seed, kind, polarized):
    scene = random_scene(seed, SHAPE, kind=kind, film="wavy", ceiling_lamp=True)
    exposure = settle(scene.frame(exposure_us=2000, polarized=polarized) / 128, 0.2)
    assert 0.45 < np.percentile(scene.truth(), 97) / 255 * exposure < 0.85


@pytest.mark.parametrize("without", [(), ("ChunkModeActive",)])
def test_the_camera_follows_a_change_of_light(virtual, connect, without):
    blackfly = virtual(without=without)
    camera = connect(blackfly)
    for light in (3.0, 0.25):
        blackfly.show(0, [light / 2] * 2)
        expected_us = 4000 * 0.55 / light
        frame = next_frame(camera, lambda frame, us=expected_us: abs(frame.exposure_us / us - 1) < 0.16)
        assert frame.pixels.mean() == pytest.approx(256 * light * frame.exposure_us / 4000, abs=2)


def test_single_banks_are_exposed_longer_unless_the_room_would_clip_them(virtual, connect):
    blackfly = virtual()
    camera = connect(blackfly)
    next_frame(camera)
    for room, factor in [(0, 2), (0.8, 1.11)]:
        blackfly.show(2 * room, [1 - room] * 2)  # Too bright, with no time to adapt.
        lit, dark, *alone = camera.sequence().frames
        assert lit.exposure_us == dark.exposure_us == pytest.approx(alone[0].exposure_us / factor, rel=0.03)
        assert [frame.pixels.mean() for frame in (lit, *alone)] == pytest.approx([140] * 3, rel=0.16)
