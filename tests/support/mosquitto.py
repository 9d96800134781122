"""A real Mosquitto on a free loopback port, and a subscriber that records what it hears."""

import getpass
import json
import shutil
import signal
import socket
import subprocess
import threading
import time

from deglare.config.mqtt import MqttConfig
from deglare.mqtt import topics
from deglare.mqtt.connection import make_client
from tests.support import require

PROGRAM = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def websockets(port):
    """The settings of a second listener."""
    return [f"listener {port} 127.0.0.1", "protocol websockets", "socket_domain ipv4"]


def wait_for(condition, what="the condition", timeout_s=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout_s} s for {what}"
        time.sleep(0.03)
    return value


class Mosquitto:
    """`with Mosquitto(tmp_path, "max_packet_size 1000000") as broker`. `users` maps names to passwords."""

    def __init__(self, folder, *settings, users=None, acl=None):
        require(PROGRAM, "mosquitto")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.folder = folder / f"mosquitto-{self.port}"
        self.folder.mkdir(parents=True)
        self.process = None
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", *settings]
        self._ports = [int(line.split()[1]) for line in lines if line.startswith("listener ")]
        lines.append(f"allow_anonymous {'false' if users else 'true'}")
        if users:
            passwords = self.folder / "passwords"
            passwords.write_text("".join(f"{name}:{password}\n" for name, password in users.items()))
            subprocess.run(["mosquitto_passwd", "-U", passwords], check=True)
            lines.append(f"password_file {passwords}")
        if acl:
            (self.folder / "acl").write_text(acl)
            lines.append(f"acl_file {self.folder / 'acl'}")
        (self.folder / "conf").write_text("\n".join(lines) + "\n")

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([PROGRAM, "-c", self.folder / "conf"], stdout=log, stderr=log)
        wait_for(self._listens, "mosquitto to listen")

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return all(map(is_listening, self._ports))

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class Listener:
    """Records one kiosk's messages, and sends it commands. `settings` are those of `[mqtt]`."""

    def __init__(self, url, device_id="k1", names=("#",), **settings):
        self.device_id = device_id
        self.messages = []
        self.subscribed = threading.Event()
        self.client = make_client(MqttConfig(broker=url, **settings))
        filters = [(topics.topic(device_id, name), 1) for name in names]
        self.client.on_connect = lambda client, *_: client.subscribe(filters)
        self.client.on_subscribe = lambda *_: self.subscribed.set()
        self.client.on_disconnect = lambda *_: self.subscribed.clear()
        self.client.on_message = lambda _client, _data, message: self.messages.append(message)

    def payloads(self, name):
        return [each.payload for each in self.messages if each.topic == topics.topic(self.device_id, name)]

    def json(self, name, **match):
        """The messages so far on `name` that have these keys and values."""
        return [each for each in map(json.loads, self.payloads(name)) if match.items() <= each.items()]

    def wait_json(self, name, **match):
        return wait_for(lambda: self.json(name, **match), f"{name} with {match}")[0]

    def send(self, payload, **options):
        return self.client.publish(topics.topic(self.device_id, topics.COMMAND), payload, qos=1, **options)

    def command(self, action, **fields):
        """Send a command, and return its reply."""
        fields.setdefault("id", f"{action}-{time.monotonic_ns()}")
        earlier = len(self.json(topics.REPLY, id=fields["id"]))
        self.send(json.dumps({"action": action, **fields}))
        return wait_for(lambda: self.json(topics.REPLY, id=fields["id"])[earlier:], f"a reply to {action}")[0]

    def __enter__(self):
        self.client.loop_start()
        wait_for(self.subscribed.is_set, "the subscription")
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()
