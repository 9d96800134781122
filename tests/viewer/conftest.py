import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from deglare.config.mqtt import MqttConfig
from deglare.viewer.web import serve_viewer
from tests.client.scripted_kiosk import ScriptedKiosk
from tests.support import require

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
expect.set_options(timeout=60_000)


@pytest.fixture
def scripted(broker):
    with ScriptedKiosk(broker.url, repeats_status=True) as scripted:
        yield scripted


@pytest.fixture
def viewer(broker):
    with serve_viewer(MqttConfig(broker=broker.url), 0) as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=OFFLINE, timeout=120_000
        )


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors
