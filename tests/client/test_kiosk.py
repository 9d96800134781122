"""`deglare.client` against a real Mosquitto."""

import subprocess
import sys
import threading

import pytest

from deglare.client import Kiosk, KioskError, tracker
from deglare.errors import BrokerError, ConfigError
from deglare.mqtt import topics
from tests.client.scripted_kiosk import ScriptedKiosk, picture
from tests.support.mosquitto import Mosquitto, free_port, wait_for

PATIENCE_S = 60


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(tracker, "GRACE_S", 0.0)
    monkeypatch.setattr(tracker, "RETRY_S", 0.3)


@pytest.fixture
def reporting(scripted):
    """The kiosk publishes its status regularly, as a real one does."""
    stop = threading.Event()

    def report():
        while not stop.wait(0.1):
            scripted.status()

    threading.Thread(target=report).start()
    yield
    stop.set()


def test_importing_it_is_light():
    code = "import sys, deglare.client; print({'cv2', 'onnxruntime', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_capture_is_acknowledged_only_when_the_loop_comes_back(broker, scripted, protocol):
    with Kiosk(broker.url, protocol=protocol) as kiosk:
        image, result = scripted.take()
        captures = kiosk.captures(PATIENCE_S)
        first = next(captures)
        assert (first.device_id, first.image, first.result) == ("k1", image, result)
        kiosk.capture()  # a round trip, which an early ack would have gone before
        assert scripted.heard("ack") == []
        scripted.take(image=None, verdict="retake", reasons=["no_document"])
        assert next(captures).image is None
    wait_for(lambda: scripted.heard("ack") == [1])


def test_a_capture_that_the_program_failed_on_comes_again(broker, scripted, reporting):
    _, result = scripted.take()
    with Kiosk(broker.url) as kiosk:
        with pytest.raises(OSError, match="full"):
            for _ in kiosk.captures(PATIENCE_S):
                raise OSError("the disk is full")
        again = next(kiosk.captures(PATIENCE_S))
        assert again.result == result and scripted.heard("ack") == []
        kiosk.ack(again)
    wait_for(lambda: not scripted.held)


def test_gaps_are_fetched_and_duplicates_dropped(broker, scripted, reporting):
    sent = [scripted.take() for _ in range(10)]  # before the subscriber is there
    got = []
    with Kiosk(broker.url) as kiosk:
        sent.append(scripted.take(lose=[topics.CAPTURE_IMAGE]))
        sent.append(scripted.take(lose=[topics.CAPTURE_RESULT]))
        sent.append(scripted.take())
        scripted.deliver(sent[-1])
        for capture in kiosk.captures(PATIENCE_S):
            got.append((capture.image, capture.result))
            if len(got) == 13:
                scripted.deliver(sent[0])
                sent.append(scripted.take())
            if len(got) == 14:
                kiosk.ack(capture)
                break
    assert sorted(got, key=lambda capture: capture[1].sequence) == sent
    wait_for(lambda: not scripted.held)


def test_it_outlasts_the_broker(broker, scripted, reporting):
    with Kiosk(broker.url) as kiosk:
        broker.kill()
        _, result = scripted.take(lose=[topics.CAPTURE_IMAGE, topics.CAPTURE_RESULT])
        broker.start()
        assert next(kiosk.captures(PATIENCE_S)).result == result


def test_it_outlasts_malformed_messages(broker, scripted):
    events = []
    with Kiosk(broker.url, on_event=lambda *event: events.append(event)) as kiosk:
        for name in (topics.STATUS, topics.CAPTURE_RESULT, topics.REPLY, topics.EVENT):
            for payload in (b"\xff", b"[]", b'{"held": ', b"[" * 100_000):
                scripted.publish(name, payload)
        scripted.publish(topics.EVENT, b'{"event": "from a later release"}')
        _, result = scripted.take()
        assert next(kiosk.captures(PATIENCE_S)).result == result
    assert events == [("k1", {"event": "from a later release"})]


def test_asking_for_a_capture_leaves_the_others_for_the_loop(broker, scripted):
    with Kiosk(broker.url) as kiosk:
        _, other = scripted.take()
        scripted.loses_ordered_captures = True
        asked = kiosk.capture()
        assert (asked.image, asked.result) == scripted.held[2]
        assert next(kiosk.captures(PATIENCE_S)).result == other


def test_a_capture_that_cannot_be_had_says_why(broker, scripted):
    scripted.refusal = "the camera is unplugged"
    with Kiosk(broker.url, "k1") as kiosk, pytest.raises(KioskError, match="unplugged"):
        kiosk.capture()
    with ScriptedKiosk(broker.url, "k2"), Kiosk(broker.url) as kiosk:
        wait_for(lambda: len(kiosk._session.inbox.online) == 2)
        with pytest.raises(KioskError, match=r"several.*k1.*k2"):
            kiosk.capture()


def test_an_account_that_may_not_give_commands_is_told(tmp_path):
    (tmp_path / "password").write_text("secret\n")
    acl = "user kiosk\ntopic readwrite #\nuser reader\ntopic read #\n"
    with (
        Mosquitto(tmp_path, users={"kiosk": "secret", "reader": "secret"}, acl=acl) as broker,
        ScriptedKiosk(broker.url, username="kiosk", password_file=tmp_path / "password"),
        Kiosk(broker.url, username="reader", password_file=tmp_path / "password") as kiosk,
        pytest.raises(BrokerError, match="operator"),
    ):
        kiosk.capture()


def test_mistakes_show_at_once():
    with pytest.raises(BrokerError, match="cannot reach"), Kiosk(f"mqtt://127.0.0.1:{free_port()}"):
        pass
    with pytest.raises(ConfigError, match="username"):
        Kiosk("mqtt://127.0.0.1", user_name="reader")
    with pytest.raises(ConfigError, match=r"device\.id"):
        Kiosk("mqtt://127.0.0.1", "front/#")


def test_a_slow_loop_gets_the_newest_frame(broker, scripted):
    with Kiosk(broker.url) as kiosk:
        frames = kiosk.frames(PATIENCE_S)
        scripted.publish(topics.FRAME, b"first", retain=True)  # so that it waits for the subscription
        assert next(frames).image == b"first"
        for shade in range(20):
            scripted.publish(topics.FRAME, picture(shade))
        kiosk.capture()  # by now all twenty have come
        assert next(frames).image == picture(19)


def test_an_error_in_the_programs_callback_is_not_blamed_on_the_message(broker, scripted, caplog):
    with Kiosk(broker.url, on_event=lambda *_: int("a bug")) as kiosk:
        scripted.publish(topics.EVENT, b'{"event": "placed"}')
        kiosk.capture()
    assert "on_event failed" in caplog.text and "malformed" not in caplog.text


def test_a_name_still_gets_everything_from_a_kiosk_of_the_last_release(broker, scripted, reporting):
    _, result = scripted.take()
    with Kiosk(broker.url, name="ocr") as kiosk:
        capture = next(kiosk.captures(PATIENCE_S))
        kiosk.ack(capture)
    wait_for(lambda: not scripted.held)
    assert capture.result == result
    assert {key for command in scripted.commands for key in command.model_fields_set} == {
        "format",
        "action",
        "sequence",
    }
