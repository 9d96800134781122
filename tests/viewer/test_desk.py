"""The page as someone at a desk uses it: several kiosks, small print, a keyboard and small screens."""

import re

import pytest
from playwright.sync_api import expect

from deglare.config.mqtt import MqttConfig
from deglare.mqtt import topics
from deglare.mqtt.messages import Event, Status
from deglare.viewer import kiosk_view
from deglare.viewer.web import serve_viewer
from tests.client.scripted_kiosk import ScriptedKiosk, picture
from tests.support.mosquitto import Mosquitto, wait_for
from tests.viewer.scenes import PRINT, flat_scene, is_painted, streaming


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_page(page, url):
    page.goto(url)
    expect(button(page, "Capture")).to_be_enabled()


def test_nothing_of_one_kiosk_shows_under_another(page, viewer, broker, scripted):
    scene = {topics.RAW_FRAME: PRINT, topics.FRAME: PRINT}
    with ScriptedKiosk(broker.url, "k2", repeats_status=True) as other, streaming(scripted, scene):
        other.status(state="paused")
        open_page(page, viewer + "#kiosk=k1")
        button(page, "Focus and exposure").click()
        expect(page.locator("#exposure")).to_contain_text("paper at")
        scripted.refusal = "the camera is unplugged"
        button(page, "Capture").click()
        expect(page.get_by_role("alert")).to_be_visible()

        button(page, "k2").click()
        expect(page.locator("#notice")).to_contain_text("Paused")
        assert not any(is_painted(page, each) for each in ("#loupe", "#histogram", "#cleaned", "#raw"))
        assert [page.locator(each).inner_text() for each in ("#sharpness", "#exposure")] == ["–", ""]
        assert page.get_by_role("alert").count() == 0

        other.client.on_message = None  # so that its command stays under way
        button(page, "Capture").click()
        expect(button(page, "Capture")).to_be_disabled()
        button(page, "k1").click()
        expect(page).to_have_title("k1 · Deglare")
        assert button(page, "Capture").is_enabled()
        scripted.take()
        expect(page.get_by_role("alert")).to_be_hidden()


def test_an_inspected_capture_stays_zooms_saves_and_goes_when_it_expires(page, viewer, scripted, monkeypatch):
    open_page(page, viewer)
    image, _ = scripted.take(image=picture(200, (1200, 1600)))
    page.locator("#enlarge").click()
    large, view = page.locator("dialog img"), page.locator("#zoom-view")
    width = large.bounding_box()["width"]
    for _ in range(2):
        button(page, "Zoom in").click()
    view.hover()
    page.mouse.wheel(0, -150)
    expect(page.locator("#zoom-level")).to_have_text("3.4×")
    before = large.bounding_box()
    assert before["width"] > 3 * width
    page.mouse.down()
    page.mouse.move(400, 300, steps=3)
    page.mouse.up()
    assert large.bounding_box()["x"] < before["x"] - 100

    scripted.take()
    button(page, "Close").click()
    expect(button(page, "Capture 2: ok")).to_have_attribute("aria-pressed", "false")
    with page.expect_download() as download:
        page.get_by_role("link", name="Save").click()
    assert re.fullmatch(r"k1_\w+\.\d+Z_1\.ocr\.png", download.value.suggested_filename)
    assert download.value.path().read_bytes() == image
    button(page, "Newest").click()
    expect(page.locator("#capture-facts")).to_contain_text("No. 2")

    page.locator("#enlarge").click()
    expect(large).to_be_visible()
    monkeypatch.setattr(kiosk_view, "CAPTURES_KEPT_S", 0)
    expect(page.locator("dialog")).to_be_hidden()
    expect(page.locator("main img, dialog img")).to_have_count(0)


def test_it_prompts_shows_items_and_transactions_and_pauses(page, viewer, scripted):
    prompt, placed = page.locator("#prompt"), {"placement_id": "p", "frame_size": (320, 256)}
    with streaming(scripted, flat_scene(240, 120)):
        open_page(page, viewer)
        for platen, words in {
            "empty": "Place a document",
            "moving": "Hold it still",
            "hand": "Take your",
        }.items():
            scripted.status(platen=platen)
            expect(prompt).to_contain_text(words)
        scripted.status(platen="still", transaction="order 7", **placed)
        scripted.publish(topics.EVENT, Event(event="exposed", placement_id="p").model_dump_json())
        expect(prompt).to_have_text("You may lift it")
        expect(page.locator("#transaction")).to_have_text("Transaction order 7")
        both = {
            "placement_id": "p",
            "items": 2,
            "transaction": "order 7",
            "corners": [(9, 9), (90, 9), (90, 60), (9, 60)],
        }
        scripted.take(verdict="retake", reasons=["covered"], **both)
        scripted.take(item=2, **both)
        expect(page.locator("#capture-facts")).to_contain_text("item 2 of 2 · order 7")
        expect(page.locator("#outline polygon")).to_have_count(2)
        expect(prompt).to_contain_text("hides print")
        button(page, "Pause").click()
        expect(page.locator("#notice")).to_contain_text("Paused")
        button(page, "Resume").click()
        expect(page.locator("#notice")).to_be_hidden()


