"""Whose a capture is, and that every placement gets one, whatever happens meanwhile."""

import errno
import json
import time
from dataclasses import replace

import numpy as np
import pytest

from deglare.calibration import Calibration
from deglare.daemon import capture_worker, captures
from deglare.daemon.meanwhile import Meanwhile
from deglare.delivery.outbox import Outbox
from deglare.errors import CameraError
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import now
from tests.support.kiosk import SHAPE, glossy_page
from tests.support.mosquitto import wait_for


def shaken(documents):
    return [replace(documents[0], reasons=("motion",))]


def placement(listener, number, event="placed"):
    return wait_for(lambda: listener.json("event", event=event)[number:], event)[0].get("placement_id")


def let_frames_pass(platen, count=10):
    last = platen.frames + count
    wait_for(lambda: platen.frames >= last)


@pytest.fixture
def disk(monkeypatch):
    """Clear `has_room` to fill it."""

    class Disk:
        has_room = False

    def put(*arguments, put=Outbox.put):
        if not Disk.has_room:
            raise OSError(errno.ENOSPC, "No space left on device")
        put(*arguments)

    monkeypatch.setattr(Outbox, "put", put)
    monkeypatch.setattr(capture_worker, "STORE_AGAIN_S", 0.1)
    return Disk


def test_frames_flow_and_the_next_document_is_exposed_while_one_is_processed(
    running, platen, pipeline, gpu, listener
):
    pipeline.open.clear()
    with running(automatic=True):
        for number in range(2):
            platen.pixels = glossy_page(number)
            assert placement(listener, number, "exposed") == placement(listener, number)
        frames = len(listener.payloads("frame"))
        wait_for(lambda: len(listener.payloads("frame")) > frames + 2)
        listener.wait_json("status", state="capturing", platen="still")
        assert not listener.json("capture/result")
        pipeline.open.set()
        for number in range(2):
            listener.wait_json(
                "capture/result", sequence=number + 1, placement_id=placement(listener, number)
            )
    events = [each["event"] for each in listener.json("event")]
    assert events == ["placed", "exposed", "removed", "placed", "exposed"]
    assert len(gpu.threads) == 1
    assert gpu.exact == 3, "one trial at the start, and the two captures"


def test_a_full_queue_delays_the_exposure_and_loses_no_placement(running, platen, pipeline, listener):
    pipeline.open.clear()
    with running(automatic=True):
        for number in range(captures.MAX_JOBS + 2):
            platen.pixels = glossy_page(number)
            placement(listener, number, "exposed" if number < captures.MAX_JOBS else "placed")
        assert platen.sequences == captures.MAX_JOBS
        pipeline.open.set()
        listener.wait_json("capture/result", sequence=captures.MAX_JOBS + 2)
    results = listener.json("capture/result")
    assert [each["placement_id"] for each in results] == [placement(listener, n) for n in range(len(results))]
    assert [each["reasons"] for each in results[-2:]] == [["motion"], []]


@pytest.mark.parametrize("automatic", [True, False])
def test_a_command_just_after_a_swap_belongs_to_the_new_placement(running, platen, listener, automatic):
    platen.pixels = glossy_page(0)
    with running(automatic=automatic):
        first = placement(listener, 0, "exposed" if automatic else "placed")
        platen.before_sequence = lambda: setattr(platen, "pixels", glossy_page(1))
        reply = listener.command("capture")
        result = listener.wait_json("capture/result", id=reply["capture_id"])
        assert result["placement_id"] == placement(listener, 1) != first
        let_frames_pass(platen)
        assert platen.sequences == 1 + automatic
        platen.before_sequence = platen.clear
        reply = listener.command("capture")
        result = listener.wait_json("capture/result", id=reply["capture_id"])
        assert (result["placement_id"], result["reasons"]) == (None, ["no_document"])


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_document_that_is_lifted_too_soon_gives_retake(running, platen, pipeline, listener, when):
    platen.pixels = glossy_page(0)
    if when == "before":
        platen.before_sequence = platen.clear
    else:
        pipeline.alter = lambda documents: platen.clear() or let_frames_pass(platen) or shaken(documents)
    with running(automatic=True):
        result = listener.wait_json("capture/result", placement_id=placement(listener, 0))
    assert (result["verdict"], result["reasons"]) == ("retake", ["motion"])
    assert result["sha256"] and len(listener.json("capture/result")) == 1


@pytest.mark.parametrize("automatic", [True, False])
@pytest.mark.parametrize(("moves", "reasons"), [(2, []), (9, ["motion"])])
def test_a_sequence_that_moved_is_taken_again(running, pipeline, listener, automatic, moves, reasons):
    pipeline.alter = lambda documents: shaken(documents) if pipeline.calls <= moves else documents
    with running(automatic=automatic):
        if not automatic:
            listener.wait_json("status", state="running")
            listener.command("capture")
        assert listener.wait_json("capture/result", sequence=1)["reasons"] == reasons
        assert pipeline.calls == 3


