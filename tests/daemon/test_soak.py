"""A subscriber that never reads, for a long time: `make soak`, and its short form."""

import json
import time

import numpy as np
import psutil
import pytest

from deglare.config.mqtt import MqttConfig
from deglare.mqtt.connection import connect
from tests.support.kiosk import Kiosk, write_documents
from tests.support.mosquitto import Listener, Mosquitto, wait_for

SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff")


@pytest.mark.parametrize(
    ("seconds", "hold_s", "expiry_s", "growth"),
    [(4, 0.3, 2, 1.2), pytest.param(1200, 5, 240, 1.05, marks=[pytest.mark.soak, pytest.mark.timeout(1800)])],
)
def test_memory_is_steady_and_no_image_reaches_a_disk(tmp_path, seconds, hold_s, expiry_s, growth):
    """The daemon keeps freed memory for reuse, and in the short form it has not yet met its peak."""
    documents = write_documents(tmp_path / "documents", noise=3)
    disk = tmp_path / "disk"
    disk.mkdir()
    tables = {
        "capture": {"automatic": True, "still_s": 0.1},
        "replay": {"fps": 10, "hold_s": hold_s, "gap_s": 0.2},
        "frames": {"scale": 1, "quality": 95},
        "outbox": {"expiry_s": expiry_s},
        "model": {"bundle": "installed"},
    }
    with (
        Mosquitto(disk, "max_inflight_messages 10", "max_queued_messages 40") as broker,
        Listener(broker.url, names=["status"]) as listener,
        Kiosk(disk, broker.url, documents, env={"HOME": str(disk), "TMPDIR": str(disk)}, **tables) as kiosk,
    ):
        stalled = connect(MqttConfig(broker=broker.url, keepalive_s=3600)).client
        stalled.subscribe("deglare/#", qos=1)  # and its network loop never runs again
        processes = {
            "daemon": psutil.Process(kiosk.process.pid),
            "broker": psutil.Process(broker.process.pid),
        }

        def measure(after_s):
            """Each one's resting size in MB: the least over three captures, which each borrow some."""
            time.sleep(after_s)
            until, samples = listener.json("status")[-1]["sequence"] + 3, []
            while not samples or json.loads(listener.messages[-1].payload)["sequence"] < until:
                samples.append([process.memory_info().rss / 1e6 for process in processes.values()])
                time.sleep(0.05)
            return dict(zip(processes, np.min(samples, axis=0).round(1).tolist(), strict=True))

        wait_for(lambda: [each for each in listener.json("status") if each["sequence"] >= 3])
        warm, end = measure(seconds / 4), measure(seconds * 3 / 4)
        status = listener.json("status")[-1]
        written = processes["daemon"].io_counters().write_bytes

    print(
        f"\nMB after warm-up {warm}, at the end {end}; {written} bytes written to disk; last status {status}"
    )
    assert status["fps"] > 0 and not status["faults"]
    assert len(status["held"]) < status["sequence"], "captures expire"
    assert end["daemon"] < growth * warm["daemon"]
    assert sum(end.values()) < growth * sum(warm.values())
    files = [path for path in disk.rglob("*") if path.is_file()]
    assert not [path for path in files if any(mark in path.read_bytes() for mark in SIGNATURES)]
