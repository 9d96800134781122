"""The second look at slightly marred print: it must help, and it must not make anything up."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deglare.calibration import Lens
from deglare.document import finishing
from deglare.document.flat_page import flat_page
from deglare.document.geometry import distort, frame_corners
from deglare.document.pipeline import clean_and_examine, process
from deglare.document.refining import planes, refined
from deglare_training.sim.scene import stage
from deglare_training.sim.troubles import troubled
from tests.document.audit import LOST, SHAPE, outcomes, scene_of, without_polarizers
from tests.document.scenes import shipped_network
from tests.document.test_damage import with_glint

EVERYWHERE = np.ones((100, 100), np.float32)


@pytest.fixture(scope="module")
def network():
    with shipped_network("mosaic") as network:
        yield network


def looked_at(sequence, network):
    frame, findings = clean_and_examine(sequence, network)
    return frame, flat_page(frame, findings.layout, findings.items[0].corners)


@pytest.mark.parametrize("number", [10365, 10677, 10930], ids=["speckle", "streaks", "hologram"])
def test_marred_print_is_made_readable(number, network):
    (outcome,) = outcomes([number], network)
    assert not outcome.reasons and outcome.lost < LOST


@pytest.mark.parametrize("number", [10096, 10194])
def test_so_is_that_from_a_camera_without_polarizers(number):
    with shipped_network("grey") as grey:
        (outcome,) = outcomes([number], grey, without_polarizers)
    assert not outcome.reasons and outcome.lost < LOST


def test_a_capture_that_needs_a_retake_is_not_refined(network, monkeypatch):
    monkeypatch.setattr(finishing, "refined", lambda *_: pytest.fail("lost print would be guessed"))
    assert process(scene_of(10077)[0].capture(), network)[0].reasons == ("glare",)


@pytest.mark.parametrize("film", ["creased", "frosted"])
def test_the_pages_own_gaps_and_dots_stay(film, network):
    """A white line breaks the letters of a row, and another row has points between its letters."""
    scene, _ = scene_of(10000, plain=True)
    gap, dots = np.zeros((2, *scene.page.pixels.shape), np.uint8)
    for _, (x, y, width, height) in scene.page.lines[:6]:
        gap[y : y + height, x : x + width : 40] = dots[y + height + 7, x + 20 : x + width : 40] = 1
    gap, dots = (cv2.dilate(each, np.ones((4, 4), np.uint8)) > 0 for each in (gap, dots))
    page = replace(scene.page, pixels=np.where(gap, 240, np.where(dots, 30, scene.page.pixels)))
    marked = stage(np.random.default_rng(1), page, scene.homography, SHAPE, film)
    frame, flat = looked_at(troubled(marked, ["hologram", "scratches"]).capture(), network)
    result = refined(frame, flat, EVERYWHERE).pixels.astype(np.float32)
    truth = marked.diffuse()
    truth *= np.median(result[truth > 0.8 * truth.max()] / truth[truth > 0.8 * truth.max()])
    for marks, way in ((gap & (scene.page.pixels < 100), -1), (dots, 1)):
        places = cv2.warpPerspective(marks * np.uint8(255), scene.homography, SHAPE[::-1]) > 200
        undone = way * (result - truth)[places] / flat.light.unit
        assert undone.mean() < 0.05 and np.mean(undone > 0.25) < 0.01


def test_what_no_frame_saw_stays_blank(network):
    scene, _ = scene_of(10000, plain=True)
    middle = scene.outline(scene.page.lines[1][1]).mean(axis=0)
    frame, page = looked_at(with_glint(scene, middle, 30), network)
    unseen = refined(frame, page, EVERYWHERE).pixels[frame.blind > 0]
    assert len(unseen) > 2000 and unseen.min() > 0.85 * page.light.unit


def test_the_order_and_depth_of_the_frames_do_not_matter(network):
    sequence = scene_of(10930)[0].capture()
    first, dark, *banks = (replace(f, pixels=f.pixels * np.uint16(257)) for f in sequence.frames)
    other = replace(sequence, frames=(first, dark, *banks[::-1]))
    one, two = (
        planes(clean_and_examine(each, network)[0], 130, np.array([60, 60]), 40) for each in (sequence, other)
    )
    assert cv2.absdiff(one, two).mean() < 0.5


@pytest.fixture(scope="module")
def speckled():
    return scene_of(10365)[0].capture()


@settings(max_examples=10, deadline=None)
@given(st.integers(60, 380), st.integers(60, 450), st.integers(0, 39), st.integers(0, 39), st.booleans())
def test_only_the_marred_place_changes_in_a_frame_of_any_size(speckled, network, rows, columns, y, x, bent):
    shape = 2 * rows, 2 * columns
    frames = tuple(replace(each, pixels=each.pixels[: shape[0], : shape[1]]) for each in speckled.frames)
    frame, findings = clean_and_examine(replace(speckled, frames=frames), network)
    if not frame.fused:
        return
    frame = replace(frame, lens=Lens(centre=(columns, rows), focal_px=600, k1=-0.2, k2=0) if bent else None)
    slight = np.zeros((40, 40), np.float32)
    page = flat_page(frame, findings.layout, frame_corners(shape))
    assert refined(frame, page, slight) is None
    slight[y, x] = 1
    result = refined(frame, page, slight)
    assert (result is None) == (min(shape) < 160)
    if result:
        place = distort((np.array([x, y]) + 0.5) * shape[::-1] / 40, frame.lens)[::-1]
        changed = np.argwhere((result.pixels != frame.pixels) & (frame.fused.blind == 0))
        assert len(changed) and np.abs(changed - place).max() < 100
