"""Many kiosks and four workers on one broker. `make faults` has 200 kiosks, and prints the rate."""

import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.mosquitto import Mosquitto, wait_for
from tests.support.small_kiosk import SmallKiosk, noise
from tests.support.watch import Watch


@pytest.mark.parametrize(
    ("kiosks", "each", "side"), [(20, 5, 32), pytest.param(200, 5, 550, marks=pytest.mark.faults)]
)
def test_a_fleet_delivers_a_backlog_and_then_new_captures_once(tmp_path, kiosks, each, side):
    image = noise(0, side)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        broker = stack.enter_context(Mosquitto(tmp_path))
        fleet = [stack.enter_context(SmallKiosk(folder, broker.url, f"k{n}", 1.0)) for n in range(kiosks)]
        stack.callback(lambda: [kiosk.stop() for kiosk in fleet])

        def take_one_each():
            for kiosk in fleet:
                kiosk.take(image + kiosk.device_id.encode() + bytes(kiosk.outbox.ledger.sequence))

        def sends():
            return sum((kiosk.sends for kiosk in fleet), Counter()).total()

        def measure(what, began, sends_before):
            wait_for(lambda: not any(kiosk.outbox.held() for kiosk in fleet), f"the {what}", 400)
            captures, seconds = kiosks * each, time.monotonic() - began
            ratio = (sends() - sends_before) / captures
            print(
                f"\n{what}: {captures} captures of {len(image) / 1e3:.0f} KB from {kiosks} kiosks, ", end=""
            )
            print(f"{ratio:.3f} sends each, {captures / seconds:.0f} a second")
            return ratio

        for _ in range(each):
            take_one_each()
        wait_for(lambda: all(kiosk.is_idle for kiosk in fleet))
        unheard, began = sends(), time.monotonic()  # published once while no worker was there
        workers = [
            stack.enter_context(Watch(broker.url, tmp_path / f"worker{n}", "--name", "ocr")) for n in range(4)
        ]
        ratios = [measure("backlog", began, unheard)]

        wait_for(lambda: all(worker.is_ready() for worker in workers))
        before, began = sends(), time.monotonic()
        for _ in range(each):
            take_one_each()
            wait_for(lambda: not any(kiosk.outbox.held() for kiosk in fleet), "a round", 400)
        ratios.append(measure("all kiosks at once", began, before))

    files = [path.name.split("_") for worker in workers for path in worker.folder.glob("*.png")]
    assert len({(device, sequence) for device, _, sequence in files}) == 2 * kiosks * each
    assert len(files) < 1.01 * 2 * kiosks * each and max(ratios) < 1.1
