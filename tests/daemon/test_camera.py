"""The daemon with a GenICam camera, through the real harvesters."""

from contextlib import closing
from pathlib import Path

import genicam
import pytest

from deglare.camera.genicam import GenICamCamera
from tests.camera.helpers import camera_processes, next_frame
from tests.support.kiosk import SHAPE, Kiosk, decode, glossy_page
from tests.support.mosquitto import wait_for
from tests.support.virtual_camera import Fault, VirtualCamera


def kiosk_with(camera, tmp_path, broker, **tables):
    for name, table in {"camera": camera.camera_config(fps=15), "lights": camera.lights_config()}.items():
        tables[name] = table.model_dump(mode="json", exclude_unset=True)
    return Kiosk(tmp_path, broker.url, None, **tables)


def test_frames_from_a_producer_that_we_did_not_write(tmp_path, broker, listener):
    viky = next(Path(genicam.__file__).parent.rglob("viky.cti"))
    with Kiosk(tmp_path, broker.url, None, camera={"producer": viky, "serial": "0"}) as kiosk:
        wait_for(lambda: len(listener.payloads("frame")) >= 3 or kiosk.process.poll() is not None)
        width, height = wait_for(lambda: listener.json("status", state="running"))[0]["frame_size"]
        assert decode(listener.payloads("frame")[0])[0].shape == (height // 2, width // 2)
        assert listener.command("capture")["ok"]


def test_a_document_is_put_down_captured_and_taken_away(tmp_path, broker, listener):
    camera = VirtualCamera(tmp_path / "camera", SHAPE)
    camera.show(0.002, [0.01, 0.01])
    with kiosk_with(camera, tmp_path, broker, capture={"automatic": True}) as kiosk:
        wait_for(lambda: listener.payloads("frame"))
        camera.show(0.002, [glossy_page(0) / 512] * 2)
        placed = listener.wait_json("event", event="placed")
        assert listener.wait_json("capture/result", placement_id=placed["placement_id"])["corners"]
        camera.show(0.002, [0.01, 0.01])
        listener.wait_json("event", event="removed", placement_id=placed["placement_id"])
        wait_for(lambda: listener.json("status")[-1]["temperatures"].get("camera") == pytest.approx(41.5))
        assert len(listener.json("capture/result")) == 1
        assert kiosk.stop() == 0
    assert camera.lit() == ()


def test_a_missing_camera_is_a_state_and_a_plain_one_gets_the_grey_model(tmp_path, broker, listener):
    camera = VirtualCamera(tmp_path / "camera", SHAPE, kind="mono")
    camera.fault = Fault.UNPLUGGED
    with kiosk_with(camera, tmp_path, broker, model={"bundle": "installed"}):
        listener.wait_json("event", event="fault", code="no_camera")
        guess = listener.wait_json("status", state="waiting")["model"]
        assert listener.command("capture")["error"]["code"] == "camera"
        camera.fault = Fault.NONE
        listener.wait_json("event", event="recovered", code="no_camera")
        wait_for(lambda: listener.payloads("frame"))
        assert listener.wait_json("status", state="running")["model"] != guess
        assert listener.payloads("availability") == [b"online"]


def test_a_gpio_error_after_a_crash_does_not_end_the_cameras_supervisor(tmp_path, monkeypatch):
    def unplugged(_):
        raise OSError(19, "No such device")

    monkeypatch.setattr("deglare.lights.gpio.switch_off", unplugged)
    virtual = VirtualCamera(tmp_path / "camera", SHAPE)
    with closing(GenICamCamera(virtual.camera_config(fps=15), virtual.lights_config())) as camera:
        next_frame(camera)
        (first,) = camera_processes()
        first.kill()
        wait_for(lambda: set(camera_processes()) - {first}, "a new camera process")
