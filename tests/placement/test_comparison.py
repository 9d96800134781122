import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deglare.frames import Frame, FrameSequence
from deglare.placement.marks import frame_marks
from deglare.placement.registration import register
from deglare.placement.survey import Survey
from deglare_training.sim.film import FILMS
from tests.placement.forms import Form, held, lay, live, nudged, pose
from tests.support.kiosk import glossy_page

SHAPE = (600, 1632)
"""Wide enough to be compared at half size, as the usual camera's frames are."""


def likeness(scene, reference):
    """As the kiosk decides it: by a live frame, and then by a sequence if glare leaves a doubt."""
    answer = Survey(live(scene)).likeness(reference)
    return Survey(scene.capture()).likeness(reference) if answer == "glare" else answer


@pytest.mark.parametrize(("seed", "film"), list(enumerate(FILMS[:4])))
def test_a_nudge_moves_the_glare_and_only_a_changed_digit_makes_another_document(seed, film):
    rng = np.random.default_rng(seed)
    form = Form(rng, SHAPE)
    page = form.next_copy(rng)
    first = lay(rng, page, pose(rng, page, SHAPE), SHAPE, film)
    reference = Survey(first.capture())
    other = lay(rng, form.next_copy(rng), pose(rng, page, SHAPE), SHAPE, film, rig=first)
    assert likeness(held(rng, nudged(rng, first)), reference) == "same"
    assert likeness(held(rng, other), reference) == "different"


def test_an_entry_that_glare_hides_in_live_frames_is_found_by_a_sequence():
    def sequence(digit):
        page = glossy_page(0)
        cv2.putText(page, f"No 4711{digit}", (330, 215), cv2.FONT_HERSHEY_SIMPLEX, 0.65, 30, 1, cv2.LINE_AA)
        dazzled = cv2.circle(page.copy(), (415, 208), 24, 255, cv2.FILLED)
        return FrameSequence((Frame(dazzled, (0, 1)), Frame(dazzled, (0,)), Frame(page, (1,))))

    reference = Survey(sequence(3))
    assert Survey(FrameSequence(sequence(8).frames[:1])).likeness(reference) == "glare"
    assert Survey(sequence(8)).likeness(reference) == "different"
    assert Survey(sequence(3)).likeness(reference) == "same"


@pytest.mark.parametrize("digit", "01235689")
def test_a_changed_digit_in_heavy_type_is_not_taken_for_a_shadow(digit):
    def frame(number):
        page = glossy_page(0)
        cv2.putText(page, number, (330, 215), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 20, 4, cv2.LINE_AA)
        return Survey(FrameSequence((Frame(page),)))

    assert frame(f"48{digit}68").likeness(frame("48768")) == "different"


@given(st.floats(-180, 180), st.floats(-30, 30), st.floats(-30, 30))
def test_print_is_registered_at_any_angle_to_a_fraction_of_a_pixel(degrees, right, down):
    page = np.pad(glossy_page(1), ((88, 88), (24, 24)), constant_values=8)
    move = cv2.getRotationMatrix2D((280, 280), degrees, 1) + np.array([[0, 0, right], [0, 0, down]])
    ink = frame_marks(page).ink
    places = register(ink, cv2.warpAffine(ink, move, ink.shape[::-1], flags=cv2.INTER_CUBIC))
    rows, columns = np.nonzero(ink > 128)
    expected = np.c_[columns, rows, np.ones(len(rows))] @ move.T
    assert np.percentile(np.linalg.norm(places[rows, columns] - expected, axis=1), 99) < 0.75


@given(st.integers(16, 70), st.integers(16, 70), st.integers(0, 255), st.sampled_from([np.uint8, np.uint16]))
def test_any_frame_can_be_surveyed(height, width, spread, kind):
    rng = np.random.default_rng(spread)
    first, second = (
        Survey(FrameSequence(tuple(Frame(each, (bank,)) for bank, each in enumerate(frames))))
        for frames in (rng.integers(0, spread + 1, (2, 2, height, width)).astype(kind))
    )
    assert first.thumbnail.matches(first.thumbnail) and first.thumbnail.moved(first.thumbnail, 1) == 0
    assert first.has_document in (True, False)
    assert first.likeness(second) in ("same", "different")
