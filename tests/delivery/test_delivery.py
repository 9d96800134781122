"""Captures through brokers that limit, deny, stall or vanish."""

import hashlib
import json
import signal

import psutil
import pytest

from tests.support.kiosk import Kiosk, decode, write_documents
from tests.support.mosquitto import Listener, Mosquitto, wait_for

NO_FRAMES = {"max_fps": 0}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A noisy page, whose PNG is over a megabyte."""
    return write_documents(tmp_path_factory.mktemp("large"), count=1, shape=(1536, 2048), noise=6)


def capture(listener):
    listener.wait_json("status", state="running")
    reply = listener.command("capture")
    return listener.wait_json("capture/result", id=reply["capture_id"])


@pytest.mark.parametrize(
    ("limit", "protocol", "signature"),
    [
        (16_000_000, "5", b"\x89PNG"),
        (1_000_000, "5", b"\xff\xd8"),
        (1_000_000, "3.1.1", b"\xff\xd8"),
    ],
)
def test_an_image_is_fitted_to_the_broker(tmp_path, large, limit, protocol, signature):
    with (
        Mosquitto(tmp_path, f"max_packet_size {limit}") as broker,
        Listener(broker.url, protocol=protocol) as listener,
        Kiosk(tmp_path, broker.url, large, mqtt={"protocol": protocol}, frames=NO_FRAMES),
    ):
        result = capture(listener)
        (image,) = listener.payloads("capture/image")
        assert image.startswith(signature) and len(image) < limit
        assert hashlib.sha256(image).hexdigest() == result["sha256"]
        assert decode(image)[1]["id"] == result["id"]
        assert listener.payloads("availability") == [b"online"]


def test_past_a_readable_quality_the_image_goes_whole_in_parts(tmp_path, large):
    with (
        Mosquitto(tmp_path, "max_packet_size 20000") as broker,
        Listener(broker.url) as listener,
        Kiosk(tmp_path, broker.url, large, frames={"scale": 1, "max_fps": 1}),
    ):
        result = capture(listener)
        image = b"".join(part.partition(b"\n")[2] for part in listener.payloads("capture/image/part"))
        assert image.startswith(b"\x89PNG") and hashlib.sha256(image).hexdigest() == result["sha256"]
        listener.wait_json("event", event="fault", code="frame_too_large")
        assert not listener.payloads("capture/image")
        assert listener.payloads("availability") == [b"online"]


def test_a_flood_of_resend_stops_neither_status_nor_frames(tmp_path, large):
    with (
        Mosquitto(tmp_path) as broker,  # it announces no limit, so each resend makes a JPEG
        Listener(broker.url, names=["status", "frame", "reply", "capture/result"]) as listener,
        Kiosk(tmp_path, broker.url, large, frames={"scale": 0.25, "max_fps": 5}),
    ):
        for _ in range(3):
            capture(listener)
        listener.messages.clear()

        def all_came_during_the_flood():
            listener.send('{"action": "resend"}')
            counts = [len(listener.payloads(name)) for name in ("status", "frame", "capture/result")]
            return min(counts) >= 4

        wait_for(all_came_during_the_flood)


def test_a_denied_capture_is_reported_and_the_password_shows_nowhere(tmp_path, documents):
    acl = "user all\ntopic #\nuser kiosk\ntopic deglare/k1/+\n"
    (secret := tmp_path / "secret").write_text("hunter2")
    login = {"username": "kiosk", "password_file": "secret"}
    with (
        Mosquitto(tmp_path, users={"kiosk": "hunter2", "all": "hunter2"}, acl=acl) as broker,
        Listener(broker.url, username="all", password_file=secret) as listener,
        Kiosk(tmp_path, broker.url, documents, mqtt=login, outbox={"expiry_s": 3}) as kiosk,
    ):
        listener.wait_json("status", state="running")
        listener.command("capture")
        listener.wait_json("event", event="denied", sequence=1)
        listener.wait_json("event", event="expired", sequence=1)
        assert "capture/image" in listener.wait_json("event", event="fault", code="denied")["message"]
        process = psutil.Process(kiosk.process.pid)
        seen = [kiosk.log, process.cmdline(), process.environ(), [each.payload for each in listener.messages]]
        assert "hunter2" not in str(seen)


def test_it_waits_for_a_broker_and_then_delivers_what_it_took(kiosk, broker):
    broker.kill()
    with kiosk(capture={"automatic": True}) as running:
        wait_for(lambda: "Capture 1" in running.log and "no_broker" in running.log)
        broker.start()
        with Listener(broker.url) as listener:
            listener.wait_json("status", held=[1], faults=[])
            assert listener.command("resend")["resent"] == [1]
            assert listener.wait_json("capture/result", sequence=1)["sha256"]
        broker.pause()
        assert running.stop() == 0, "a stalled broker must not hold up the end"


def test_a_crash_loses_no_capture_and_repeats_no_number_or_command(kiosk, listener):
    with kiosk() as running:
        listener.wait_json("status", state="running")
        first = listener.command("capture", id="once")
        result = listener.wait_json("capture/result")
        listener.command("ack", sequence=listener.command("capture")["sequence"])
        running.stop(signal.SIGKILL)
        wait_for(lambda: listener.payloads("availability")[-1] == b"offline")
        listener.messages.clear()
        running.start()
        listener.wait_json("status", state="running", sequence=2, held=[1])
        assert listener.command("capture", id="once")["capture_id"] == first["capture_id"]
        listener.command("resend", sequence=1)
        assert listener.wait_json("capture/result") == result
        assert listener.command("capture")["sequence"] == 3
        assert running.stop() == 0
        assert json.loads((running.state / "ledgers/k1.json").read_text()) == {
            "format": 1,
            "sequence": 3,
            "replies": [],
        }


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_malformed_and_retained_commands_never_stop_the_stream(kiosk, listener, protocol):
    listener.send(json.dumps({"id": "old", "action": "pause"}), retain=True).wait_for_publish(30)
    bad = [
        b"\xff\xfe",
        b"null",
        b"[]",
        b"{" * 4000,
        b'{"action": {}}',
        b'{"id": "\\ud800"}',
        bytes(3_000_000),
    ]
    with kiosk(mqtt={"protocol": protocol}):
        assert listener.wait_json("reply", id="old")["error"]["code"] == "retained"
        for payload in [*bad * 5, b""]:
            listener.send(payload)
        assert listener.command("preview")["ok"]
        assert len(listener.json("reply", ok=False)) == 1 + len(bad) * 5
        wait_for(lambda: listener.payloads("frame/raw"))
        assert listener.payloads("availability") == [b"online"]
