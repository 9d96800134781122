"""A long day at the desk, through the daemon and the virtual camera: nothing missed, misfiled or repeated."""

import json
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

import cv2
import numpy as np
import pytest

from tests.camera.helpers import daemon_on
from tests.placement.forms import Form, held, lay, nudged, pose, swept
from tests.support.kiosk import decode
from tests.support.mosquitto import wait_for
from tests.support.virtual_camera import VirtualCamera

SHAPE, DPI, FPS = (512, 640), 125, 20
STILL_S, HAND_WAIT_S = 0.25, 0.2
MISSED_AFTER_FRAMES = 10 * FPS
EMPTY = (0.001, [0.013, 0.013])
SLACK = 6


@dataclass
class Visit:
    """One document, and what its owner does with it."""

    like: bool
    """It differs from the last in one digit."""
    bare_before: bool
    exact: bool
    action: str
    """`plain`, `held`, `nudged`, `swept` (a hand passes) or `lifted` (as soon as it is `placed`)."""
    views: list
    numbers: list
    """For each way that it lay: where its number is in the frame, and how that looks."""
    placements: list = field(default_factory=list)


def number_of(scene):
    x, y, width, height = cv2.boundingRect(scene.outline(scene.page.lines[0][1]).astype(np.float32))
    box = np.s_[y - 2 : y + height + 2, x - 2 : x + width + 2]
    return box, scene.reflectance[box].astype(np.float32)


def visits(count, seed):
    rng, rig, form, last = np.random.default_rng(seed), None, None, None
    for number in range(count):
        like = number % 2 == 1
        form = form if like else Form(rng, SHAPE, DPI)
        page, exact = form.next_copy(rng), like and rng.random() < 0.5
        homography = last.homography if exact else pose(rng, page, SHAPE, DPI)
        scene = last = lay(rng, page, homography, SHAPE, rig=rig)
        rig = rig or scene
        action = str(
            rng.choice(["plain", "held", "nudged", "swept", "lifted"], p=[0.5, 0.15, 0.15, 0.1, 0.1])
        )
        scenes = [held(rng, scene)] if action == "held" else [scene]
        if action == "nudged":
            scenes += [last := nudged(rng, scene)]
        elif action == "swept":
            scenes += [swept(rng, scene)]
        views = [each.capture() for each in scenes]
        yield Visit(like, rng.random() < 0.3, exact, action, views, [number_of(scene), number_of(last)])


class Desk:
    def __init__(self, camera, listener):
        self.camera, self.listener, self.visit = camera, listener, None
        self.frames, self.exposed, self.removed, self.lifted = 0, set(), set(), threading.Event()
        self.record, listener.client.on_message = listener.client.on_message, self.hear

    def hear(self, client, data, message):
        if message.topic.endswith("/frame"):
            self.frames += 1
            return
        self.record(client, data, message)
        event = json.loads(message.payload) if message.topic.endswith("/event") else {}
        if event.get("event") == "placed":
            self.visit.placements.append(event["placement_id"])
            if self.visit.action == "lifted" and not self.lifted.is_set():
                time.sleep(int(event["placement_id"][0], 16) * 0.004)  # before, during or after the exposures
                self.camera.show(*EMPTY)
                self.lifted.set()
        elif event.get("event") in ("exposed", "removed"):
            getattr(self, event["event"]).add(event.get("placement_id"))

    def wait(self, frames, until=lambda: False):
        """The daemon's own frames are the clock, so that a loaded machine only makes the day longer."""
        last = self.frames + frames
        wait_for(lambda: until() or self.frames >= last, "live frames")

    def put_down(self, visit):
        if self.visit and (visit.bare_before or self.visit.action == "lifted"):
            self.camera.show(*EMPTY)
            self.wait(MISSED_AFTER_FRAMES, lambda: self.removed.issuperset(self.visit.placements))
        self.lifted.clear()
        self.visit = visit
        self.camera.show_capture(visit.views[0])

    def finish(self, visit):
        """It returns as soon as the document may be lifted, so the next one comes during its processing."""
        if visit.action == "lifted":
            self.wait(MISSED_AFTER_FRAMES, self.lifted.is_set)
        else:
            self.wait(MISSED_AFTER_FRAMES, lambda: self.exposed.intersection(visit.placements))
        if visit.action in ("nudged", "swept"):
            self.camera.show_capture(visit.views[1])
            if visit.action == "swept":
                self.wait(2)
                self.camera.show_capture(visit.views[0])
            self.wait(round(FPS * STILL_S) + 3)
            # Frames flow during a comparison too. A reply shows that the loop is through with one: first
            # with the live frame's, and then with that of the sequence which glare may have called for.
            for _ in range(3):
                self.listener.command("resume")
                self.wait(1)
        visit.views = []


