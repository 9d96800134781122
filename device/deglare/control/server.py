"""The daemon's end of the control socket, through which the installer's commands reach it."""

import logging
import queue
import socket
import socketserver
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from deglare.control import wire
from deglare.control.wire import Fields, Message
from deglare.errors import ConfigError, DeglareError, InputError
from deglare.frames import FrameSequence

log = logging.getLogger(__name__)

Handler = Callable[[Fields], Fields | FrameSequence]
"""Takes a request's arguments. A DeglareError that it raises is raised again in the client."""

_CLIENT_TIMEOUT_S = 30


class ControlServer:
    """Threads do the reading and writing, so a slow client never holds up the daemon's loop.

    Handlers run only inside `serve_pending`, in the caller's thread, and so need no locks.
    """

    def __init__(self, path: Path, handlers: Mapping[str, Handler] | None = None) -> None:
        self.handlers = dict(handlers or {})
        """By action. Listen before the camera is opened, and add its handlers afterwards."""
        self._path = path
        self._pending: queue.SimpleQueue[tuple[Fields, queue.SimpleQueue[Message]]] = queue.SimpleQueue()
        self._server = self._listen()
        threading.Thread(target=self._server.serve_forever, name="control", daemon=True).start()

    def serve_pending(self) -> None:
        """Answer one waiting request, if there is one."""
        with suppress(queue.Empty):
            request, reply = self._pending.get_nowait()
            reply.put(self._answer(request))

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._server.shutdown()
        self._server.server_close()
        while not self._pending.empty():
            self._pending.get()[1].put(DeglareError("the daemon is stopping"))

    def _listen(self) -> socketserver.ThreadingUnixStreamServer:
        with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
            probe.connect(str(self._path))
            raise ConfigError(f"another Deglare daemon is running: it listens on {self._path}")
        converse = self._converse

        class Conversation(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                converse(self.request)

        server = socketserver.ThreadingUnixStreamServer(str(self._path), Conversation, False)
        server.daemon_threads = True
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.unlink(missing_ok=True)
            server.server_bind()
            # Raw frames leave by this socket. Nobody can connect before it listens.
            self._path.chmod(0o660)
            server.server_activate()
        except OSError as error:
            server.server_close()
            raise ConfigError(f"cannot listen on {self._path}: {error.strerror or error}") from error
        return server

    def _converse(self, connection: socket.socket) -> None:
        connection.settimeout(_CLIENT_TIMEOUT_S)
        with suppress(OSError):
            try:
                request = wire.receive_request(connection)
            except (ValueError, RecursionError) as error:
                wire.send(connection, InputError(f"the daemon cannot read the request: {error}"))
            else:
                reply: queue.SimpleQueue[Message] = queue.SimpleQueue()
                self._pending.put((request, reply))
                wire.send(connection, reply.get())

    def _answer(self, request: Fields) -> Message:
        action = str(request.pop("action", None))
        if action not in self.handlers:
            return InputError(f"this daemon cannot do {action!r}; it can do {', '.join(self.handlers)}")
        try:
            return self.handlers[action](request)
        except DeglareError as error:
            return error
        except Exception as error:  # An installer's request must never stop the kiosk.
            log.exception("The control request %r failed", action)
            return DeglareError(f"the daemon failed to do {action!r} ({error!r}): see its log")