def test_each_absence_has_its_own_words(page, tmp_path):
    (secret := tmp_path / "secret").write_text("mistyped")
    login, notice = {"username": "operator", "password_file": secret}, page.locator("#notice")
    # With persistence, the retained `online` outlasts the broker, and no will is ever published.
    settings = [
        "persistence true",
        f"persistence_location {tmp_path}/",
        "autosave_on_changes true",
        "autosave_interval 1",
    ]
    with (
        Mosquitto(tmp_path, *settings, users={"operator": "right"}) as broker,
        serve_viewer(MqttConfig(broker=broker.url, **login), 0) as url,
    ):
        page.goto(url + "#kiosk=k9")
        expect(notice).to_contain_text("The broker refuses the login")
        secret.write_text("right")
        with ScriptedKiosk(broker.url, repeats_status=True, **login) as kiosk:
            expect(button(page, "k1")).to_be_visible()
            expect(notice).to_contain_text("k9 is not here")
            button(page, "k1").click()
            kiosk.status(state="stopped", faults=[{"code": "stopped", "message": "the model is damaged"}])
            expect(notice).to_have_text("k1 stopped on an errorThe model is damaged")
            kiosk.status()
            expect(button(page, "Capture")).to_be_enabled()
            broker.kill()
        broker.start()
        expect(page.locator("#broker")).to_have_class("dot bad")
        expect(page.locator("#broker")).to_have_class("dot good")
        assert "gone silent" in notice.inner_text() and button(page, "Capture").is_disabled()


def test_the_keyboard_keeps_its_place(page, viewer, scripted):
    open_page(page, viewer)
    button(page, "Capture").press("Enter")
    for name in ("Capture", "k1", "Capture 1: ok", "Enlarge"):
        target = page.locator("#enlarge") if name == "Enlarge" else button(page, name)
        if name != "Capture":
            target.focus()
        wait_for(lambda: scripted.sequence)
        sequence = scripted.take()[1].sequence
        scripted.status(faults=[{"code": "hot", "message": "hot"}] * (sequence % 2))
        expect(button(page, f"Capture {sequence}: ok")).to_be_visible()
        expect(page.locator("#faults li")).to_have_count(sequence % 2)
        expect(target).to_be_focused()


@pytest.mark.parametrize(("width", "height"), [(1024, 600), (360, 740)])
def test_it_fits_a_small_screen_and_a_finger(page, viewer, scripted, width, height):
    page.set_viewport_size({"width": width, "height": height})
    for number in range(12):
        scripted.client.publish(
            f"deglare/desk-{number}/status", Status(state="stopped").model_dump_json(), 1, True
        )
    scripted.status(faults=[{"code": "overdue", "message": "deliveries are overdue " * 9}])
    open_page(page, viewer + "#kiosk=k1")
    expect(page.locator("nav button")).to_have_count(13)
    button(page, "Focus and exposure").click()
    scripted.take()
    button(page, "Capture 1: ok").click()
    size = page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]")
    assert size[0] <= width and (size[1] <= height or width < 860)
    tab = button(page, "k1").bounding_box()
    assert 0 <= tab["x"] <= width - tab["width"]
    boxes = [each.bounding_box() for each in page.locator("button:visible, a:visible").all()]
    assert min(min(box["width"], box["height"]) for box in boxes) >= 44


def test_what_was_read_is_shown(page, viewer, scripted):
    open_page(page, viewer)
    zone = {"type": "TD3", "lines": ["P<UTOERIKSSON<<ANNA"], "valid": True, "given_names": "ANNA"}
    scripted.take(mrz=zone, barcodes=[{"format": "QRCode", "text": "<b>7</b>", "base64": "", "corners": []}])
    expect(page.locator("#read dt")).to_have_text(["TD3, valid", "Given names", "QRCode"])
    expect(page.locator("#read dd")).to_have_text(["P<UTOERIKSSON<<ANNA", "ANNA", "<b>7</b>"])
