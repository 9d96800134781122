"""The page, in real Chromium."""

import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image, ImageFilter
from playwright.sync_api import expect

from deglare.config.mqtt import MqttConfig
from deglare.mqtt import topics
from deglare.mqtt.messages import Event
from deglare.viewer.web import serve_viewer
from tests.client.scripted_kiosk import ScriptedKiosk, picture
from tests.support.mosquitto import Mosquitto, wait_for
from tests.viewer.scenes import PRINT, flat_scene, is_painted, streaming


def colour_on_screen(locator, x, y):
    shot = Image.open(io.BytesIO(locator.screenshot())).convert("RGB")
    return shot.getpixel((int(x * shot.width), int(y * shot.height)))


def test_the_slider_divides_raw_from_cleaned(page, viewer, scripted):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with streaming(scripted, flat_scene(raw=240, cleaned=120)):
        page.goto(viewer)
        expect(page.locator("#raw")).to_be_visible()
        expect(page.locator("#notice")).to_be_hidden()
        stage = page.locator("#stage")
        assert [colour_on_screen(stage, x, 0.8)[0] for x in (0.4, 0.6)] == [240, 120]
        box = stage.bounding_box()
        assert box["width"] / box["height"] == pytest.approx(320 / 256, abs=0.01)
        page.mouse.click(box["x"] + 0.2 * box["width"], box["y"] + 0.9 * box["height"])
        assert [colour_on_screen(stage, x, 0.8)[0] for x in (0.18, 0.22)] == [240, 120]
        page.keyboard.press("End")
        assert colour_on_screen(stage, 0.9, 0.8)[0] == 240
    assert all(url.startswith(viewer) for url in requests)


def test_the_button_captures_and_unrecovered_regions_are_marked(page, viewer, scripted):
    page.goto(viewer)
    page.get_by_role("button", name="Capture", exact=True).click()
    expect(page.locator("#verdict")).to_have_text("OKready for OCR")

    scripted.take(
        image=picture(200, (400, 400)), verdict="retake", reasons=["glare"], unrecovered=[(200, 200, 40, 40)]
    )
    expect(page.locator("#verdict")).to_contain_text("glare hides")
    expect(page.locator("#chosen rect")).to_be_visible()
    image, mark = page.locator("#chosen img").bounding_box(), page.locator("#chosen rect").bounding_box()
    side = min(image["width"], image["height"])
    centre = (image["x"] + image["width"] / 2, image["y"] + image["height"] / 2)
    assert (mark["x"], mark["y"], mark["width"]) == pytest.approx((*centre, side / 10), abs=6)
    assert colour_on_screen(page.locator("#chosen img"), 0.52, 0.52) > (210, 0, 0)

    page.get_by_role("button", name="Capture 1: ok").click()
    expect(page.locator("#chosen rect")).to_have_count(0)
    page.locator("#chosen button").click()
    expect(page.locator("dialog img")).to_be_visible()
    page.keyboard.press("Escape")

    scripted.refusal = "the camera is unplugged"
    page.get_by_role("button", name="Capture", exact=True).click()
    expect(page.get_by_role("alert")).to_have_text("No capture: the camera is unplugged")
    assert scripted.heard("ack") == []  # the captures are still there for their real subscriber


def test_the_aid_leads_to_focus_and_tells_paper_from_glare(page, viewer, scripted):
    def blurred(radius):
        return np.asarray(Image.fromarray(PRINT).filter(ImageFilter.GaussianBlur(radius)))

    scene, scores = {topics.RAW_FRAME: PRINT.copy(), topics.FRAME: blurred(2.5)}, ["–"]
    scene[topics.RAW_FRAME][:64:2, ::2] = 255  # a glint, in one angle of the four
    with streaming(scripted, scene):
        page.goto(viewer)
        page.get_by_role("button", name="Focus and exposure").click()
        expect(page.locator("#exposure")).to_have_text("Well exposed: paper at 180 of 255, 6.3% clipped.")
        assert [is_painted(page, "#clipped", top, top + 0.2) for top in (0, 0.3)] == [True, False]
        for radius in (2.5, 1, 0):
            scene[topics.FRAME] = blurred(radius)
            expect(page.locator("#sharpness")).not_to_have_text(scores[-1])
            scores.append(page.locator("#sharpness").inner_text())
        assert int(scores[1]) + 5 < int(scores[2]) < 60 < int(scores[3])
        scene[topics.RAW_FRAME] = np.where(PRINT > 100, 255, 60).astype(np.uint8)
        expect(page.locator("#exposure")).to_contain_text("Too bright")


