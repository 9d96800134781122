"""From three placements on the real daemon, through `watch --pdf` and OCRmyPDF, to a searchable PDF."""

import json
import os
import re
import shutil
import subprocess

import pikepdf

from deglare import client
from deglare.client.binder import SPOOL
from tests.support import require
from tests.support.kiosk import Kiosk, write_documents
from tests.support.mosquitto import wait_for
from tests.support.watch import Watch


def test_three_placements_become_one_searchable_pdf_though_watch_is_killed(tmp_path, broker, listener):
    require(shutil.which("ocrmypdf"), "ocrmypdf")
    documents, inbox = write_documents(tmp_path / "documents", count=3), tmp_path / "inbox"
    record = listener.client.on_message

    def pause_after_three(*arguments):  # or the replay would lay down the first document again
        record(*arguments)
        if arguments[-1].topic.endswith("event") and len(listener.json("event", event="exposed")) == 3:
            listener.send(json.dumps({"id": "enough", "action": "pause"}))

    listener.client.on_message = pause_after_three
    kiosk = Kiosk(
        tmp_path, broker.url, documents, capture={"automatic": True}, replay={"hold_s": 3, "gap_s": 1}
    )
    kiosk.outbox.mkdir(parents=True)
    (kiosk.outbox / "paused").touch()
    with (
        kiosk,
        Watch(broker.url, inbox, "--pdf") as watcher,
        client.Kiosk(broker.url, "k1", acknowledge=False) as desk,
    ):
        wait_for(lambda: any(each["subscribers"] for each in listener.json("status", state="paused")))
        desk.begin("letter 7")
        listener.command("resume")
        wait_for(lambda: list((inbox / SPOOL).glob("*.page")), "the first page")
        watcher.kill()
        listener.wait_json("capture/result", sequence=3)
        watcher.start()
        wait_for(watcher.is_ready)
        desk.end("letter 7")
        (pdf,) = wait_for(lambda: list(inbox.glob("*_1_letter_7.pdf")), "the PDF")

    searchable, text = tmp_path / "searchable.pdf", tmp_path / "text"
    command = [
        "ocrmypdf",
        "--jobs=1",
        "--optimize=0",
        "--output-type=pdf",
        "--sidecar",
        text,
        pdf,
        searchable,
    ]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": ""})
    words = [set(re.findall(r"\b[aehiklnortb]{5}\b", page)) for page in text.read_text().split("\f")]
    assert len(words) == 3 and min(map(len, words)) >= 15 and len(set.union(*words)) >= 45
    with pikepdf.open(searchable) as opened:
        assert len(opened.pages) == 3
        assert any(
            isinstance(each, pikepdf.Dictionary) and each.get("/Type") == "/Font" for each in opened.objects
        )
