import errno
import hashlib
import json
import os
import time
from datetime import timedelta

import pytest

from deglare.config import Config
from deglare.config.mqtt import OutboxConfig
from deglare.daemon.faults import Faults
from deglare.delivery import outbox as module
from deglare.delivery.counter import CaptureCounter
from deglare.delivery.outbox import Outbox
from deglare.delivery.outbox_folder import claim_outbox, ledger_file
from deglare.delivery.send_queue import SendQueue
from deglare.errors import ConfigError
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import now

IMAGE = b"an image\nwith a line break" * 40
YEAR_S = 365 * 86400


def result(sequence, age_s=0, **more):
    sha256 = hashlib.sha256(IMAGE).hexdigest()
    time = now() - timedelta(seconds=age_s)
    return CaptureResult(id=f"c{sequence}", sequence=sequence, time=time, verdict="ok", sha256=sha256, **more)


def events(queue):
    said = [json.loads(message.payload) for message in iter(queue.next_event, None)]
    return [(event["event"], event.get("sequence")) for event in said]


def sequences(outbox):
    return [held.result.sequence for held in outbox.held()]


@pytest.fixture
def queue():
    return SendQueue()


@pytest.fixture
def open_outbox(tmp_path, tmp_path_factory, queue):
    ledger = tmp_path_factory.mktemp("state") / "k1.json"
    return lambda **settings: Outbox(tmp_path, OutboxConfig(**settings), queue, ledger)


@pytest.mark.parametrize("limit", [{"max_captures": 3}, {"max_megabytes": 0.0045}])
def test_what_the_broker_took_goes_first_and_every_loss_is_reported(open_outbox, queue, limit):
    outbox = open_outbox(**limit)
    for sequence in (1, 2, 3):
        outbox.put(result(sequence), IMAGE)
    outbox.mark(outbox.held()[1], "unheard")
    outbox.mark(outbox.held()[2], "taken")
    for sequence in (4, 5, 6):
        outbox.put(result(sequence), IMAGE)
    assert events(queue) == [("unacknowledged", 3), ("evicted", 2), ("evicted", 1)]
    assert sequences(outbox) == [4, 5, 6]


def test_expiry_deletes_the_file_and_says_so(open_outbox, queue, tmp_path):
    outbox = open_outbox()
    for sequence in (1, 2, 3):
        outbox.put(result(sequence), IMAGE)
    first, second, _ = outbox.held()
    outbox.mark(second, "taken")
    first.entry.stored_at = second.entry.stored_at = time.monotonic() - 300
    outbox.expire()
    assert events(queue) == [("expired", 1), ("unacknowledged", 2)]
    assert len(list(tmp_path.iterdir())) == 1


def test_a_restart_keeps_captures_their_progress_and_their_age(open_outbox, queue, tmp_path):
    before = open_outbox()
    for sequence, age_s in ((1, 0), (2, 0), (3, 57 * YEAR_S), (4, -YEAR_S)):  # the clock has stepped
        before.put(result(sequence, age_s), IMAGE)
    before.held()[0].entry.stored_at -= 301
    before.save()
    before.mark(before.held()[1], "taken")
    (tmp_path / "tmp123.partial").write_bytes(IMAGE)
    (tmp_path / "0000000005.new").write_bytes(b"\xff{")

    after = open_outbox()
    assert [(held.result.sequence, bool(held.due)) for held in after.held()] == [
        (2, False),
        (3, True),
        (4, True),
    ]
    assert after.read_image(after.held()[1]) == IMAGE
    assert events(queue) == [("evicted", 5), ("expired", 1)]
    assert len(list(tmp_path.iterdir())) == 3


def test_a_damaged_image_is_never_sent(open_outbox, queue):
    outbox = open_outbox()
    outbox.put(result(1), IMAGE)
    (held,) = outbox.held()
    held.path.write_bytes(held.path.read_bytes()[:-1])
    assert outbox.read_image(held) is None
    assert events(queue) == [("evicted", 1)]


def test_a_full_file_system_makes_room_like_a_full_outbox(open_outbox, queue, tmp_path, monkeypatch):
    def room_for_two(path, data, mode):
        if len(list(tmp_path.iterdir())) >= 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        path.write_bytes(data)

    monkeypatch.setattr(module, "write_atomically", room_for_two)
    outbox = open_outbox()
    for sequence in (1, 2, 3):
        outbox.put(result(sequence), IMAGE)
    assert (sequences(outbox), events(queue)) == ([2, 3], [("evicted", 1)])


def test_the_counter_catches_up_with_the_outbox_and_refuses_a_newer_format(tmp_path, queue):
    path = tmp_path / "ledger.json"
    CaptureCounter(path, [], Faults(queue.event).report).record(result(7, command_id="a"))
    CaptureCounter(path, [result(7, command_id="a"), result(8, command_id="b")], Faults(queue.event).report)
    counter = CaptureCounter(path, [], Faults(queue.event).report)
    assert (counter.sequence, [reply.id for reply, _ in counter.replies]) == (8, ["a", "b"])
    path.write_text('{"format": 2}')
    with pytest.raises(ConfigError, match="newer release"):
        CaptureCounter(path, [], Faults(queue.event).report)


def test_a_command_keeps_its_age_through_a_step_of_the_clock(tmp_path, queue):
    path = tmp_path / "count.json"
    CaptureCounter(path, [], Faults(queue.event).report).record(result(1, command_id="a"))
    stored = json.loads(path.read_text())
    stored["replies"][0]["time"] = (now() - timedelta(days=3)).isoformat()
    for age_s in (0, 900):
        path.write_text(json.dumps(stored | {"ages_s": [age_s]}))
        ((_, made_at),) = CaptureCounter(path, [], Faults(queue.event).report).replies
        assert age_s <= time.monotonic() - made_at < age_s + 300


def test_an_earlier_device_ids_captures_go_by_their_age_and_not_by_the_calendar(tmp_path, queue):
    folders = {"state_dir": tmp_path / "state", "runtime_dir": tmp_path / "run"}
    before, after = (Config.model_validate({"device": {"id": name, **folders}}) for name in ("old", "new"))
    with claim_outbox(before) as folder:
        outbox = Outbox(folder, before.outbox, queue, ledger_file(before))
        outbox.put(result(1), IMAGE)
        outbox.held()[0].entry.stored_at -= 301
        outbox.put(result(2, 57 * YEAR_S), IMAGE)
        os.utime(outbox.held()[1].path, (0, 0))
    with claim_outbox(after):
        assert [path.name for path in folder.iterdir()] == ["0000000002.new"]
