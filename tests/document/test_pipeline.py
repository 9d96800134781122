from dataclasses import replace
from difflib import SequenceMatcher

import cv2
import numpy as np
import pytest
import zxingcpp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from deglare.calibration import Calibration, Lens
from deglare.document.lighting import PAPER
from deglare.document.pipeline import process, process_photo
from deglare.files.capture_folder import read_sequence
from deglare.frames import Frame, FrameSequence, Photo
from deglare_training.sim.scene import random_scene
from tests.document.audit import scene_of
from tests.document.scenes import (
    HALF,
    corner_error,
    kiosk,
    scene,
    sequence,
    shipped_network,
    tesseract,
    unchanged,
)

LETTER = {"seed": 3, "shape": HALF, "kind": "letter", "film": "wavy"}


@pytest.fixture(scope="module")
def network():
    with shipped_network("mosaic") as clean:
        yield clean


def plain(pixels, **details):
    return kiosk(pixels, **details)[0]


def part(document, truth, box):
    """A box of the simulated page, from the OCR image."""
    x, y, width, height = box
    resized = cv2.resize(document.image, truth.page.pixels.shape[::-1], interpolation=cv2.INTER_AREA)
    return resized[y : y + height, x : x + width], truth.page.pixels[y : y + height, x : x + width]


def test_a_glossy_letter_comes_out_level_and_at_its_true_size(network):
    truth, document = scene(**LETTER), process(sequence(**LETTER), network)[0]
    assert (document.verdict, document.unrecovered, document.whole_frame) == ("ok", (), False)
    inches = np.array(truth.page.pixels.shape) / truth.page.dpi
    assert np.array(document.image.shape) / document.dpi == pytest.approx(inches, rel=0.015)
    paper = cv2.dilate(cv2.blur(document.image, (5, 5)), np.ones((41, 41), np.uint8))[40:-40, 40:-40]
    assert np.percentile(paper, (1, 99)) == pytest.approx((PAPER, PAPER), abs=10)


def test_dpi_comes_from_the_calibration_or_is_unknown():
    frame = scene(**LETTER).truth()
    assert plain(frame).dpi is None
    assert plain(frame, calibration=Calibration(shape=HALF, dpi=200)).dpi == 300


def test_tints_faint_ink_and_white_on_black_keep_their_tones():
    page = np.full((800, 1000), 1.0)
    tones = {(60, 60): 0.8, (60, 400): 0.5, (450, 60): 0.06}
    for (top, left), tone in tones.items():
        page[top : top + 300, left : left + 300] = tone
    page[590:600, 100:300] = 1
    page[600:604, 500:900] = 0.92
    light = 110 * np.exp(np.linspace(-0.4, 0.4, 1000)) * np.exp(np.linspace(-0.2, 0.2, 800))[:, None]
    document = plain(np.pad(page * light, 100, constant_values=6).round().astype(np.uint8), dpi=300)
    image = np.rot90(document.image, -int(np.argmin(np.sum(document.corners, axis=1)))) / PAPER
    image = np.pad(image, 1)  # the crop lies a pixel inside the page
    for (top, left), tone in tones.items():
        assert image[top + 60 : top + 100, left + 20 : left + 280] == pytest.approx(tone, abs=0.04)
    assert image[593:597, 110:290] == pytest.approx(1, abs=0.06)
    assert image[601:603, 510:890] == pytest.approx(0.92, abs=0.03)


def test_soft_print_gains_contrast_in_the_ocr_image_alone():
    page = np.full((400, 500), 200, np.uint8)
    page[100:300, 100:400:12] = page[100:300, 101:400:12] = 20
    soft = cv2.GaussianBlur(page, (0, 0), 1)
    document = plain(np.pad(soft, 50, constant_values=6), dpi=300)
    assert np.percentile(document.image[8:-8, 8:-8], 1) / PAPER < soft.min() / 200 - 0.1
    assert np.array_equal(document.clean[50:-50, 50:-50], soft)


def test_a_dark_page_stays_dark():
    truth = scene(2, HALF, kind="dark")
    document = plain(truth.truth())
    wanted = np.median(truth.page.pixels) / truth.page.pixels.max()
    assert np.median(document.image) / PAPER == pytest.approx(wanted, abs=0.1)
    assert document.verdict == "ok"


def test_a_soft_shadow_is_lifted():
    frame = scene(**LETTER).truth()
    y, x = np.mgrid[: HALF[0], : HALF[1]]
    shadow = 1 - 0.45 * np.exp(-(np.hypot(x - 400, y - 600) ** 2) / 120**2)
    lit, shaded = (plain((frame * light).astype(np.uint8)).image for light in (1, shadow))
    assert abs(np.percentile(shaded, 25) - np.percentile(lit, 25)) < 5


def test_lens_distortion_is_undone():
    truth, lens = scene(**LETTER), Lens(focal_px=1000, centre=(611.5, 511.5), k1=-0.1)
    camera = np.array([[1000, 0, 611.5], [0, 1000, 511.5], [0, 0, 1]])
    pixels = np.mgrid[: HALF[0], : HALF[1]][::-1].reshape(2, -1).T.astype(np.float32)
    sources = cv2.undistortPoints(pixels[:, None], camera, np.array([-0.1, 0, 0, 0]), P=camera)
    bulging = cv2.remap(truth.truth(), sources.reshape(*HALF, 2), None, cv2.INTER_CUBIC)
    straight, corrected = plain(truth.truth()), plain(bulging, calibration=Calibration(shape=HALF, lens=lens))
    assert corrected.image.shape == pytest.approx(straight.image.shape, abs=4)
    seen_at = cv2.remap(sources.reshape(*HALF, 2), np.float32([corrected.corners]), None, cv2.INTER_LINEAR)[0]
    assert corner_error(seen_at, truth.corners) < 0.004


