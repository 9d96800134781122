from collections import Counter
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from deglare.config.daemon import CaptureConfig
from deglare.frames import Frame
from deglare.placement.detector import PlacementDetector
from deglare.sensor import SENSOR_SHAPE, Sensor
from deglare_training.sim.scene import random_scene, stage
from tests.document.scenes import HALF
from tests.support import read_image

KINDS = ("letter", "card", "form", "label", "passport")
ONE = ["placed", "capture"]


@cache
def still(seed, kind=None, shape=HALF):
    return random_scene(seed, shape, kind=kind or KINDS[seed % 5]).frame()


class Kiosk:
    """Plays a user's actions to a detector as noisy live frames, and keeps what it says."""

    def __init__(self, fps=5, shape=HALF, **settings):
        self.detector = PlacementDetector(CaptureConfig(**settings))
        self.fps, self.shape, self.now, self.verdict = fps, shape, 1000.0, "ok"
        self.rng = np.random.default_rng(fps)
        self.noise = self.rng.integers(0, 3, (2, *shape), np.uint8)
        self.empty = np.full(shape, 6, np.uint8)
        self.page, self.shift, self.said = self.empty, 0.0, []

    def show(self, pixels, seconds):
        for _ in range(max(round(seconds * self.fps), 1)):
            self.now += self.rng.uniform(0.8, 1.2) / self.fps
            frame = Frame(cv2.add(pixels, self.noise[self.rng.integers(2)]), exposed_at=self.now)
            signals = self.detector.update(frame, Sensor())
            self.said += signals
            if "capture" in signals:
                self.now += 2
                self.detector.captured(self.verdict)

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
def test_one_capture_once_the_hand_is_gone(fps):
    kiosk = Kiosk(fps)
    kiosk.wait()
    kiosk.place(still(0), pause=3)
    assert kiosk.heard() == []
    kiosk.wait(4)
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


def test_a_screen_is_a_document():
    kiosk = Kiosk()
    kiosk.show(still(0, "screen"), 1.5)
    assert kiosk.heard() == ONE


def test_a_cut_off_page_is_captured_and_again_once_it_is_moved():
    kiosk = Kiosk()
    kiosk.page, kiosk.shift, kiosk.verdict = still(0), 0.3, "retake"
    kiosk.wait(3)
    assert kiosk.heard() == ONE
    kiosk.verdict = "ok"
    kiosk.nudge()
    kiosk.wait(3)
    assert kiosk.heard().count("capture") == 1


def test_a_page_that_is_held_down_is_captured_in_the_end_and_once():
    kiosk = Kiosk(hand_wait_s=3)
    kiosk.page = still(0)
    kiosk.show(kiosk.view(0.3), 5)
    assert kiosk.heard() == ONE
    kiosk.wait()
    assert kiosk.heard() == []


def test_a_resting_hand_alone_is_no_document():
    kiosk = Kiosk(hand_wait_s=1)
    kiosk.show(kiosk.view(0.6), 4)
    assert kiosk.heard() == []


def test_a_change_of_exposure_is_no_new_document():
    kiosk = Kiosk()
    for gain in (1, 0.6, 1.3, 0.3):
        kiosk.show(cv2.convertScaleAbs(still(0), alpha=gain), 1.5)
    assert kiosk.heard() == ONE


def test_retake_asks_again_and_a_forced_capture_is_not_repeated():
    kiosk = Kiosk()
    kiosk.show(still(0), 0.2)
    kiosk.detector.captured("ok")
    kiosk.show(still(0), 2)
    assert kiosk.heard() == ["placed"]
    kiosk.detector.retake()
    kiosk.show(still(0), 2)
    assert kiosk.heard() == ["capture"]


def test_without_automatic_capture_it_only_reports():
    kiosk = Kiosk(automatic=False)
    kiosk.show(still(0), 1.5)
    kiosk.wait()
    assert kiosk.heard() == ["placed", "removed"]


@pytest.mark.parametrize(
    ("count", "fps", "shape"),
    [
        (8, 4, HALF),
        pytest.param(50, 4, SENSOR_SHAPE, marks=pytest.mark.acceptance),
        pytest.param(50, 30, HALF, marks=pytest.mark.acceptance),
    ],
)
def test_a_scripted_run_captures_each_placement_once(count, fps, shape):
    kiosk, rng, total, wrong = Kiosk(fps, shape), np.random.default_rng(count), Counter(), []
    for number in range(count):
        page = still.__wrapped__(number, shape=shape)
        if kiosk.page is kiosk.empty:
            kiosk.place(page, pause=rng.choice([0, 1, 3]), skin=int(rng.integers(20, 110)))
        else:
            kiosk.turn_to(page)
        kiosk.wait(rng.uniform(1.5, 3))
        if rng.random() < 0.4:
            kiosk.nudge(pause=rng.choice([0, 2]))
            kiosk.wait()
        if rng.random() < 0.7:
            kiosk.remove()
            kiosk.wait(rng.choice([0, 0.4, 2]))
        heard = Counter(kiosk.heard())
        total += heard
        wrong += [number] * (heard["capture"] != 1)
    print(f"\n{count} placements at {fps} fps: {dict(total)}")
    assert wrong == []
    assert total["placed"] == count
