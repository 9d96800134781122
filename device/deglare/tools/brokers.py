"""Private brokers on loopback, for the demo and the benchmark."""

import asyncio
import logging
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from deglare.config.mqtt import MqttConfig
from deglare.errors import BrokerError, MissingDependencyError
from deglare.mqtt.connection import connect


def free_port(wanted: int = 0) -> int:
    """`wanted` if nothing listens there on loopback, else any port that is free."""
    try:
        probe = socket.create_server(("127.0.0.1", wanted))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])


class EmbeddedBroker:
    """amqtt, which needs nothing installed. In a `with` block it listens at `url`: on `port`, if free.

    It speaks MQTT 3.1.1 only. It has a process of its own, so that it does not compete for the daemon's GIL.
    """

    def __init__(self, port: int = 0) -> None:
        if not find_spec("amqtt"):
            raise MissingDependencyError("the embedded broker needs amqtt: pip install 'deglare[demo]'")
        self.port = free_port(port)
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def __enter__(self) -> "EmbeddedBroker":
        # In a session of its own, so that it outlasts Ctrl-C and carries the daemon's last words.
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(self.port)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        if not (self._process.stdout and self._process.stdout.readline()):
            self.__exit__()
            raise BrokerError(f"the embedded broker could not start on port {self.port}")
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()


@dataclass(frozen=True)
class Broker:
    name: str
    url: str


@contextmanager
def private_broker() -> Iterator[Broker]:
    """Mosquitto, as on a kiosk; where that is not installed, the demo's much slower broker."""
    program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
    if program is None:
        with EmbeddedBroker() as embedded:
            yield Broker("amqtt", embedded.url)
        return
    port = free_port()
    url = f"mqtt://127.0.0.1:{port}"
    settings = f"listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n"
    with tempfile.NamedTemporaryFile("w", suffix=".conf") as config:
        Path(config.name).write_text(settings, encoding="ascii")
        mosquitto = subprocess.Popen([program, "-c", config.name], stderr=subprocess.DEVNULL)
        try:
            while not _answers(url):
                if mosquitto.poll() is not None:
                    raise BrokerError(f"{program} could not start on port {port}")
                time.sleep(0.05)
            yield Broker("Mosquitto", url)
        finally:
            mosquitto.kill()
            mosquitto.wait()


def _answers(url: str) -> bool:
    try:
        connect(MqttConfig.model_validate({"broker": url})).client.disconnect()
    except BrokerError:
        return False
    return True


async def _serve(port: int) -> None:
    from amqtt.broker import Broker
    from amqtt.session import Session

    class Mended(Broker):
        """amqtt sends a new client the retained messages of every other client's subscriptions."""

        async def _publish_retained_messages_for_subscription(
            self, subscription: tuple[str, int], session: Session
        ) -> None:
            if any(each is session for each, _ in self._subscriptions.get(subscription[0], ())):
                await super()._publish_retained_messages_for_subscription(subscription, session)

    settings = {
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    await Mended(settings).start()
    print("listening", flush=True)
    await asyncio.to_thread(sys.stdin.read)  # returns when the parent ends, however it ends
    os._exit(0)


if __name__ == "__main__":
    logging.disable()  # amqtt logs a traceback for each subscriber that leaves abruptly
    asyncio.run(_serve(int(sys.argv[1])))
