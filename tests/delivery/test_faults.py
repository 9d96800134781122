"""Killing everything, again and again, while captures keep coming: `make faults`, and its short form."""

import hashlib
import json
import random
import signal
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack

import pytest

from tests.support.clock import Clock
from tests.support.kiosk import Kiosk, write_documents
from tests.support.mosquitto import Listener, Mosquitto, wait_for
from tests.support.watch import Watch

LIGHT_KIOSK = {"replay": {"fps": 10}, "frames": {"max_fps": 1}, "mqtt": {"keepalive_s": 5}}
AT_ONCE = 3
MOST_HELD = 150
"""Of the outbox's 200. Beyond its room, losses are the documented outcome."""


def saved(*watchers):
    """The ids by sequence number, of captures whose image is whole."""
    ids = defaultdict(list)
    for path in (path for watcher in watchers for path in watcher.folder.glob("*.json")):
        result = json.loads(path.read_text())
        assert hashlib.sha256(path.with_suffix(".ocr.png").read_bytes()).hexdigest() == result["sha256"]
        ids[result["sequence"]].append(result["id"])
    return ids


def wait_until_it_answers(witness, command_id):
    def answered():
        witness.send(json.dumps({"action": "ack", "sequence": 10**9, "id": command_id}))
        time.sleep(0.2)
        return witness.json("reply", id=command_id)

    wait_for(answered, "the daemon")


@pytest.mark.parametrize(
    ("captures", "rounds", "longest_s"),
    [(40, 1, 0.5), pytest.param(3000, 8, 4, marks=[pytest.mark.faults, pytest.mark.timeout(3000)])],
)
def test_each_name_gets_every_capture_whatever_is_killed(tmp_path, captures, rounds, longest_s):
    chance, clock, stop = random.Random(7), Clock(tmp_path), threading.Event()
    documents = write_documents(tmp_path / "documents", count=1, shape=(120, 160))
    count = tmp_path / "state/ledgers/k1.json"

    def taken():
        return json.loads(count.read_text())["sequence"] if count.exists() else 0

    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(tmp_path, "max_queued_messages 40"))
        witness = stack.enter_context(Listener(broker.url, names=["event", "status", "reply"]))
        kiosk = stack.enter_context(Kiosk(tmp_path, broker.url, documents, clock.env, **LIGHT_KIOSK))
        names = [[], ["--name", "archive"], *[["--name", "ocr"]] * 3]
        watchers = [
            stack.enter_context(Watch(broker.url, tmp_path / f"w{n}", *name)) for n, name in enumerate(names)
        ]
        wait_for(
            lambda: any(len(each["subscribers"]) == 3 for each in witness.json("status", state="running"))
        )
        wait_for(lambda: all(watcher.is_ready() for watcher in watchers))

        def keep_capturing():
            while not stop.wait(0.01):
                witness.messages[:] = [each for each in witness.messages if each.topic.endswith("event")]
                if witness.subscribed.is_set() and len(list(kiosk.outbox.iterdir())) < MOST_HELD:
                    so_far, deadline = taken(), time.monotonic() + 3
                    for _ in range(AT_ONCE):
                        witness.send('{"action": "capture"}')
                    while taken() < so_far + AT_ONCE and time.monotonic() < deadline and not stop.wait(0.01):
                        pass

        def interrupt(end, begin):
            end()
            time.sleep(chance.uniform(0, longest_s))
            begin()

        def kill_daemon():
            assert kiosk.stop(signal.SIGKILL) == -signal.SIGKILL, "it had died by itself"

        def step_clock(year):
            clock.set_year(year)
            interrupt(kill_daemon, kiosk.start)

        def kill_watcher(watcher):
            interrupt(watcher.kill, watcher.start)
            wait_for(watcher.is_ready)

        faults = {
            "broker killed": lambda: interrupt(broker.kill, broker.start),
            "broker stalled": lambda: interrupt(broker.pause, broker.resume),
            "daemon killed": lambda: interrupt(kill_daemon, kiosk.start),
            "clock back, daemon killed": lambda: step_clock(1970),
            "clock forward, daemon killed": lambda: step_clock(2040),
            **{f"watcher {n} killed": lambda w=w: kill_watcher(w) for n, w in enumerate(watchers)},
        }
        plan = [name for _ in range(rounds) for name in chance.sample(list(faults), len(faults))]
        driver = threading.Thread(target=keep_capturing)
        driver.start()
        stack.callback(stop.set)
        for number, name in enumerate(plan, 1):
            due = max(taken() + 1, captures * number // len(plan))
            wait_for(lambda due=due: taken() >= due, "more captures", 300)
            faults[name]()
        stop.set()
        driver.join()

        wait_until_it_answers(witness, "up")
        assert kiosk.stop() == 0  # which finishes whatever it has exposed
        kiosk.start()
        wait_until_it_answers(witness, "back")
        wait_for(lambda: not list(kiosk.outbox.glob("0*")), "the last acknowledgements", 300)
        losses = json.loads((kiosk.state / "deliveries/k1.json").read_text())["losses"]

    first, second, group = saved(watchers[0]), saved(watchers[1]), saved(*watchers[2:])
    twice = sum(len(ids) > 1 for ids in group.values())
    print(f"\n{taken()} taken, under {dict(Counter(plan))}")
    print(f"received: {len(first)}, {len(second)} and {len(group)}; by two workers of the group: {twice}")
    print(f"the workers' shares: {[len(saved(watcher)) for watcher in watchers[2:]]}")
    assert set(first) == set(range(1, taken() + 1)) and not losses
    assert first == second == {sequence: list(set(ids)) for sequence, ids in group.items()}
