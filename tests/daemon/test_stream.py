"""The daemon as a subscriber sees it, through real Mosquitto."""

import hashlib
import json
import signal
import subprocess
from datetime import datetime
from pathlib import Path

import jsonschema
import pytest

from deglare.control.client import request
from deglare.imaging.mosaic import cell_min
from deglare.mqtt.messages import now
from tests.support import read_image
from tests.support.kiosk import GLARE, PAPER, SHAPE, Kiosk, decode
from tests.support.mosquitto import Listener, wait_for

SCHEMAS = Path(__file__).parents[2] / "docs/schemas"


def glare_level(half_size_image):
    return half_size_image.repeat(2, 0).repeat(2, 1)[GLARE][8:-8, 8:-8].mean()


def test_frames_are_cleaned_stamped_and_raw_only_on_request(kiosk, listener):
    with kiosk() as running:
        began = now()
        wait_for(lambda: len(listener.payloads("frame")) >= 3)
        (image, first), (_, second) = map(decode, listener.payloads("frame")[:2])
        assert image.shape == (SHAPE[0] // 2, SHAPE[1] // 2)
        assert glare_level(image) == pytest.approx(PAPER, abs=4)
        assert first["id"] < second["id"]
        assert began < datetime.fromisoformat(first["time"].replace("Z", "+00:00")) < now()
        assert not listener.payloads("frame/raw")

        assert listener.command("preview")["ok"]
        raw, stamp = decode(wait_for(lambda: listener.payloads("frame/raw"))[0])
        assert glare_level(raw) == pytest.approx(PAPER + 50, abs=4)
        assert stamp.pop("exposure")
        assert stamp in [decode(frame)[1] for frame in listener.payloads("frame")]

        status = wait_for(lambda: [each for each in listener.json("status") if each["fps"]])[-1]
        assert status["frame_size"] == [SHAPE[1], SHAPE[0]]
        assert 0 < status["latency_ms"]["p50"] <= status["latency_ms"]["p99"]
        assert request(running.runtime / "control.sock", "status")["model"] == "none"


def test_a_command_gives_an_image_then_its_result_and_nothing_secret_is_retained(kiosk, broker, listener):
    with kiosk() as running:
        listener.wait_json("status", state="running")
        reply = listener.command("capture", id="mine")
        result = listener.wait_json("capture/result", command_id="mine")
        (image,) = listener.payloads("capture/image")
        names = [message.topic for message in listener.messages]
        assert names.index("deglare/k1/capture/image") < names.index("deglare/k1/capture/result")
        assert image.startswith(b"\x89PNG") and hashlib.sha256(image).hexdigest() == result["sha256"]
        assert decode(image)[1]["id"] == result["id"] == reply["capture_id"]
        listener.wait_json("status", sequence=1, held=[1])
        assert running.outbox.stat().st_mode & 0o077 == 0

        with Listener(broker.url) as late:
            late.command("resend", sequence=1)
            assert late.wait_json("capture/result") == result
            retained = {message.topic for message in late.messages if message.retain}
        assert retained == {"deglare/k1/status", "deglare/k1/availability"}

        assert listener.command("ack", sequence=1)["ok"]
        assert not list(running.outbox.iterdir())
        assert listener.command("resend", sequence=1)["error"]["code"] == "not_held"
        listener.wait_json("event", event="placed")

    for name in ("status", "event", "reply", "capture/result"):
        schema = json.loads((SCHEMAS / f"{name.replace('/', '-')}.json").read_text())
        for message in listener.json(name):
            jsonschema.validate(message, schema)
            assert message["format"] == 1 and message["time"].endswith("Z")


def test_each_placement_gives_one_capture(kiosk, listener):
    with kiosk(capture={"automatic": True, "still_s": 0.2}, replay={"fps": 20, "hold_s": 0.8, "gap_s": 0.3}):
        wait_for(lambda: len(listener.json("event", event="removed")) >= 3)
        wait_for(lambda: len(listener.json("capture/result")) >= 3)
    events = [(each["event"], each.get("placement_id")) for each in listener.json("event")][:9]
    placements = [result["placement_id"] for result in listener.json("capture/result")]
    assert events == [(name, each) for each in placements[:3] for name in ("placed", "exposed", "removed")]
    assert len(set(placements)) == len(placements)


def test_pause_stops_frames_and_captures_even_through_a_crash(kiosk, listener):
    with kiosk() as running:
        listener.wait_json("status", state="running")
        assert listener.command("pause")["ok"]
        running.stop(signal.SIGKILL)
        wait_for(lambda: listener.payloads("availability") == [b"online", b"offline"], "the will")
        listener.messages.clear()
        running.start()
        listener.wait_json("status", state="paused")
        assert listener.command("capture")["error"]["code"] == "paused"
        assert not listener.payloads("frame")
        assert listener.command("resume")["ok"]
        wait_for(lambda: listener.payloads("frame"))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly(kiosk, listener, how):
    with kiosk() as running:
        wait_for(lambda: listener.payloads("frame"))
        assert running.stop(how) == 0
        assert "Traceback" not in running.log
        assert not (running.runtime / "control.sock").exists()
    wait_for(lambda: listener.payloads("availability") == [b"online", b"offline"])
    assert listener.json("status")[-1]["state"] == "stopped"


def test_frames_that_the_loop_is_too_slow_for_are_dropped_and_counted(kiosk, listener):
    with kiosk(frames={"max_fps": 2}, replay={"fps": 50}) as running:
        before = listener.wait_json("status", state="running")["dropped"]
        running.process.send_signal(signal.SIGSTOP)
        with pytest.raises(subprocess.TimeoutExpired):
            running.process.wait(1)
        running.process.send_signal(signal.SIGCONT)
        wait_for(lambda: listener.json("status")[-1]["dropped"] >= before + 45)


def test_real_frames_reach_mosquitto_sub_cleaned(tmp_path, broker, outside_data):
    carps = outside_data / "data/imx250mzr/carps.png"
    with Kiosk(tmp_path, broker.url, carps, model={"bundle": "installed"}, frames={"max_fps": 1}):
        command = ["mosquitto_sub", "-h", "127.0.0.1", "-p", str(broker.port), "-t", "deglare/k1/frame"]
        jpeg = subprocess.run(
            [*command, "-C", "1", "-N"], capture_output=True, timeout=120, check=True
        ).stdout
    cleaned, raw = decode(jpeg)[0], read_image(carps)
    assert cleaned.shape == (1024, 1224)
    # The reflection on the water is polarized, so nearly all that the darkest pixel removes must be gone.
    darkest = cell_min(raw)
    assert cleaned.mean() - darkest.mean() < 0.1 * (raw.mean() - darkest.mean())
    # The network removes more, since under film the darkest pixel keeps some glare. The fish must stay.
    fish = darkest > 150
    assert cleaned[fish].mean() > 0.75 * darkest[fish].mean()


def test_a_stack_of_like_invoices_gives_a_capture_each(tmp_path, broker, listener, outside_data):
    tables = {"capture": {"automatic": True}, "replay": {"hold_s": 2, "gap_s": 0}, "frames": {"max_fps": 0}}
    with Kiosk(tmp_path, broker.url, outside_data / "cases/kiosk/stack", **tables):
        listener.wait_json("capture/result", sequence=4)
    results = listener.json("capture/result")[:4]
    assert len({each["placement_id"] for each in results}) == 4
    assert len({decode(image)[0].tobytes() for image in listener.payloads("capture/image")[:4]}) == 4
