"""The delivery rules on their own, against a network that loses and repeats messages at random."""

import json

from hypothesis import given
from hypothesis import strategies as st

from deglare.client import inbox
from deglare.client.inbox import Inbox
from deglare.client.tracker import AT_ONCE, RETRY_S
from deglare.mqtt import topics
from tests.client.scripted_kiosk import make_capture

MAX_WAITING = 20


class Wire:
    """`copies` says how often each message in turn arrives; after that, once."""

    def __init__(self, copies=(), acknowledge=True):
        self.inbox = Inbox(acknowledge)
        self.inbox.streaming = True
        self.inbox.receive("k", topics.AVAILABILITY, topics.ONLINE, 0)
        self.copies = iter(copies)
        self.held, self.newest, self.now = {}, 0, 0.0

    def send(self, name, payload):
        for _ in range(next(self.copies, 1)):
            self.inbox.receive("k", name, payload, self.now)

    def take(self):
        self.newest += 1
        self.held[self.newest] = make_capture(self.newest)
        self.deliver(self.newest)

    def deliver(self, sequence):
        image, result = self.held[sequence]
        if image:
            self.send(topics.CAPTURE_IMAGE, image)
        self.send(topics.CAPTURE_RESULT, result.model_dump_json().encode())

    def second(self):
        self.now += 1
        self.send(topics.STATUS, json.dumps({"sequence": self.newest, "held": list(self.held)}).encode())
        commands = self.inbox.due_commands(self.now)
        for _, command in commands:
            action, sequence = command.action, command.sequence
            if next(self.copies, 1) and sequence in self.held:
                self.deliver(sequence) if action == "resend" else self.held.pop(sequence)
        return commands

    def work(self):
        done = []
        while capture := self.inbox.next_capture(self.now):
            assert (capture.image, capture.result) == self.held[capture.result.sequence]
            self.inbox.finish(capture, self.now)
            done.append(capture.result.sequence)
        return done


@given(st.lists(st.sampled_from([0, 0, 1, 2]), min_size=40, max_size=200), st.integers(1, 50))
def test_every_capture_comes_exactly_once_and_is_acknowledged(copies, count):
    wire, got = Wire(copies), []
    for _ in range(count):
        wire.take()
    while wire.held:
        wire.second()
        got += wire.work()
        assert wire.now < 2000
    assert sorted(got) == list(range(1, count + 1))


def test_a_stalled_program_costs_bounded_memory_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(inbox, "MAX_WAITING", MAX_WAITING)
    wire = Wire()
    for _ in range(3 * MAX_WAITING):
        wire.take()
        assert wire.second() == []
    assert len(wire.inbox.waiting) == MAX_WAITING
    got = wire.work()
    while wire.held:
        assert sum(each.command.action == "resend" for each in wire.second()) <= AT_ONCE
        got += wire.work()
    assert got == list(range(1, 3 * MAX_WAITING + 1))


def test_a_kiosk_that_counts_from_one_again_loses_nothing():
    wire = Wire()
    wire.take()
    assert wire.work() == [1]
    wire.second()
    wire.newest, wire.copies = 0, iter([0, 0])
    wire.take()
    for _ in range(int(RETRY_S) + 5):
        wire.second()
    assert wire.work() == [1]


def test_a_capture_that_is_gone_for_good_is_reported_once(caplog):
    wire = Wire()
    wire.second()
    wire.take()
    wire.newest += 1
    for _ in range(3 * int(RETRY_S)):
        wire.second()
    assert [record.args[0] for record in caplog.records] == [[2]]


def test_an_onlooker_sends_nothing():
    wire = Wire([0, 0], acknowledge=False)
    wire.take()
    wire.take()
    assert wire.work() == [2]
    assert [wire.second() for _ in range(5)] == [[]] * 5


def test_a_result_whose_image_did_not_fit_is_never_acknowledged():
    wire = Wire()
    image, result = make_capture(1)
    bare = result.model_copy(update={"sha256": None, "verdict": "retake", "reasons": ["too_large"]})
    wire.newest, wire.held[1] = 1, (None, bare)
    wire.deliver(1)
    assert wire.work() == [1]
    for _ in range(3 * int(RETRY_S)):
        wire.second()
    assert wire.held and wire.work() == []
    wire.held[1] = image, result  # the broker's limit has been raised
    for _ in range(int(RETRY_S) + 1):
        wire.second()
    assert wire.work() == [1]
    wire.second()
    assert not wire.held