@pytest.mark.parametrize(
    ("spoil", "reasons"),
    [
        (lambda frame: cv2.GaussianBlur(frame, (0, 0), 0.8), ()),
        (lambda frame: cv2.GaussianBlur(frame, (0, 0), 3), ("blur",)),
        (lambda frame: cv2.blur(frame, (13, 1)), ("blur",)),
        (lambda frame: frame // 8, ("too_dark",)),
        (lambda frame: frame[:, 400:].copy(), ("cut_off",)),
        (lambda frame: np.minimum(frame, 5), ("no_document",)),
    ],
)
def test_reasons_to_retake(spoil, reasons):
    document = plain(spoil(scene(**LETTER).truth()))
    assert document.reasons == reasons
    assert document.verdict == ("retake" if reasons else "ok")
    assert (document.image is None) == (reasons == ("no_document",))


def test_a_turned_page_is_motion(network):
    capture = sequence(**LETTER)
    last = replace(capture.frames[-1], pixels=capture.frames[-1].pixels[::-1, ::-1].copy())
    assert "motion" in process(replace(capture, frames=(*capture.frames[:-1], last)), network)[0].reasons


def test_without_page_edges_the_whole_frame_is_used():
    document = plain(scene(**LETTER).truth()[300:750, 550:1000].copy())
    assert (document.whole_frame, document.verdict) == (True, "ok")


def test_what_no_frame_saw_is_listed_and_blank_whatever_the_network_draws():
    frame = cv2.circle(scene(**LETTER).truth(), (800, 500), 70, 255, -1)

    def inventive(image):
        return np.where((image == 255) & (np.indices(image.shape)[0] % 8 < 2), 0, image).astype(np.uint8)

    document = process(FrameSequence((Frame(frame),)), inventive)[0]
    assert document.reasons == ("glare",)
    assert np.ptp(document.clean[460:540, 760:840]) < 25
    ((x, y, width, height),) = document.unrecovered
    assert (
        document.image[y + height // 5 : y + height * 4 // 5, x + width // 5 : x + width * 4 // 5].min() > 210
    )


def test_the_benchs_sunlit_capture(outside_data, network):
    document = process(read_sequence(outside_data / "bench/hopeless/captures/sunlit-008"), network)[0]
    x, y, width, height = max(document.unrecovered, key=lambda box: box[2] * box[3])
    assert document.reasons == ("glare",)
    assert (
        document.image[
            y + height * 2 // 5 : y + height * 3 // 5, x + width * 2 // 5 : x + width * 3 // 5
        ].min()
        > 200
    )


@pytest.mark.parametrize(
    ("shape", "angles"),
    [((768, 918), (0, 60, 135)), pytest.param((2048, 2448), range(0, 180, 15), marks=pytest.mark.acceptance)],
)
def test_a_screens_qr_code_decodes_at_any_polarization(network, shape, angles):
    for degrees in angles:
        truth = random_scene(degrees, shape, kind="screen", film="flat", screen_deg=degrees)
        document = process(truth.capture(), network)[0]
        assert (document.screen, document.verdict) == (True, "ok"), degrees
        assert [code.text for code in zxingcpp.read_barcodes(document.image)] == [*truth.page.barcodes], (
            degrees
        )


@pytest.mark.parametrize("number", [10036, 10198, 10406, 10487])
def test_a_lamp_in_frosted_film_on_a_dark_card_is_no_screen(network, number):
    assert not process(scene_of(number)[0].capture(), network)[0].screen


def test_paper_in_a_bright_room_is_no_screen(network):
    truth = scene(**LETTER | {"ceiling_lamp": True})
    truth = replace(truth, room=replace(truth.room, power=4), level=30)
    assert not process(truth.capture(), network)[0].screen


@pytest.mark.parametrize(
    ("shape", "count"), [(HALF, 1), pytest.param((2048, 2448), 10, marks=pytest.mark.acceptance)]
)
def test_barcodes_under_laminate_decode(network, shape, count):
    for seed in range(count):
        truth = random_scene(seed, shape, kind="label", film="wavy")
        codes = zxingcpp.read_barcodes(process(truth.capture(), network)[0].image)
        assert {code.text for code in codes} == set(truth.page.barcodes), seed


def mrz_read(document, lines):
    """The share of the machine-readable zone's characters that Tesseract gets."""
    zone = document.image[round(0.7 * len(document.image)) :]
    allowed = "tessedit_char_whitelist=ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789<"
    read = "".join(tesseract(zone, "--psm", "6", "-c", allowed).split())
    return SequenceMatcher(None, read, "".join(lines), autojunk=False).ratio()


@pytest.mark.parametrize(
    ("shape", "count", "slack"),
    [(HALF, 2, 0.08), pytest.param((2048, 2448), 20, 0.01, marks=pytest.mark.acceptance)],
)
def test_identity_papers_under_laminate(network, shape, count, slack):
    glossy, matt, tone_errors = [], [], []
    for seed in range(count):
        truth = random_scene(seed, shape, kind=("card", "passport")[seed % 2], film="wavy")
        document = process(truth.capture(), network)[0]
        glossy.append(mrz_read(document, truth.page.mrz))
        matt.append(mrz_read(plain(truth.truth(), dpi=truth.dpi), truth.page.mrz))
        got, wanted = (
            cv2.resize(image, (12, 16), interpolation=cv2.INTER_AREA)
            for image in part(document, truth, truth.page.portrait)
        )
        tone_errors.append(np.abs(got / PAPER - wanted / 255)[1:-1, 1:-1].mean())
    print(f"\nMRZ read: {np.mean(glossy):.3f} under laminate, {np.mean(matt):.3f} without glare")
    print(f"portrait's tones, of white: off by {np.mean(tone_errors):.3f}, at worst {max(tone_errors):.3f}")
    assert np.mean(glossy) >= np.mean(matt) - slack
    assert max(tone_errors) < 0.06


def test_a_colour_photo_keeps_its_colour():
    grey = scene(**LETTER).truth()
    photo = Photo((grey[..., None] * np.array([1.3, 1.0, 0.7])).clip(0, 255).astype(np.uint8))
    document = process_photo(photo, unchanged)[0]
    assert np.array_equal(document.clean, photo.pixels)
    assert (document.image.ndim, document.dpi, document.verdict) == (2, None, "ok")


@given(
    arrays(np.uint8, st.tuples(st.integers(2, 9), st.integers(2, 9))),
    st.integers(16, 150),
    st.integers(16, 150),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_image_gives_a_document(blocks, height, width):
    pixels = cv2.resize(blocks, (width, height), interpolation=cv2.INTER_NEAREST)
    for document in (plain(pixels), process_photo(Photo(pixels), unchanged)[0]):
        assert document.clean.shape == pixels.shape
        assert document.image is not None or document.verdict == "retake"
