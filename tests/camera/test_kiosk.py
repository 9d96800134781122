"""From a document on the virtual platen to a subscriber, with automatic exposure and the shipped models."""

import pytest

from deglare_training.sim.scene import random_scene
from tests.camera.helpers import daemon_on
from tests.support.mosquitto import Listener, Mosquitto, wait_for

SHAPE = (768, 912)


@pytest.mark.parametrize(("kind", "model"), [("polarized", "mosaic"), ("mono", "grey")])
def test_each_placement_gives_one_capture(virtual, tmp_path, kind, model):
    blackfly = virtual(shape=SHAPE, kind=kind)
    scene = random_scene(4, SHAPE, kind="label", film="creased", banks=2)
    tables = {"capture": {"automatic": True}, "model": {"bundle": "none"}}
    blackfly.show(0.001, [0.013, 0.013])
    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker.url) as listener,
        daemon_on(blackfly, tmp_path, broker, **tables),
    ):
        listener.wait_json("status", exposure_us=12_000)
        blackfly.show_capture(scene.capture(polarized=kind == "polarized"))
        result = listener.wait_json("capture/result")
        status = listener.wait_json("status", sequence=1)
        blackfly.show(0.001, [0.013, 0.013])
        listener.wait_json("event", event="removed")
        frames = len(listener.payloads("frame"))
        wait_for(lambda: len(listener.payloads("frame")) > frames + 10, "the empty platen")
        assert [event["event"] for event in listener.json("event")] == ["placed", "exposed", "removed"]
        assert len(listener.json("capture/result")) == 1
    print(result, status)
    assert status["exposure_us"] < 8000
    assert sorted(result["corners"])[0] == pytest.approx(sorted(scene.corners.tolist())[0], abs=10)
