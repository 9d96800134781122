import cv2
import numpy as np
import pytest

from tests.document.scenes import HALF, corner_error, kiosk, laid_on, photographed, printed

CORNERS = np.array([[170.0, 110], [1050, 140], [1025, 900], [145, 870]])
ON_PRINT, ON_BARE_PAPER = (560, 350), (600, 770)


def letter(paper=140):
    """Its lowest third is blank."""
    return laid_on(10, printed((760, 880), paper, bottom=280), CORNERS)


def with_glare(frame, at, radius, strength, white=255):
    y, x = np.indices(HALF)
    glare = strength * np.exp(-0.5 * (np.hypot(x - at[0], y - at[1]) / radius) ** 2)
    return np.minimum(frame + glare, white).astype(np.uint8)


def with_finger(frame, tip, width=70, skin=70):
    mask = cv2.line(np.zeros(HALF, np.uint8), tip, (1400, tip[1] + 60), 1, width)
    dome = np.sqrt(cv2.distanceTransform(mask, cv2.DIST_L2, 3) / (width / 2)).clip(0, 1)
    return np.where(mask, skin * (0.6 + 0.4 * dome), frame).astype(np.uint8)


@pytest.mark.parametrize(("radius", "strength", "white"), [(30, 500, 255), (110, 300, 255), (70, 350, 244)])
def test_glare_over_print_is_a_retake_at_any_resolution(radius, strength, white):
    frame = with_glare(letter(), ON_PRINT, radius, strength, white)
    assert kiosk(frame)[0].reasons == ("glare",)
    for scale in (0.7, 2.5):
        assert "glare" in photographed(cv2.resize(frame, None, fx=scale, fy=scale))[0].reasons


@pytest.mark.parametrize(("at", "radius", "strength"), [(ON_BARE_PAPER, 25, 500), (ON_PRINT, 120, 90)])
def test_glare_that_hides_nothing_is_ok(at, radius, strength):
    assert kiosk(with_glare(letter(), at, radius, strength))[0].reasons == ()


def test_print_under_a_veil_gets_its_contrast_back():
    clear, veiled = (kiosk(with_glare(letter(), ON_PRINT, 120, strength))[0].image for strength in (0, 100))
    middle = np.s_[400:550, 700:900]
    assert np.percentile(veiled[middle], 5) < np.percentile(clear[middle], 5) + 50


@pytest.mark.parametrize(
    ("tip", "width", "skin"), [((700, 350), 70, 70), ((900, 450), 60, 110), ((800, 480), 240, 45)]
)
def test_a_finger_on_print_is_covered(tip, width, skin):
    assert kiosk(with_finger(letter(), tip, width, skin))[0].reasons == ("covered",)


def test_a_hand_on_the_blank_middle_of_a_page_may_hide_a_signature():
    assert kiosk(with_finger(letter(), (600, 700), 130))[0].reasons == ("covered",)


def test_a_thumb_on_the_margin_changes_neither_the_crop_nor_the_verdict():
    (document,) = kiosk(with_finger(letter(), (1010, 770), 90))
    assert document.reasons == ()
    assert corner_error(document.corners, CORNERS) < 0.005


def test_a_blank_page_is_ok_and_says_so():
    page = np.full((760, 880), 140, np.uint8)
    (document,) = kiosk(laid_on(10, page, CORNERS))
    assert (document.reasons, document.blank) == ((), True)
    cv2.putText(page, "7", (600, 500), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 20, 2)
    (document,) = kiosk(laid_on(10, page, CORNERS))
    assert (document.reasons, document.blank) == ((), False)


def test_a_white_scan_has_nothing_unrecovered():
    for scan, blank in (
        (printed((1100, 850), 255, bottom=1000), False),
        (np.full((1100, 850), 255, np.uint8), True),
    ):
        (document,) = photographed(scan)
        assert (document.reasons, document.unrecovered, document.blank) == ((), (), blank)
        assert np.array_equal(document.clean, scan)
