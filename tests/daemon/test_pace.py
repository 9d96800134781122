"""How fast a desk can work, at full size and with default settings. Timings are printed, never asserted."""

import json
import time
from itertools import pairwise

import numpy as np
import polanalyser
import pytest

from deglare.mqtt.capture_result import CaptureResult
from deglare.sensor import SENSOR_SHAPE
from tests.camera.helpers import daemon_on
from tests.placement.forms import Form, held, lay, pose
from tests.support.mosquitto import wait_for
from tests.support.virtual_camera import Knob, VirtualCamera

PAGES, IN_TURN = 12, 3


def polanalyser_s(mosaic):
    def once():
        began = time.monotonic()
        angles = polanalyser.demosaicing(mosaic, polanalyser.COLOR_PolarMono)
        polanalyser.cvtStokesToImin(polanalyser.calcStokes(angles, np.deg2rad([0, 45, 90, 135])))
        return time.monotonic() - began

    return float(np.median([once() for _ in range(7)]))


def heard_at(listener, name, **match):
    messages = [each for each in listener.messages if each.topic.endswith(name)]
    return [
        each.timestamp for each in messages if not match or match.items() <= json.loads(each.payload).items()
    ]


@pytest.mark.acceptance
def test_pages_a_minute_and_the_longest_pause(tmp_path, broker, listener):
    rng, scenes = np.random.default_rng(0), []
    form = Form(rng, SENSOR_SHAPE)
    for _ in range(IN_TURN):
        page = form.next_copy(rng)
        rig = scenes[0] if scenes else None
        scenes.append(lay(rng, page, pose(rng, page, SENSOR_SHAPE), SENSOR_SHAPE, "flat", rig=rig))
    camera = VirtualCamera(tmp_path / "camera")
    for number, scene in enumerate([*scenes, held(rng, scenes[0], reach_mm=12)]):
        camera.show_capture(scene.capture())
        (camera.folder / "scene").rename(tmp_path / f"scene{number}")
    camera.show(0.001, [0.013, 0.013])

    def until_exposed(number):
        """Seconds from putting a document down."""
        before, draft = len(listener.json("event", event="exposed")), camera.folder / "draft"
        draft.hardlink_to(tmp_path / f"scene{number}")
        draft.replace(camera.folder / "scene")
        camera[Knob.SCENE_VERSION] += 1
        began = time.monotonic()
        return wait_for(lambda: heard_at(listener, "event", event="exposed")[before:])[0] - began

    tables = {"capture": {"automatic": True}, "model": {"bundle": "installed"}}
    with daemon_on(camera, tmp_path, broker, fps=30, **tables):
        wait_for(lambda: len(listener.payloads("frame")) > 10)
        lying_s = [until_exposed(number % IN_TURN) for number in range(PAGES)]
        listener.wait_json("capture/result", sequence=PAGES)
        held_s = until_exposed(IN_TURN)
        listener.wait_json("capture/result", sequence=PAGES + 1)
    peer_s = polanalyser_s(scenes[0].frame())

    frames, results = heard_at(listener, "frame"), heard_at(listener, "capture/result")[:PAGES]
    clock = time.monotonic() - time.time()
    exposed = [CaptureResult(**each).time.timestamp() + clock for each in listener.json("capture/result")][
        :PAGES
    ]
    gaps = [
        (first, second) for first, second in pairwise(frames) if exposed[0] < second and first < results[-1]
    ]
    for_exposure = [any(first < each < second for each in exposed) for first, second in gaps]
    lengths = np.diff(gaps)[:, 0] / peer_s
    print(f"\npolanalyser: {1000 * peer_s:.0f} ms")
    print(f"pages a minute, each swapped at `exposed`: {60 * (PAGES - 1) / (results[-1] - results[0]):.0f}")
    print(f"from lying still to `exposed`: {np.median(lying_s):.2f} s; held: {held_s:.2f} s")
    print(f"longest pause ÷ polanalyser's, for processing: {lengths[~np.array(for_exposure)].max():.1f}")
    print(f"the same, for a sequence: {lengths[for_exposure].max():.1f}")
    first_s, *later_s = np.subtract(results, exposed)
    print(f"from the sequence to its result: first {first_s:.2f} s, then {np.median(later_s):.2f} s")
    assert len({each["placement_id"] for each in listener.json("capture/result")}) == PAGES + 1
