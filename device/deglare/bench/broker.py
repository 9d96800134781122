"""A broker of the benchmark's own, on loopback, so that no kiosk's subscribers see its frames."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from deglare.config.mqtt import MqttConfig
from deglare.errors import BrokerError
from deglare.mqtt.connection import connect
from deglare.mqtt.embedded import EmbeddedBroker, free_port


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
    # Without a configuration file, Mosquitto listens on loopback only.
    with subprocess.Popen([program, "-p", str(port)], stderr=subprocess.DEVNULL) as mosquitto:
        try:
            while not _answers(url):
                if mosquitto.poll() is not None:
                    raise BrokerError(f"{program} could not start on port {port}")
                time.sleep(0.05)
            yield Broker("Mosquitto", url)
        finally:
            mosquitto.kill()


def _answers(url: str) -> bool:
    try:
        connect(MqttConfig.model_validate({"broker": url})).client.disconnect()
    except BrokerError:
        return False
    return True
