"""Runs each example in docs/subscribe.md, as written but for the port and kiosk, against the real daemon."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from deglare.mqtt import topics
from tests.support import require
from tests.support.kiosk import Kiosk, decode, write_documents
from tests.support.mosquitto import Listener, Mosquitto, free_port, wait_for, websockets

NODE_PACKAGES = "/usr/share/nodejs"
MANUAL = (Path(__file__).parents[2] / "docs/subscribe.md").read_text()
EXAMPLES = re.findall(r"^```(\w*)\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    require(shutil.which("mosquitto_sub") and shutil.which("tesseract"), "mosquitto-clients and tesseract")
    folder = tmp_path_factory.mktemp("manual")
    with (
        Mosquitto(folder, *websockets(port := free_port())) as broker,
        Listener(broker.url) as listener,
        Kiosk(folder, broker.url, write_documents(folder / "documents", count=1)),
    ):
        listener.wait_json(topics.STATUS, state="running")
        yield broker, listener, port


def saved_and_acknowledged(pattern):
    def check(folder, output, listener):
        if not re.search(r"\bok\b", output):  # printed once the file is whole
            return False
        saved = decode(min(folder.glob(pattern), key=os.path.getmtime).read_bytes())[1]["id"]
        acknowledged = {ack["sequence"] for ack in listener.json(topics.DELIVERY_COMMAND, action="ack")}
        results = listener.json(topics.CAPTURE_RESULT)
        return any(each["id"] == saved and each["sequence"] in acknowledged for each in results)

    return check


def one_pdf(folder, output, listener):
    if not output:  # one page, and then the pause
        listener.command("capture")
    return any(file.read_bytes().startswith(b"%PDF") for file in folder.glob("letters/*.pdf"))


# Debian's package has no bundle for browsers, so Node.js runs the page's script, and prints what it shows.
AS_A_PAGE = """const mqtt = require("mqtt"), { Blob } = require("node:buffer");
const set = (id) => (_, key, value) => console.log(id, value) ?? true;
const document = { getElementById: (id) => new Proxy({ src: "" }, { set: set(id) }) };
"""


# Each example, by a phrase in it: whether someone must be placing documents, and what shows that it worked.
CHECKS = {
    "-o inbox": (True, saved_and_acknowledged("inbox/*.ocr.png")),
    "--frames": (False, lambda folder, *_: len(list(folder.glob("frames/*.jpg"))) == 10),
    "--pdf": (False, one_pdf),
    "kiosk.captures()": (True, saved_and_acknowledged("inbox/*.ocr.png")),
    "kiosk.capture()": (False, saved_and_acknowledged("inbox/*.ocr.png")),
    "tesseract": (True, lambda _, output, __: len(re.findall(r"\b[aehiklnortb]{5}\b", output)) >= 15),
    "capture/result": (True, lambda _, output, __: output and json.loads(output.split("\n")[0])["sha256"]),
    "mosquitto_pub": (False, lambda _, __, listener: listener.json(topics.CAPTURE_RESULT, command_id=None)),
    "import paho": (True, saved_and_acknowledged("*.png")),
    "node:crypto": (True, saved_and_acknowledged("*.png")),
    "<script": (False, lambda _, output, __: "blob:" in output and "prompt" in output),
}


def test_no_example_goes_unchecked():
    assert [[phrase for phrase in CHECKS if phrase in code] for _, code in EXAMPLES] == [
        [each] for each in CHECKS
    ]


@pytest.mark.parametrize("phrase", CHECKS)
def test_example(running, tmp_path, phrase):
    broker, listener, websocket_port = running
    needs_documents, worked = CHECKS[phrase]
    language, code = next(example for example in EXAMPLES if phrase in example[1])
    code = code.replace("1883", str(broker.port)).replace("deglare/demo/", "deglare/k1/")
    if language == "html":
        code = AS_A_PAGE + re.search("<script>(.*)</script>", code, re.DOTALL)[1].replace(
            "9001", str(websocket_port)
        )
    runner = {"sh": ["sh", "-c"], "python": [sys.executable, "-c"]}.get(language, ["node", "-e"])
    require(runner[0] != "node" or Path(NODE_PACKAGES, "mqtt").is_dir(), "node-mqtt")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    output = tmp_path / "output"

    def done():
        if needs_documents and example.poll() is None:
            listener.command("capture")
        time.sleep(0.4)
        return worked(tmp_path, output.read_text(), listener)

    with output.open("w") as file:
        example = subprocess.Popen(
            [*runner, code],
            cwd=tmp_path,
            env=os.environ
            | {"PATH": path, "PYTHONUNBUFFERED": "1", "OMP_THREAD_LIMIT": "1", "NODE_PATH": NODE_PACKAGES},
            stdout=file,
            start_new_session=True,
        )
    try:
        wait_for(done, "the example to work")
        assert example.poll() in (None, 0)
    finally:
        if example.poll() is None:
            os.killpg(example.pid, signal.SIGKILL)
        example.wait()
