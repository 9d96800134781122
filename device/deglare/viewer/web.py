"""Serves the page, on loopback, to this machine's browser and to no other web site."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from urllib.parse import parse_qsl

from pydantic_core import to_json

from deglare.config.mqtt import MqttConfig
from deglare.errors import InputError
from deglare.mqtt.connection import make_client
from deglare.viewer.fleet import Fleet

PAGE = {file.name: file for file in files("deglare.viewer").joinpath("page").iterdir()}
MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
LOOPBACK_NAMES = ("127.0.0.1", "localhost")
HEADERS = {
    "Cache-Control": "no-store",  # or the browser would write the images to its disk
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Server(ThreadingHTTPServer):
    fleet: Fleet
    stop: threading.Event
    root: str
    """The path that every address starts with."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def handle(self) -> None:
        with suppress(ConnectionError):  # a closed tab
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Addresses hold the key."""

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        route, arguments = path[len(self.server.root) :] or "index.html", dict(parse_qsl(query))
        if self.server.stop.is_set():  # a connection that was kept open outlives the listener
            self.close_connection = True
        elif refusal := self._refusal(path, route):
            self.close_connection = True  # its body, if any, is unread
            self._send(HTTPStatus.FORBIDDEN, refusal.encode())
        else:
            self._answer(f"{self.command} {route}", arguments)

    do_POST = do_GET

    def _refusal(self, path: str, route: str) -> str | None:
        # Another site can point a name of its own at 127.0.0.1. The port may be an SSH tunnel's.
        if self.headers.get("Host", "").partition(":")[0] not in LOOPBACK_NAMES:
            return "Open the viewer as 127.0.0.1 or localhost."
        root = self.server.root
        if not secrets.compare_digest(path[: len(root)].encode(), root.encode()):
            return "Open the whole address that `deglare view` printed. It changes at each start."
        # A link may lead here from anywhere, but all else is for the page alone.
        foreign = route != "index.html" and self.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        # Browsers let no other site set a header unless we agree, so this guards old ones too.
        if foreign or (self.command == "POST" and "X-Deglare-Viewer" not in self.headers):
            return "Only the viewer's own page may ask for this."
        return None

    def _answer(self, request: str, arguments: dict[str, str]) -> None:
        fleet, kiosk = self.server.fleet, arguments.get("kiosk", "")
        if request == "GET state":
            self._send_json(fleet.describe())
        elif request == "POST capture":
            self._send_json({"problem": fleet.capture(kiosk)})
        elif request == "GET frame":
            self._send_frame(kiosk, arguments.get("shown", ""))
        elif request == "GET image" and (capture := fleet.find_capture(kiosk, arguments.get("sha256", ""))):
            self._send(HTTPStatus.OK, capture.image or b"", capture.media_type)
        elif file := PAGE.get(request.removeprefix("GET ")):
            self._send(HTTPStatus.OK, file.read_bytes(), MEDIA_TYPES[file.name.rpartition(".")[2]])
        else:
            self._send(HTTPStatus.NOT_FOUND, b"Not found.")

    def _send_frame(self, kiosk: str, shown: str) -> None:
        """One answer holds both JPEGs, so that they are drawn together."""
        if pair := self.server.fleet.next_frame(kiosk, shown):
            headers = {"X-Frame": pair.name, "X-Cleaned-Bytes": str(len(pair.cleaned))}
            self._send(HTTPStatus.OK, pair.cleaned + pair.raw, "application/octet-stream", headers)
        else:
            self._send(HTTPStatus.NO_CONTENT, b"")

    def _send_json(self, value: object) -> None:
        self._send(HTTPStatus.OK, to_json(value, inf_nan_mode="null"), "application/json")

    def _send(
        self, status: int, body: bytes, media_type: str = "text/plain", more: dict[str, str] | None = None
    ) -> None:
        self.send_response(status)
        about = {"Content-Type": media_type, "Content-Length": str(len(body))}
        for name, value in {**HEADERS, **about, **(more or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serve_viewer(config: MqttConfig, port: int, device_id: str | None = None) -> Iterator[str]:
    """Serve in threads of its own, and yield the page's address. Port 0 takes any that is free.

    The broker need not be up. Raises InputError if the port cannot be had.
    """
    make_client(config)  # an unreadable password or certificate is an error now, not an outage
    try:
        server = _Server(("127.0.0.1", port), _Handler)
    except OSError as error:
        raise InputError(
            f"cannot serve on port {port}: {error.strerror}; choose another with --port"
        ) from error
    # Every user of this machine can reach loopback, so what needs a login at the broker needs a key here.
    server.root = f"/{secrets.token_urlsafe(16)}/" if config.username or config.cert_file else "/"
    server.fleet = Fleet(config, device_id)
    server.stop = threading.Event()
    threading.Thread(target=server.fleet.run, args=[server.stop], daemon=True).start()
    threading.Thread(target=server.serve_forever, args=[0.2], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}{server.root}"
    finally:
        server.stop.set()
        server.shutdown()
        server.server_close()
