"""Workers of one name against the kiosk's real rules, on a simulated clock and a wire that loses messages."""

import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deglare.client.inbox import Inbox
from deglare.mqtt import topics
from deglare.mqtt.messages import Status
from tests.support.small_kiosk import SmallKiosk


class Simulation:
    """`arrives` says whether each message in turn arrives; after that, all do."""

    def __init__(self, folder, busy_s, arrives=()):
        self.now, self.done, self._arrives = 1000.0, [], iter(arrives)
        self._folder, self._dealt = Path(folder), 0
        self.workers = [
            SimpleNamespace(inbox=Inbox(True, "ocr"), busy_s=s, job=None, until=0) for s in busy_s
        ]
        for worker in self.workers:
            worker.inbox.streaming = True

    def run(self, captures):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: self.now)
            self.kiosk = SmallKiosk(self._folder, "mqtt://127.0.0.1:1")
            while not self.kiosk.names:
                self._second()
            for _ in range(captures):
                self.kiosk.take()
            while self.kiosk.outbox.held():
                self._second()
                assert self.now < 4000
        return sorted(self.done)

    def _tell(self, workers, name, payload):
        for worker in workers:
            if next(self._arrives, True):
                worker.inbox.receive("k1", name, payload, self.now)

    def _second(self):
        self.now += 1
        while message := self.kiosk.sender.next_message(1_000_000):
            self._publish(message)
        status = Status(state="running", **self.kiosk.subscribers.readings())
        self._tell(self.workers, topics.STATUS, status.model_dump_json().encode())
        for worker in self.workers:
            if worker.job and self.now >= worker.until:
                self.done.append(worker.job.result.sequence)
                worker.inbox.finish(worker.job, self.now)
                worker.job = None
            for _, command in worker.inbox.due_commands(self.now):
                if next(self._arrives, True):
                    reply = self.kiosk.subscribers.obey(command)
                    self._tell(self.workers, topics.REPLY, reply.model_dump_json().encode())
            if not worker.job:
                worker.job, worker.until = worker.inbox.next_capture(self.now), self.now + worker.busy_s

    def _publish(self, message):
        name, to = message.name, self.workers
        if "/to/" in name:
            to = [each for each in to if each.inbox.membership.worker in name]
            name = "capture/" + name.rpartition("/")[2]
        elif name == topics.CAPTURE_IMAGE:  # as a shared subscription deals it
            self._dealt += 1
            to = [to[self._dealt % len(to)]]
        self._tell(to, name, message.payload)
        message.done("taken")


def test_a_slow_worker_keeps_what_it_has_begun_and_the_others_take_the_rest(tmp_path):
    simulation = Simulation(tmp_path, busy_s=[100, 1, 1])
    assert simulation.run(60) == list(range(1, 61))
    assert simulation.now - 1000 < 600, "the slow one was dealt 20, which would take it 2,000 s"


@settings(max_examples=15)
@given(st.lists(st.sampled_from([True, True, False]), min_size=100, max_size=400), st.integers(1, 12))
def test_every_capture_reaches_a_worker_whatever_is_lost(arrives, count):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        assert set(Simulation(folder, [1, 3], arrives).run(count)) == set(range(1, count + 1))
