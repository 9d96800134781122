"""A kiosk's real delivery code without a camera, in the test's process. The test makes the captures."""

import hashlib
import threading
import time
from collections import Counter
from uuid import uuid4

import numpy as np

from deglare.config.mqtt import MqttConfig, OutboxConfig
from deglare.daemon.faults import Faults
from deglare.delivery.gate import CommandGate
from deglare.delivery.outbox import Outbox
from deglare.delivery.publisher import Publisher
from deglare.delivery.send_queue import SendQueue
from deglare.delivery.sender import CaptureSender
from deglare.delivery.subscribers import Subscribers
from deglare.files.encoding import encode_png
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import Reply, Status, now


def noise(seed, side=32):
    """A PNG of about `side` squared bytes. From 700 up, no JPEG of it fits in 128 KB."""
    return encode_png(np.random.default_rng(seed).integers(0, 256, (side, side), np.uint8))


class _CountingSender(CaptureSender):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.sends = Counter()

    def next_message(self, max_packet_bytes):
        message = super().next_message(max_packet_bytes)
        if message and message.name.endswith("/result"):
            self.sends["to one" if "/to/" in message.name else "to all"] += 1
        return message


class SmallKiosk:
    def __init__(self, folder, url, device_id="k1", status_every_s=0.2, outbox=None, **settings):
        self.device_id, self.queue, self.transaction, self.items = device_id, SendQueue(), None, 1
        self.faults = Faults(self.queue.event)
        (held := folder / device_id).mkdir(exist_ok=True)
        config = OutboxConfig(**outbox or {})
        self.outbox = Outbox(held, config, self.queue, folder / f"{device_id}.json", self.faults.report)
        self.subscribers = Subscribers(self.outbox, self.queue, self.faults.report)
        self.sender, gate = _CountingSender(self.outbox, self.queue), CommandGate(50, self.queue)
        self.sends = self.sender.sends
        self.publisher = Publisher(
            MqttConfig(broker=url, **settings),
            device_id,
            self.queue,
            self.faults.report,
            self.sender,
            lambda message: gate.receive(message, self._act),
        )
        self._stop, self._status_every_s = threading.Event(), status_every_s
        self._threads = [threading.Thread(target=run) for run in (self.publisher.run, self._report)]

    def take(self, image=None, **fields):
        sequence = self.outbox.ledger.sequence + 1
        image = image or noise([sequence, *self.device_id.encode()])
        fields = {
            "id": uuid4().hex,
            "verdict": "ok",
            "time": now(),
            "transaction": self.transaction,
            **fields,
        }
        result = CaptureResult(sequence=sequence, sha256=hashlib.sha256(image).hexdigest(), **fields)
        self.outbox.put(result, image)
        return image, result

    def age(self, seconds):
        with self.outbox.lock:
            for held in self.outbox.held():
                held.entry.stored_at -= seconds
        self.subscribers.tend()

    @property
    def names(self):
        return set(self.subscribers.readings()["subscribers"])

    @property
    def is_idle(self):
        return not any(held.due for held in self.outbox.held())

    def _act(self, command):
        if command.action != "capture":
            return self.subscribers.obey(command)
        items = [self.take(command_id=command.id, item=n + 1, items=self.items) for n in range(self.items)]
        return Reply(id=command.id, ok=True, sequence=items[0][1].sequence)

    def report(self):
        self.subscribers.tend()
        fields = {"sequence": self.outbox.ledger.sequence, "transaction": self.transaction}
        fields |= self.subscribers.readings()
        self.queue.status(Status(state="running", faults=self.faults.current, **fields))

    def _report(self):
        while not self._stop.is_set():
            self.report()
            self._stop.wait(self._status_every_s)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        deadline = time.monotonic() + 90
        while self.queue.max_packet_bytes is None and time.monotonic() < deadline:
            time.sleep(0.005)
        return self

    def __exit__(self, *_):
        self._stop.set()
        self.publisher.stop()
        for thread in self._threads:
            thread.join()