def likeness(image, result, visit):
    """How well the capture shows this visit's number, where that lay."""
    height, width = image.shape
    corners = np.float32([(0, 0), (width, 0), (width, height), (0, height)]) - 0.5
    to_frame = cv2.getPerspectiveTransform(corners, np.float32(result["corners"]))
    frame = cv2.warpPerspective(cv2.GaussianBlur(image, (0, 0), 0.8), to_frame, SHAPE[::-1])
    frame = np.pad(frame.astype(np.float32), SLACK)
    return max(
        cv2.matchTemplate(
            frame[rows.start : rows.stop + 2 * SLACK, columns.start : columns.stop + 2 * SLACK],
            number,
            cv2.TM_CCOEFF_NORMED,
        ).max()
        for (rows, columns), number in visit.numbers
    )


def score(done, listener):
    results = listener.json("capture/result")
    images = {stamp["id"]: image for image, stamp in map(decode, listener.payloads("capture/image"))}
    wrong = {"missed": [], "misfiled": [], "twice": []}
    for index, visit in enumerate(done):
        own = [each for each in results if each["placement_id"] in visit.placements and each["item"] == 1]
        if not own or len({each["placement_id"] for each in own}) < len(visit.placements):
            wrong["missed"].append(index)
        if len(visit.placements) > 1 or any(each["verdict"] == "ok" for each in own[:-1]):
            wrong["twice"].append(index)
        for result in own:
            if result["id"] in images and result["corners"]:
                near = range(max(index - 1, 0), min(index + 2, len(done)))
                shown = max(near, key=lambda other: likeness(images[result["id"]], result, done[other]))
                wrong["misfiled"] += [index] * (shown != index)
    return wrong, Counter(" ".join([each["verdict"], *each["reasons"]]) for each in results)


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("count", [20, pytest.param(500, marks=pytest.mark.acceptance)])
def test_every_placement_is_captured_once_and_as_itself(tmp_path, broker, listener, count):
    camera = VirtualCamera(tmp_path / "camera", SHAPE)
    camera.show(*EMPTY)
    desk, done = Desk(camera, listener), []
    capture = {"automatic": True, "still_s": STILL_S, "hand_wait_s": HAND_WAIT_S}
    with daemon_on(camera, tmp_path, broker, FPS, capture=capture, frames={"scale": 0.1}) as kiosk:
        wait_for(lambda: desk.frames)
        for visit in visits(count, seed=count):  # each is rendered while the last lies on the platen
            if done:
                desk.finish(done[-1])
            desk.put_down(visit)
            done.append(visit)
        desk.finish(done[-1])
        last = listener.command("capture")["sequence"]
        listener.wait_json("capture/result", sequence=last)
        listener.messages[:] = [each for each in listener.messages if b'"command_id":"' not in each.payload]
        assert "Traceback" not in kiosk.log
    wrong, verdicts = score(done, listener)
    kinds = Counter(visit.action for visit in done)
    print(f"\n{count} placements {dict(kinds)}, {sum(visit.like for visit in done)} of them like forms")
    print(f"results: {dict(verdicts)}")
    for name, indices in wrong.items():
        print(name, len(indices), [(index, done[index].action, done[index].like) for index in indices])
    assert wrong["missed"] == wrong["misfiled"] == []
    assert len(wrong["twice"]) <= max(0.02 * count, 1)
