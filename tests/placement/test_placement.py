from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from deglare.calibration import Calibration
from deglare.config.daemon import CaptureConfig
from deglare.frames import Frame
from deglare.placement.detector import PlacementDetector
from deglare.placement.survey import Survey
from deglare.sensor import SENSOR_SHAPE, Sensor
from deglare_training.sim.hands import Hand, with_hand
from deglare_training.sim.scene import random_scene, stage
from tests.placement.forms import Form, lay, pose
from tests.support import read_image

HALF = (1024, 1224)
KINDS = ("letter", "card", "form", "label", "passport")
ONE = ["placed"]


@cache
def still(seed, kind=None, shape=HALF):
    return random_scene(seed, shape, kind=kind or KINDS[seed % 5]).frame()


class Kiosk:
    """Plays a user's actions to a detector as noisy live frames, and keeps what it says."""

    def __init__(self, fps=5, shape=HALF, calibration=None, **settings):
        self.detector = PlacementDetector(CaptureConfig(**settings), calibration)
        self.fps, self.shape, self.now = fps, shape, 1000.0
        self.rng, self.exposure_us = np.random.default_rng(fps), 4000
        self.noise = self.rng.integers(0, 3, (2, *shape), np.uint8)
        self.empty = np.full(shape, 6, np.uint8)
        self.page, self.shift, self.said = self.empty, 0.0, []

    def show(self, pixels, seconds):
        for _ in range(max(round(seconds * self.fps), 1)):
            self.now += self.rng.uniform(0.8, 1.2) / self.fps
            frame = Frame(
                cv2.add(pixels, self.noise[self.rng.integers(2)]), None, self.exposure_us, exposed_at=self.now
            )
            before = self.detector.placement
            self.detector.update(frame, Sensor())
            if self.detector.placement is not before:
                self.said += ["removed"] * bool(before) + ["placed"] * bool(self.detector.placement)

    def view(self, reach=0.0, skin=60):
        """`shift` slides the page down, and an arm comes `reach` of the way in from below."""
        height, width = self.shape
        pixels = self.empty.copy()
        down = min(2 * round(self.shift * height / 2), height)
        pixels[down:] = self.page[: height - down]
        if reach:
            tip = (int(width * 0.5), int(height * (1.1 - reach)))
            cv2.line(pixels, (int(width * 0.65), int(height * 1.3)), tip, skin, width // 7)
        return pixels

    def wait(self, seconds=1.5):
        self.show(self.view(), seconds)

    def move(self, seconds, reach, shift=None, skin=60):
        steps = max(round(seconds * self.fps), 2)
        shifts = np.linspace(self.shift, self.shift if shift is None else shift, steps)
        for extent, self.shift in zip(np.linspace(*reach, steps), shifts, strict=True):
            self.show(self.view(extent, skin), 0)

    def place(self, page, pause=0.0, skin=60):
        self.page, self.shift = page, 0.9
        self.move(0.8, (0.1, 0.55), 0, skin)
        self.show(self.view(0.55, skin), pause)
        self.move(0.5, (0.55, 0), skin=skin)

    def nudge(self, pause=0.0):
        self.move(0.4, (0, 0.5))
        self.show(self.view(0.5), pause)
        self.move(0.4, (0.5, 0), 0 if self.shift else 0.012)

    def turn_to(self, page):
        self.move(0.4, (0, 0.6))
        self.page = page
        self.move(0.4, (0.6, 0))

    def remove(self):
        self.move(0.4, (0, 0.55))
        self.move(0.6, (0.55, 0), 1)
        self.page = self.empty

    def heard(self):
        said, self.said = self.said, []
        return said


@pytest.mark.parametrize("fps", [3, 30])
def test_one_placement_once_the_hand_is_gone(fps):
    kiosk = Kiosk(fps, hand_wait_s=1)
    kiosk.wait()
    kiosk.place(still(0), pause=1)
    assert kiosk.heard() == []
    kiosk.wait()
    assert kiosk.heard() == ONE
    kiosk.nudge(pause=2)
    kiosk.wait()
    assert kiosk.heard() == []
    kiosk.remove()
    kiosk.wait()
    assert kiosk.heard() == ["removed"]


def test_replayed_stills_from_the_start_and_without_gaps():
    kiosk = Kiosk(3)
    for pixels in (still(0), still(1), kiosk.empty, still(1)):
        kiosk.show(pixels, 1.5)
    assert kiosk.heard() == [*ONE, "removed", *ONE, "removed", *ONE]


def test_real_scenes_replay_as_documents(outside_data):
    kiosk = Kiosk(3, SENSOR_SHAPE)
    kiosk.exposure_us = None  # a file does not say
    for path in sorted((outside_data / "data/imx250mzr").glob("*.png")):
        kiosk.show(read_image(path), 1.5)
        kiosk.wait()
        assert kiosk.heard() == [*ONE, "removed"], path


def test_another_card_of_the_same_design_is_a_new_document():
    first = random_scene(1, HALF, kind="card")
    pixels = first.page.pixels.copy()
    x = pixels.shape[1] // 3
    pixels[pixels.shape[0] // 6 :, x:] = pixels[pixels.shape[0] // 6 :, x:][:, ::-1]
    kiosk = Kiosk()
    for page in (first.page, replace(first.page, pixels=pixels)):
        kiosk.turn_to(stage(np.random.default_rng(0), page, first.homography, HALF, "flat").frame())
        kiosk.wait()
    assert kiosk.heard() == [*ONE, "removed", *ONE]


@pytest.mark.parametrize("troubles", [[], ["fingers"]])
def test_screens_are_documents_and_are_told_apart(troubles):
    kiosk = Kiosk()
    for seed in (8, 14):
        kiosk.show(random_scene(seed, HALF, kind="screen", troubles=troubles).frame(), 2)
    assert kiosk.heard() == [*ONE, "removed", *ONE]


@pytest.mark.parametrize("skin", [0.1, 0.25, 0.65])
def test_a_hand_of_any_shade_is_seen(skin):
    scene = random_scene(28, (768, 912), kind="passport", troubles=["vignetting"])
    kiosk = Kiosk(10, scene.shape)
    for shown, platen in ((with_hand(scene, Hand((500, 450), skin=skin)), "hand"), (scene, "still")):
        kiosk.show(shown.frame(), 0.3)
        assert kiosk.detector.platen == platen


def test_a_cut_off_page_is_no_hand_and_stays_itself_when_it_is_moved_in():
    kiosk = Kiosk()
    kiosk.page, kiosk.shift = still(0), 0.3
    kiosk.wait(1)
    assert (kiosk.heard(), kiosk.detector.platen) == (ONE, "still")
    kiosk.nudge()
    kiosk.wait()
    assert kiosk.heard() == []
    assert kiosk.detector.placement.moved


@pytest.mark.parametrize("waver", [0, 8])
def test_a_passport_that_is_held_is_placed_within_two_seconds_and_once(waver):
    kiosk = Kiosk(10)
    kiosk.page = still(4)
    for step in range(18):
        kiosk.show(np.roll(kiosk.view(0.4), 2 * round(waver / 2 * np.sin(step)), axis=1), 0)
    assert kiosk.heard() == ONE
    kiosk.wait()
    assert kiosk.heard() == []


def test_the_platen_is_described_within_a_fifth_of_a_second():
    kiosk = Kiosk(30)
    kiosk.wait(0.1)
    assert kiosk.detector.platen == "empty"
    kiosk.page, kiosk.shift = still(0), 0.9
    kiosk.move(0.3, (0.1, 0.55), 0)
    assert kiosk.detector.platen == "moving"
    for pixels, platen in ((kiosk.view(0.55), "hand"), (kiosk.view(), "still"), (kiosk.empty, "empty")):
        kiosk.show(pixels, 0.2)
        assert kiosk.detector.platen == platen


def test_a_resting_hand_alone_is_no_document():
    kiosk = Kiosk(hand_wait_s=1)
    kiosk.show(kiosk.view(0.6), 4)
    assert kiosk.heard() == []


def test_a_change_of_exposure_is_no_new_document():
    kiosk = Kiosk()
    for gain in (1, 0.6, 1.3, 0.3):
        kiosk.show(cv2.convertScaleAbs(still(0), alpha=gain), 1.5)
    assert kiosk.heard() == ONE


@pytest.mark.parametrize(("reach", "gains"), [(0, (1, 1)), (0.25, (1, 1)), (0, (2.5, 1)), (0, (2.5, 2.5))])
def test_one_changed_digit_exactly_in_place_is_a_new_document(reach, gains):
    """Also with a hand in view, and after an overexposed page. No movement is seen in between."""
    rng = np.random.default_rng(5)
    form, kiosk = Form(rng, HALF), Kiosk()
    pages = [form.next_copy(rng) for _ in gains]
    homography = pose(rng, pages[0], HALF)
    for page, gain in zip(pages, gains, strict=True):
        scene = lay(np.random.default_rng(0), page, homography, HALF, "none")
        kiosk.page = scene.frame(exposure_us=4000 * gain)
        kiosk.show(kiosk.view(reach), 2.5)
    assert kiosk.heard() == [*ONE, "removed", *ONE]


def test_a_page_is_not_placed_while_the_camera_still_overexposes_it():
    kiosk, scene = Kiosk(10), random_scene(0, HALF, kind="letter", film="none")
    kiosk.show(scene.frame(exposure_us=12_000), 0.8)
    assert kiosk.heard() == []
    kiosk.show(scene.frame(), 1.5)
    assert kiosk.heard() == ONE


def test_a_blank_page_is_a_document_and_a_page_that_is_turned_round_stays_itself():
    kiosk = Kiosk()
    blank = kiosk.empty.copy()
    blank[200:800, 200:1000] = 140
    for pixels in (blank, np.roll(blank, 30, axis=0), still(2), still(2)[::-1, ::-1]):
        kiosk.show(np.ascontiguousarray(pixels), 1)
    assert kiosk.heard() == [*ONE, "removed", *ONE]


def test_a_flickering_lamp_is_neither_movement_nor_a_new_document():
    scene, kiosk = random_scene(3, (512, 612), film="wavy", troubles=["flicker"]), Kiosk(10, (512, 612))
    for step in range(20):
        kiosk.show(scene.frame(at_s=0.0137 * step), 0)
    assert (kiosk.heard(), kiosk.detector.platen) == (ONE, "still")


def test_a_calibrated_platens_markings_are_no_document():
    marked = np.full(HALF, 6, np.uint8)
    cv2.rectangle(marked, (40, 40), (1184, 984), 90, 4)
    cv2.putText(marked, "PLACE DOCUMENT HERE", (300, 500), cv2.FONT_HERSHEY_SIMPLEX, 1.5, 90, 3)
    grid = cv2.resize(marked / (255 * 4.0), (77, 64), interpolation=cv2.INTER_AREA)
    kiosk = Kiosk(calibration=Calibration(shape=HALF, platen=grid.tolist()))
    card = np.where(cv2.blur(still(1), (15, 15)) > 30, still(1), marked)
    for pixels in (marked, card, marked):
        kiosk.show(pixels, 1.5)
    assert kiosk.heard() == [*ONE, "removed"]


def test_a_scripted_run_sees_each_placement_once():
    kiosk, rng = Kiosk(4), np.random.default_rng(8)
    for number in range(8):
        if kiosk.page is kiosk.empty:
            kiosk.place(still(number), pause=rng.choice([0, 1, 3]), skin=int(rng.integers(20, 110)))
        else:
            kiosk.turn_to(still(number))
        kiosk.wait(rng.uniform(1.5, 3))
        if rng.random() < 0.4:
            kiosk.nudge(pause=rng.choice([0, 2]))
            kiosk.wait()
        if rng.random() < 0.7:
            kiosk.remove()
            kiosk.wait(rng.choice([0, 0.4, 2]))
        assert kiosk.heard().count("placed") == 1, number


def test_the_sequence_of_a_page_that_trembles_needs_no_comparison():
    scene = random_scene(2, (512, 612), film="creased", troubles=["tremor", "flicker"])
    kiosk = Kiosk(10, scene.shape)
    kiosk.detector = PlacementDetector(CaptureConfig(), run=lambda _: pytest.fail("it compared two views"))
    for step in range(14):
        kiosk.show(scene.frame(at_s=0.1037 * step), 0)
    placement = kiosk.detector.placement
    assert placement and kiosk.detector.identify(Survey(scene.capture()), carefully=False) is placement
