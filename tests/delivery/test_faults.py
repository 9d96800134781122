"""Killing everything, again and again, while documents keep coming: `make faults`, and its short form."""

import hashlib
import json
import random
import signal
import threading
import time
from collections import Counter, defaultdict

import pytest

from deglare import client
from deglare.errors import BrokerError
from tests.support.kiosk import Kiosk
from tests.support.mosquitto import Listener, Mosquitto, wait_for

BUSY_KIOSK = {
    "capture": {"automatic": True, "still_s": 0.1},
    "replay": {"fps": 20, "hold_s": 0.3, "gap_s": 0.15},
    "frames": {"max_fps": 5},
    "mqtt": {"keepalive_s": 3},
}


class Subscriber(threading.Thread):
    """`deglare.client`, which sends ack and resend. While it is away it has no connection at all."""

    def __init__(self, url):
        super().__init__(daemon=True)
        self.url, self.ids, self.back_at, self.finished = url, defaultdict(set), 0.0, False

    def run(self):
        while not self.finished:
            time.sleep(0.2)
            if time.monotonic() > self.back_at:
                with pytest.raises((BrokerError, StopIteration)), client.Kiosk(self.url, "k1") as kiosk:
                    self._listen(kiosk)

    def _listen(self, kiosk):
        while True:
            for capture in kiosk.captures(timeout=0.2):
                if hashlib.sha256(capture.image).hexdigest() == capture.result.sha256:
                    self.ids[capture.result.sequence].add(capture.result.id)
                if self.back_at > time.monotonic():
                    break
            if self.finished or self.back_at > time.monotonic():
                raise StopIteration


@pytest.mark.parametrize(
    ("captures", "away_s", "longest_s"),
    [(8, 2, 1), pytest.param(300, 60, 9, marks=[pytest.mark.faults, pytest.mark.timeout(1800)])],
)
def test_every_capture_arrives_whatever_is_killed(tmp_path, documents, captures, away_s, longest_s):
    chance, done = random.Random(7), Counter()
    ledger = tmp_path / "state/ledgers/k1.json"

    def taken():
        return json.loads(ledger.read_text())["sequence"] if ledger.exists() else 0

    with (
        Mosquitto(tmp_path, "max_queued_messages 40") as broker,
        Listener(broker.url, names=["capture/result", "event", "status", "reply"]) as witness,
        Kiosk(tmp_path, broker.url, documents, **BUSY_KIOSK) as kiosk,
    ):

        def kill_broker():
            broker.kill()
            time.sleep(chance.uniform(0, longest_s))
            broker.start()

        def pause_broker():
            broker.pause()
            time.sleep(chance.uniform(0, longest_s))
            broker.resume()

        def kill_daemon():
            assert kiosk.stop(signal.SIGKILL) == -signal.SIGKILL, "it had died by itself"
            kiosk.start()

        subscriber = Subscriber(broker.url)
        subscriber.start()
        while (so_far := taken()) < captures or len(done) < 4:
            if so_far > captures / 3 and "subscriber_away" not in done:
                subscriber.back_at = time.monotonic() + away_s
                done["subscriber_away"] += 1
            fault = min(
                chance.sample([kill_broker, pause_broker, kill_daemon], 3), key=lambda f: done[f.__name__]
            )
            wait_for(lambda: taken() > so_far, "another capture")
            time.sleep(chance.uniform(0, longest_s))
            fault()
            done[fault.__name__] += 1

        wait_for(lambda: witness.send('{"action": "pause"}') and witness.json("status", state="paused"))
        everything = set(range(1, taken() + 1))
        wait_for(lambda: set(subscriber.ids) == everything, "the last captures", away_s + 90)
        subscriber.finished = True
        subscriber.join()

    results = witness.json("capture/result")
    print(f"\n{len(everything)} taken, {len(subscriber.ids)} received, under {dict(done)}")
    print(f"a bystander saw {len(results) - len({each['id'] for each in results})} duplicates")
    for result in results:
        assert subscriber.ids[result["sequence"]] == {result["id"]}, "duplicates share an id"
    assert not {"expired", "evicted"} & {each["event"] for each in witness.json("event")}
