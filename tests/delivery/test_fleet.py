"""Many kiosks and four workers on one broker. `make faults` has 200 kiosks, and prints the rate."""

import select
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from deglare.config.mqtt import MqttConfig
from deglare.mqtt.connection import connect
from tests.support.mosquitto import Mosquitto
from tests.support.small_kiosk import SmallKiosk, noise
from tests.support.watch import Watch


class Fleet:
    """Gives each kiosk's publisher its turns from one thread, as hundreds would jam the interpreter."""

    def __init__(self, folder, url, count):
        self.kiosks = [SmallKiosk(folder, url, f"k{number}") for number in range(count)]
        self._config, self._connections = MqttConfig(broker=url), {}

    @property
    def sends(self):
        return sum((kiosk.sends for kiosk in self.kiosks), Counter()).total()

    def connect(self):
        for kiosk in self.kiosks:
            self._connections[kiosk] = connection = connect(self._config, kiosk.device_id)
            kiosk.publisher._begin(connection)

    def disconnect(self):
        while self._connections:
            kiosk, connection = self._connections.popitem()
            kiosk.publisher._end(connection)

    def run_until(self, is_done):
        deadline, report_at = time.monotonic() + 400, 0
        while not all(map(is_done, self.kiosks)):
            assert time.monotonic() < deadline
            if (began := time.monotonic()) > report_at:
                for kiosk in self.kiosks:
                    kiosk.report()
            clients = {kiosk: each.client for kiosk, each in self._connections.items()}
            owners = {source: kiosk for kiosk in clients for source in (kiosk.queue, clients[kiosk].socket())}
            writing = [client.socket() for client in clients.values() if client.want_write()]
            readable, writable, _ = select.select(list(owners), writing, [], 0.1)
            for kiosk in {owners[source] for source in readable + writable}:
                for _ in range(3):
                    kiosk.publisher._turn(self._connections[kiosk], 0)
                if kiosk.publisher._round:
                    kiosk.queue.wake()
            if began > report_at:  # each second, unless a loaded machine would then do little else
                report_at = began + max(1, 6 * (time.monotonic() - began))


@pytest.mark.parametrize(
    ("kiosks", "each", "side"), [(20, 5, 32), pytest.param(200, 5, 550, marks=pytest.mark.faults)]
)
def test_a_fleet_delivers_its_backlogs_without_repeats(tmp_path, kiosks, each, side):
    image, captures = noise(0, side), kiosks * each
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        broker = stack.enter_context(Mosquitto(tmp_path))
        fleet = Fleet(folder, broker.url, kiosks)
        stack.callback(fleet.disconnect)

        def take_backlog():
            for kiosk in fleet.kiosks * each:
                kiosk.take(image + kiosk.device_id.encode() + bytes(kiosk.outbox.ledger.sequence))

        def deliver(what):
            began, before = time.monotonic(), fleet.sends
            fleet.run_until(lambda kiosk: not kiosk.outbox.ledger.captures)
            ratio, rate = (fleet.sends - before) / captures, captures / (time.monotonic() - began)
            print(
                f"\n{what}: {captures} captures of {len(image) / 1e3:.0f} KB from {kiosks} kiosks, ", end=""
            )
            print(f"{ratio:.3f} sends each, {rate:.0f} a second", flush=True)
            return ratio

        take_backlog()
        fleet.connect()
        fleet.run_until(lambda kiosk: kiosk.is_idle)  # published once, before any worker is there
        workers = [
            stack.enter_context(Watch(broker.url, tmp_path / f"worker{n}", "--name", "ocr")) for n in range(4)
        ]
        ratios = [deliver("backlog for absent workers")]

        broker.kill()
        fleet.disconnect()
        take_backlog()
        broker.start()
        fleet.connect()
        ratios.append(deliver("backlog from a broker's outage"))

    files = [path.name.split("_") for worker in workers for path in worker.folder.glob("*.png")]
    print(f"{len(files)} saved by the workers")
    assert len({(device, sequence) for device, _, sequence in files}) == 2 * captures
    assert len(files) < 1.05 * 2 * captures and max(ratios) < 1.1
