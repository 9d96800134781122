"""A broker that needs nothing installed, for the demo and the benchmark: amqtt, anonymous, on loopback.

It speaks MQTT 3.1.1 only. It has a process of its own, so that it does not compete for the daemon's GIL.
"""

import asyncio
import logging
import os
import socket
import subprocess
import sys
from importlib.util import find_spec

from deglare.errors import BrokerError, MissingDependencyError


def free_port(wanted: int = 0) -> int:
    """`wanted` if nothing listens there on loopback, else any port that is free."""
    try:
        probe = socket.create_server(("127.0.0.1", wanted))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])


class EmbeddedBroker:
    """Listens at `url` inside a `with` block: on `port` if that is free."""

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


async def _serve(port: int) -> None:
    from amqtt.broker import Broker

    settings = {
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    await Broker(settings).start()
    print("listening", flush=True)
    await asyncio.to_thread(sys.stdin.read)  # returns when the parent ends, however it ends
    os._exit(0)


if __name__ == "__main__":
    logging.disable()  # amqtt logs a traceback for each subscriber that leaves abruptly
    asyncio.run(_serve(int(sys.argv[1])))
