"""A kiosk's side of the broker, worked by the test, so that it can lose exactly the message it means to.

Like a kiosk of release 0.1, it knows no names.
"""

import hashlib
import io
import threading
from uuid import uuid4

from PIL import Image

from deglare.mqtt import topics
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import Command, Problem, Reply, Status, now
from tests.support.mosquitto import Listener


def picture(shade, size=(64, 48), kind="PNG", **options):
    file = io.BytesIO()
    Image.new("L", size, shade).save(file, kind, **options)
    return file.getvalue()


def make_capture(sequence, image=b"", **fields):
    image = picture(sequence % 256) if image == b"" else image
    sha256 = image and hashlib.sha256(image).hexdigest()
    fields = {"id": uuid4().hex, "verdict": "ok", **fields}
    return image, CaptureResult(sequence=sequence, time=now(), sha256=sha256, **fields)


class ScriptedKiosk(Listener):
    def __init__(self, url, device_id="k1", repeats_status=False, **settings):
        super().__init__(url, device_id, [topics.COMMAND + "/#"], **settings)
        self.held = {}
        self.sequence = 0
        self.commands = []
        self.refusal = None
        self.shows = {}
        """The fields of the last status, which `repeats_status` sends until the kiosk is `silent`."""
        self.silent = threading.Event()
        if repeats_status:
            threading.Thread(target=self._repeat_status, daemon=True).start()
        self.loses_ordered_captures = False
        self.client.will_set(topics.topic(device_id, topics.AVAILABILITY), topics.OFFLINE, 1, retain=True)
        self.client.on_subscribe = self._announce
        self.client.on_message = lambda _client, _data, message: self._obey(message.payload)

    def publish(self, name, payload, retain=False):
        self.client.publish(topics.topic(self.device_id, name), payload, qos=1, retain=retain)

    def _repeat_status(self):
        while not self.silent.wait(0.3):
            if self.subscribed.is_set():
                self._send_status(self.shows)

    def __exit__(self, *_):
        self.silent.set()
        super().__exit__()

    def status(self, **fields):
        self.shows = fields
        self._send_status(fields)

    def _send_status(self, fields):
        status = Status(**{"state": "running", "sequence": self.sequence, "held": list(self.held), **fields})
        self.publish(topics.STATUS, status.model_dump_json(), retain=True)

    def take(self, lose=(), **fields):
        """Hold a new capture and publish it, except on the topics in `lose`."""
        self.sequence += 1
        self.held[self.sequence] = capture = make_capture(self.sequence, **fields)
        self.deliver(capture, lose)
        return capture

    def deliver(self, capture, lose=()):
        image, result = capture
        for name, payload in (
            (topics.CAPTURE_IMAGE, image),
            (topics.CAPTURE_RESULT, result.model_dump_json()),
        ):
            if payload and name not in lose:
                self.publish(name, payload)

    def heard(self, action):
        return [command.sequence for command in self.commands if command.action == action]

    def _announce(self, *_):
        self.publish(topics.AVAILABILITY, topics.ONLINE, retain=True)
        self.status()
        self.subscribed.set()

    def _obey(self, payload):
        command = Command.model_validate_json(payload)
        reply = Reply(id=command.id, ok=True)
        if command.action == "ack":
            self.held.pop(command.sequence, None)
        elif command.action == "resend" and command.sequence in self.held:
            self.deliver(self.held[command.sequence])
        elif command.action == "capture" and self.refusal:
            reply = Reply(id=command.id, ok=False, error=Problem(code="no_camera", message=self.refusal))
        elif command.action == "capture":
            lose = [topics.CAPTURE_IMAGE] if self.loses_ordered_captures else []
            reply.sequence = self.take(lose, command_id=command.id)[1].sequence
        elif command.action in ("pause", "resume"):
            self.status(state="paused" if command.action == "pause" else "running")
        self.commands.append(command)
        self.publish(topics.REPLY, reply.model_dump_json())
