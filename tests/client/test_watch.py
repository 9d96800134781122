"""`deglare watch`, run as users run it."""

import json
import subprocess
import sys

import pytest

from deglare.client import Kiosk, ReceivedCapture, subscription
from deglare.client.watcher import Saving, Watcher, print_event
from deglare.errors import InputError
from deglare.mqtt import topics
from tests.client.scripted_kiosk import make_capture, picture
from tests.support.mosquitto import wait_for
from tests.support.small_kiosk import SmallKiosk
from tests.support.watch import Watch


def watch(broker, *arguments):
    command = [sys.executable, "-m", "deglare", "watch", "--broker", broker.url, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_it_saves_privately_and_then_acknowledges(broker, scripted, tmp_path):
    scripted.take()
    jpeg, result = scripted.take(image=picture(9, kind="JPEG"))
    scripted.take(image=None, verdict="retake", reasons=["no_document"])
    scripted.status()
    done = watch(broker, "-o", tmp_path / "inbox", "--count", 3)
    assert done.returncode == 0, done.stderr
    assert "k1  capture 3  retake (no_document)" in done.stdout
    files = sorted((tmp_path / "inbox").iterdir())
    assert [file.name.rsplit("_")[-1] for file in files] == [
        *("1.json", "1.ocr.png", "2.json", "2.ocr.jpg", "3.json")
    ]
    assert files[3].read_bytes() == jpeg and json.loads(files[2].read_text())["id"] == result.id
    assert not any(path.stat().st_mode & 0o077 for path in [*files, tmp_path / "inbox"])
    wait_for(lambda: not scripted.held)


def test_without_a_folder_it_acknowledges_nothing(broker, scripted):
    line = json.loads(watch(broker, "--capture", "--json").stdout)
    assert (line["device_id"], line["id"], line["file"]) == ("k1", scripted.held[1][1].id, None)
    assert scripted.heard("ack") == []


def test_it_saves_frames_and_says_when_too_few_came(broker, scripted, tmp_path):
    scripted.publish(topics.FRAME, picture(5, kind="JPEG"), retain=True)
    done = watch(broker, "--frames", "-o", tmp_path / "frames", "--count", 2, "--timeout", 2)
    assert done.returncode == 7 and "only 1 of 2 frames" in done.stderr
    assert [file.read_bytes() for file in (tmp_path / "frames").iterdir()] == [picture(5, kind="JPEG")]


def test_a_capture_that_could_not_be_saved_is_not_acknowledged(broker, scripted, tmp_path):
    scripted.take()
    scripted.status()
    with Kiosk(broker.url) as kiosk:
        watcher = Watcher(Saving(tmp_path / "inbox"), None, as_json=False)
        (tmp_path / "inbox").rmdir()
        (tmp_path / "inbox").touch()
        with pytest.raises(InputError, match="cannot save"):
            watcher.take_captures(kiosk, 1, 60)
        kiosk.capture()  # a round trip, which an ack would have gone before
    assert scripted.heard("ack") == []


@pytest.mark.parametrize("device_id", ["..", "../up", "-rf", "a\0b", "é" * 300, ""])
def test_a_device_id_names_no_path(tmp_path, device_id):
    image, result = make_capture(1)
    path = ReceivedCapture(device_id, result, image).save(tmp_path)
    assert path.parent == tmp_path and path.name[0] not in ".-" and path.read_bytes() == image


def test_text_from_the_broker_cannot_drive_the_terminal(capsys):
    print_event("k1", {"event": "fault", "message": "\x1b[2J\nall is well"})
    assert capsys.readouterr().err == "k1  fault  \\x1b[2J\\nall is well\n"


def test_the_installed_password_goes_only_to_the_installed_broker(tmp_path, monkeypatch):
    monkeypatch.setattr(subscription, "OPERATOR", tmp_path / "operator.toml")
    subscription.OPERATOR.write_text('[mqtt]\nbroker = "mqtt://127.0.0.1:1884"\nusername = "operator"\n')
    assert subscription.subscriber_config(None, None, broker=None).username == "operator"
    assert subscription.subscriber_config(None, None, broker="mqtts://elsewhere.example").username is None


def test_a_watcher_that_keeps_running_has_a_lasting_name_and_names_its_gap(broker, tmp_path):
    with SmallKiosk(tmp_path, broker.url) as kiosk, Watch(broker.url, tmp_path / "inbox") as watcher:
        (name,) = wait_for(lambda: kiosk.names)
        watcher.kill()
        kiosk.take()
        kiosk.take()
        kiosk.age(25 * 3600)
        kiosk.take()
        kiosk.age(3600)
        watcher.start()
        wait_for(lambda: not kiosk.outbox.held() and "captures 1 to 2 of 'k1' are lost" in watcher.log)
        wait_for(lambda: not kiosk.subscribers.readings()["subscribers"][name].lost)
        assert kiosk.names == {name} and len(list(watcher.folder.iterdir())) == 2
        watcher.kill()
        assert watch(broker, "-o", watcher.folder, "--leave").stdout == f"{name} has left k1.\n"
        assert kiosk.names == set()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--name", "a"], "add -o"),
        (["--pdf"], "add -o"),
        (["--leave"], "needs --name"),
        (["-o", "DIR", "--mode", "rw"], "octal"),
        (["-o", "DIR", "--name", "front desk"], "letters, digits"),
    ],
)
def test_options_that_cannot_work_are_refused(broker, tmp_path, arguments, said):
    done = watch(broker, *(tmp_path if each == "DIR" else each for each in arguments))
    assert done.returncode in (3, 4) and said in done.stderr


def test_it_works_without_what_windows_lacks(broker, scripted, tmp_path):
    code = """import os, sys
import paho.mqtt.client, PIL.Image, platformdirs, psutil, pydantic, tempfile, uuid, zoneinfo
sys.platform = "win32"
for name in ("geteuid", "getuid", "fchmod", "chown", "eventfd"):
    delattr(os, name)
sys.modules.update(dict.fromkeys(["fcntl", "harvesters", "genicam", "cv2", "numpy", "onnxruntime"]))
platformdirs.user_state_path = platformdirs.user_runtime_path = lambda name: Path(name)
from pathlib import Path
from deglare.client import Kiosk
with Kiosk(sys.argv[1]) as kiosk:
    kiosk.capture().save(sys.argv[2])
"""
    subprocess.run([sys.executable, "-c", code, broker.url, tmp_path / "inbox"], check=True, timeout=120)
    assert len(list((tmp_path / "inbox").iterdir())) == 2