@pytest.mark.parametrize(("reasons", "count"), [((), 1), (("covered",), 2)])
def test_a_held_document_is_captured_again_when_the_hand_moves_only_after_retake(
    running, platen, pipeline, listener, reasons, count
):
    pipeline.alter = lambda documents: [replace(documents[0], reasons=reasons * (pipeline.calls == 1))]
    held = glossy_page(0)
    held[300:, 400:440] = 60
    platen.pixels = held
    with running(automatic=True, hand_wait_s=0.2):
        listener.wait_json("status", platen="hand")
        listener.wait_json("capture/result")
        let_frames_pass(platen)
        assert platen.sequences == 1
        platen.pixels = glossy_page(0)
        let_frames_pass(platen)
        listener.wait_json("capture/result", sequence=count, placement_id=placement(listener, 0))
        assert platen.sequences == count


def test_each_item_is_a_capture_and_the_reply_names_the_first(running, pipeline, listener):
    pipeline.alter = lambda documents: [replace(documents[0], item=item, items=2) for item in (1, 2)]
    with running():
        listener.wait_json("status", state="running")
        reply = listener.command("capture")
        listener.wait_json("capture/result", sequence=2)
    first, second = listener.json("capture/result")
    assert (reply["capture_id"], first["item"], second["item"]) == (first["id"], 1, 2)
    assert first["id"] != second["id"]
    assert first["placement_id"] == second["placement_id"] == placement(listener, 0)


def test_a_retake_that_is_due_waits_out_a_pause(running, platen, pipeline, listener):
    pipeline.open.clear()
    pipeline.alter = lambda documents: shaken(documents) if pipeline.calls == 1 else documents
    platen.pixels = glossy_page(0)
    with running(automatic=True):
        placement(listener, 0, "exposed")
        assert listener.command("pause")["ok"]
        pipeline.open.set()
        wait_for(lambda: len(listener.json("status", state="paused", platen=None)) > 2)
        assert platen.sequences == 1 and not listener.json("capture/result")
        listener.command("resume")
        assert listener.wait_json("capture/result")["verdict"] == "ok"


def test_a_capture_is_stored_once_there_is_room(running, platen, disk, listener):
    platen.pixels = glossy_page(0)
    with running(automatic=True):
        listener.wait_json("event", event="fault", code="capture_failed")
        assert listener.command("capture")["error"]["code"] == "failed"
        platen.clear()
        gone = placement(listener, 0, "removed")
        disk.has_room = True
        assert listener.wait_json("capture/result", sequence=1, placement_id=gone)["verdict"] == "ok"
        listener.wait_json("event", event="recovered", code="capture_failed")
    assert len(listener.json("capture/result")) == 1


def test_a_document_that_breaks_the_pipeline_gets_a_result_and_the_kiosk_goes_on(running, pipeline, listener):
    pipeline.alter = lambda documents: 1 / 0
    with running(automatic=True):
        result = listener.wait_json("capture/result", placement_id=placement(listener, 0))
        assert (result["reasons"], result["sha256"]) == (["failed"], None)
        assert listener.command("capture")["error"]["code"] == "failed"
        listener.wait_json("event", event="fault", code="capture_failed")
        pipeline.alter = lambda documents: documents
        assert listener.command("capture")["sequence"] == 2


def test_a_camera_that_fails_every_sequence_leaves_the_live_frame(running, platen, listener):
    def fail():
        raise CameraError("the camera delivered no whole frame in time")

    platen.pixels, platen.before_sequence = glossy_page(0), fail
    with running(automatic=True):
        assert listener.wait_json("capture/result", placement_id=placement(listener, 0))["sha256"]
        let_frames_pass(platen)
        assert platen.sequences == captures.CAMERA_TRIES


def test_a_stop_finishes_what_was_exposed(running, platen, pipeline, listener, tmp_path):
    pipeline.open.clear()
    pipeline.alter = shaken
    platen.pixels = glossy_page(0)
    with running(automatic=True):
        exposed = placement(listener, 0, "exposed")
    (stored,) = (tmp_path / "run").rglob("0000000001.*")
    assert json.loads(stored.read_bytes().partition(b"\n")[0])["placement_id"] == exposed


def test_a_calibration_that_no_longer_fits_is_dropped_at_once(running, platen, listener):
    """As after a change of the camera's region. By the old one, this page is the empty platen."""
    platen.pixels = np.pad(np.full((200, 300), 140, np.uint8), ((92, 92), (106, 106)), constant_values=8)
    grid = platen.pixels[2::4, 2::4] / (255 * 4)
    platen.calibration = Calibration(shape=SHAPE, platen=grid.tolist())
    with running():
        listener.wait_json("status", platen="empty")
        let_frames_pass(platen)
        assert not listener.json("event", event="placed")
        platen.calibration = None
        placement(listener, 0)


def test_a_captures_time_is_that_of_its_sequence(running, platen, listener, monkeypatch):
    shown_at = []
    monkeypatch.setattr(Meanwhile, "show", lambda *_: shown_at.append(now()) or time.sleep(0.01))
    platen.pixels = glossy_page(0)
    with running(automatic=True):
        result = CaptureResult(**listener.wait_json("capture/result", sequence=1))
    assert result.time <= shown_at[-1]
