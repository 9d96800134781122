"""The viewer without a browser."""

import json
import subprocess
import sys
import tempfile
import time
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from deglare.client import ReceivedCapture
from deglare.config.mqtt import MqttConfig
from deglare.errors import InputError
from deglare.mqtt.messages import now
from deglare.mqtt.stamp import stamp
from deglare.viewer import fleet, kiosk_view
from deglare.viewer.pairing import PATIENCE, Pairing
from deglare.viewer.web import serve_viewer
from tests.client.scripted_kiosk import make_capture, picture
from tests.support.mosquitto import Mosquitto, wait_for
from tests.support.small_kiosk import noise


def ask(url, method="GET", **headers):
    try:
        return build_opener(ProxyHandler({})).open(Request(url, headers=headers, method=method))
    except HTTPError as error:
        return error


def test_it_serves_only_its_own_page_and_by_its_own_name(viewer):
    page = ask(viewer)
    assert page.status == 200 and page.headers["Cache-Control"] == "no-store"
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert ask(viewer, Host="localhost:9999").status == 200  # through an SSH tunnel
    assert ask(viewer, Host="localhost.example.com").status == 403
    assert ask(viewer + "capture?kiosk=k1", "POST").status == 403
    for path in ("../web.py", "%2e%2e/web.py", "capture?kiosk=k1", "image?kiosk=k1&sha256=0"):
        assert ask(viewer + path).status == 404


def test_what_needs_a_login_at_the_broker_needs_a_key_here(tmp_path):
    (tmp_path / "password").write_text("secret")
    with Mosquitto(tmp_path, users={"operator": "secret"}) as broker:
        login = ["--broker", broker.url, "--username", "operator", "--password-file", tmp_path / "password"]
        command = [sys.executable, "-m", "deglare", "view", "--port", "0", *login]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as view:
            try:
                url = view.stdout.readline().split()[1]
                wait_for(lambda: json.load(ask(url + "state"))["broker"]["problem"] is None)
                for path in ("/", "/state", "/" + "x" * 22 + "/state"):
                    assert ask(urlsplit(url)._replace(path=path).geturl()).status == 403
            finally:
                view.terminate()


def test_a_large_image_reaches_no_temporary_file(viewer, scripted, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    wait_for(lambda: json.load(ask(viewer + "state"))["kiosks"])
    image, result = scripted.take(image=noise(0, side=2000))
    wait_for(lambda: json.load(ask(viewer + "state"))["kiosks"][0]["captures"])
    assert ask(f"{viewer}image?kiosk=k1&sha256={result.sha256}").read() == image


def test_a_busy_port_is_named(viewer, broker):
    with (
        pytest.raises(InputError, match="--port"),
        serve_viewer(MqttConfig(broker=broker.url), urlsplit(viewer).port),
    ):
        pass


def test_raw_frames_are_asked_for_only_while_a_page_wants_them(viewer, scripted, monkeypatch):
    monkeypatch.setattr(fleet, "PREVIEW_EVERY_S", 0.0)
    monkeypatch.setattr(fleet, "FRAME_WAIT_S", 0.0)
    wait_for(lambda: json.load(ask(viewer + "state"))["kiosks"])
    for _ in range(2):
        assert ask(viewer + "frame?kiosk=k1").status == 204
    time.sleep(1.2)  # the viewer's own round
    ask(viewer + "capture?kiosk=k1", "POST", **{"X-Deglare-Viewer": "1"})
    assert [command.action for command in scripted.commands] == ["preview", "preview", "capture"]


def test_frames_are_paired_by_exposure():
    time = now()

    def frame(shade, exposure):
        return picture(shade, kind="JPEG", comment=stamp(exposure, time))

    pairing = Pairing()
    for shade, exposure, is_raw in [(1, 1, True), (2, 2, True), (3, 1, False), (4, 3, False)]:
        pairing.add(frame(shade, exposure), is_raw)
    assert (pairing.newest.raw, pairing.newest.cleaned) == (frame(1, 1), frame(3, 1))
    for _ in range(PATIENCE):
        assert pairing.newest.raw
        pairing.add(frame(5, 4), False)
    assert (pairing.newest.raw, pairing.newest.cleaned) == (b"", frame(5, 4))
    for junk in (b"", picture(0), picture(0, kind="JPEG"), picture(0, kind="JPEG", comment="[]")):
        with pytest.raises(ValueError, match="not a JPEG with an id"):
            pairing.add(junk, False)


def test_captures_are_few_and_are_forgotten():
    view = kiosk_view.KioskView()
    for sequence in range(20):
        image, result = make_capture(sequence)
        view.add_capture(ReceivedCapture("k1", result, image), now=sequence)
    assert len(view.describe(20)["captures"]) == kiosk_view.CAPTURES_SHOWN
    view.forget_old_captures(now=18.5 + kiosk_view.CAPTURES_KEPT_S)
    assert view.describe(20)["captures"] == [result]