def test_it_says_who_is_away_and_recovers(page, tmp_path):
    broker = Mosquitto(tmp_path)
    notice, button = page.locator("#notice"), page.get_by_role("button", name="Capture", exact=True)
    with serve_viewer(MqttConfig(broker=broker.url), 0) as url:
        page.goto(url)
        expect(notice).to_contain_text("The broker is away")
        with broker:
            expect(notice).to_contain_text("No kiosk yet")
            with ScriptedKiosk(broker.url, repeats_status=True) as kiosk:
                kiosk.status(
                    fps=29.5, state="waiting", faults=[{"code": "camera", "message": "no camera found"}]
                )
                expect(notice).to_have_text("The camera gives no framesNo camera found")
                expect(page.locator("#readings")).to_contain_text("29.5 fps")
                kiosk.silent.set()
                wait_for(
                    lambda: (
                        kiosk.publish(topics.AVAILABILITY, topics.OFFLINE) or "offline" in notice.inner_text()
                    )
                )
                expect(notice).to_contain_text("k1 is offline")
                expect(page.locator("#readings")).not_to_contain_text("29.5")
                expect(button).to_be_disabled()
        expect(notice).to_contain_text("The broker is away")
        with broker, ScriptedKiosk(broker.url, repeats_status=True):
            expect(button).to_be_enabled()
    expect(notice).to_contain_text("The viewer has stopped")


def test_each_kiosk_has_a_tab_and_its_text_stays_text(page, viewer, broker, scripted):
    markup = "<img src=x onerror=alert(1)>"
    with ScriptedKiosk(broker.url, markup, repeats_status=True) as other:
        scripted.status(temperatures={"gpu": 51.0, "camera": 44.0})
        page.goto(viewer)
        page.get_by_role("button", name="k1").click()
        expect(page.locator("#readings")).to_contain_text("gpu 51 °C · camera 44 °C")
        page.get_by_role("button", name=markup).click()
        for name in (topics.STATUS, topics.EVENT, topics.CAPTURE_RESULT):
            other.publish(name, b'{"state": 7, "event": [')
        other.status(model=markup, temperatures={markup: 1.0}, faults=[{"code": markup, "message": markup}])
        other.publish(topics.EVENT, Event(event="fault", message=markup).model_dump_json())
        other.take(image=None, verdict="retake", reasons=[markup])
        for part in ("#faults", "#readings", "#events", "#verdict"):
            expect(page.locator(part)).to_contain_text(markup)
        expect(page.locator("img")).to_have_count(1)  # the logo
        page.get_by_role("button", name="Capture", exact=True).click()
        wait_for(lambda: other.heard("capture"))
    assert not scripted.heard("capture")


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_another_site_can_neither_look_nor_press(page, viewer, scripted):
    page.goto(viewer)
    expect(page.get_by_role("button", name="Capture", exact=True)).to_be_enabled()
    _, result = scripted.take()
    expect(page.locator("#chosen img")).to_be_visible()
    attempts = """async ([viewer, image]) => {
        const worked = (promise) => promise.then(() => true, () => false);
        const capture = `${viewer}capture?kiosk=k1`;
        await worked(fetch(capture, { method: "POST", mode: "no-cors" }));
        return [
            await worked(Object.assign(new Image(), { src: viewer + image }).decode()),
            await worked(fetch(`${viewer}state`).then((response) => response.json())),
            await worked(fetch(capture, { method: "POST", headers: { "X-Deglare-Viewer": 1 } })),
        ];
    }"""
    arguments = [viewer, f"image?kiosk=k1&sha256={result.sha256}"]
    assert page.evaluate(attempts, arguments) == [True] * 3  # from the viewer's own page
    with ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        for host in ("127.0.0.1", "localhost"):
            page.goto(f"http://{host}:{site.server_port}/")
            assert page.evaluate(attempts, arguments) == [False] * 3
        site.shutdown()
    assert len(scripted.heard("capture")) == 1
