"""`deglare watch --pdf`: which pages make a PDF, and that a kill loses none."""

from datetime import timedelta
from pathlib import Path

import pikepdf
import pytest

from deglare.client import ReceivedCapture, binder
from deglare.client.binder import Binder
from deglare.client.inbox import Outline
from deglare.mqtt.messages import Account, now
from tests.client.scripted_kiosk import make_capture, picture
from tests.support.command import deglare
from tests.support.mosquitto import wait_for
from tests.support.small_kiosk import SmallKiosk

START = now()


def page(sequence, at_s=0, **fields):
    image, result = make_capture(sequence, **fields)
    return ReceivedCapture("k1", result.model_copy(update={"time": START + timedelta(seconds=at_s)}), image)


def status(sequence, owed=0, transaction=None):
    outline = Outline(sequence=sequence, subscribers={"pdf": Account(owed=owed)}, transaction=transaction)
    return lambda device_id: outline


def shades(file):
    with pikepdf.open(file) as pdf:
        images = [pikepdf.PdfImage(next(iter(each.Resources.XObject.values()))) for each in pdf.pages]
        return [image.as_pil_image().getpixel((0, 0)) for image in images]


def open_binder(folder, *pages, skip_blank=False):
    opened = Binder(folder, "pdf", 30, 0o600, skip_blank)
    for each in pages:
        opened.add(each)
    return opened


def bound(opened, outline, **options):
    return [shades(pdf.file) for pdf in opened.bind(outline, **options)]


def test_a_pause_or_a_transaction_ends_a_pdf_and_late_pages_find_their_place(tmp_path):
    pages = [
        page(1),
        page(3, 40),
        page(4, 100),
        page(5, 101, transaction="../A 7"),
        page(6, 900, transaction="../A 7"),
    ]
    opened = open_binder(tmp_path, *pages)
    assert bound(opened, status(6, owed=1)) == bound(opened, lambda device_id: None) == []
    opened.add(page(2, 20))
    assert bound(opened, status(6, transaction="../A 7"), last_call=True) == [[1, 2, 3], [4]]
    assert bound(opened, status(6)) == [], "its last page may still be in the works"
    opened.note_end("k1", "../A 7", 6)
    assert bound(opened, status(6)) == [[5, 6]]
    assert len(list(tmp_path.glob("k1_*_5__A_7.pdf"))) == 1 and not list((tmp_path / binder.SPOOL).iterdir())


def test_a_good_capture_replaces_its_own_retake_and_no_other(tmp_path):
    bad = {"verdict": "retake", "reasons": ["glare"]}
    pages = [
        *(page(1, placement_id="a", **bad), page(2, placement_id="a")),
        page(3, placement_id="b", **bad),
        *(page(4, placement_id="c", items=2, **bad), page(5, placement_id="c", item=2, items=2)),
        *(page(6, **bad), page(7)),
        *(page(8, placement_id="d", **bad), page(9, placement_id="d", blank=True)),
    ]
    assert bound(open_binder(tmp_path, *pages, skip_blank=True), status(9), last_call=True) == [
        [2, 3, 4, 5, 6, 7]
    ]


def test_pages_have_their_true_size_and_their_own_bytes(tmp_path):
    jpeg = picture(7, (400, 200), "JPEG")
    pages = [page(1, image=picture(9, (377, 754)), dpi=188.5), page(2, image=jpeg)]
    (made,) = open_binder(tmp_path, *pages).bind(status(2), last_call=True)
    with pikepdf.open(made.file) as pdf:
        assert [[float(side) for side in each.MediaBox][2:] for each in pdf.pages] == [[144, 288], [842, 421]]
    assert jpeg in made.file.read_bytes()


@pytest.mark.parametrize("steps", range(3))
def test_a_kill_while_binding_gives_the_pdf_exactly_once(tmp_path, monkeypatch, steps):
    opened, unlink, left = open_binder(tmp_path, page(1), page(2)), Path.unlink, iter(range(steps))

    def dying(path, missing_ok=False):
        if path.suffix != ".partial" and next(left, None) is None:
            raise KeyboardInterrupt
        unlink(path, missing_ok)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "unlink", dying)
        bound(opened, status(2), last_call=True)
    assert bound(open_binder(tmp_path), status(2), last_call=True) == []
    assert [shades(file) for file in tmp_path.glob("*.pdf")] == [[1, 2]]


def test_a_folder_for_another_program_gets_only_good_pages_that_it_may_read(broker, tmp_path):
    with SmallKiosk(tmp_path, broker.url) as kiosk:
        kiosk.take(picture(1), verdict="retake", reasons=["blur"])
        kiosk.take(picture(2))
        options = ["--pdf", "--only-ok", "--mode", "640", "--count", 2]
        done = deglare("watch", "--broker", broker.url, "-o", tmp_path / "consume", *options)
        assert done.returncode == 0 and "retake (blur)  not saved" in done.stdout, done.stderr
        wait_for(lambda: not kiosk.outbox.held())
    (file,) = tmp_path.glob("consume/*.pdf")
    assert shades(file) == [2]
    modes = [path.stat().st_mode & 0o777 for path in (file, file.parent, file.parent / binder.SPOOL)]
    assert modes == [0o640, 0o750, 0o700]
