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

STATUS_EVERY_S = 3.0
"""A third of a real kiosk's rate, since all of these share one interpreter."""


@pytest.mark.parametrize(
    ("kiosks", "each", "side"), [(20, 5, 32), pytest.param(200, 5, 550, marks=pytest.mark.faults)]
)
def test_a_fleet_delivers_its_backlogs_without_repeats(tmp_path, kiosks, each, side):
    image = noise(0, side)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        broker = stack.enter_context(Mosquitto(tmp_path))
        fleet = [SmallKiosk(folder, broker.url, f"k{n}", STATUS_EVERY_S) for n in range(kiosks)]

        def take_one_each():
            for kiosk in fleet:
                kiosk.take(image + kiosk.device_id.encode() + bytes(kiosk.outbox.ledger.sequence))

        def sends():
            return sum((kiosk.sends for kiosk in fleet), Counter()).total()

        def measure(what, began, sends_before):
            wait_for(lambda: not any(kiosk.outbox.ledger.captures for kiosk in fleet), f"the {what}", 400)
            captures, seconds = kiosks * each, time.monotonic() - began
            ratio = (sends() - sends_before) / captures
            print(
                f"\n{what}: {captures} captures of {len(image) / 1e3:.0f} KB from {kiosks} kiosks, ", end=""
            )
            print(f"{ratio:.3f} sends each, {captures / seconds:.0f} a second")
            return ratio

        for _ in range(each):
            take_one_each()
        for kiosk in fleet:
            stack.enter_context(kiosk)
        stack.callback(lambda: [kiosk.stop() for kiosk in fleet])
        for kiosk in fleet:
            wait_for(lambda kiosk=kiosk: kiosk.is_idle)
        unheard, began = sends(), time.monotonic()  # published once while no worker was there
        workers = [
            stack.enter_context(Watch(broker.url, tmp_path / f"worker{n}", "--name", "ocr")) for n in range(4)
        ]
        ratios = [measure("backlog for absent workers", began, unheard)]

        wait_for(lambda: all(worker.is_ready() for worker in workers))
        broker.kill()
        wait_for(lambda: all(kiosk.queue.max_packet_bytes is None for kiosk in fleet))
        for _ in range(each):
            take_one_each()
        before, began = sends(), time.monotonic()
        broker.start()
        ratios.append(measure("backlog from a broker's outage", began, before))

    files = [path.name.split("_") for worker in workers for path in worker.folder.glob("*.png")]
    assert len({(device, sequence) for device, _, sequence in files}) == 2 * kiosks * each
    assert len(files) < 1.01 * 2 * kiosks * each and max(ratios) < 1.1
