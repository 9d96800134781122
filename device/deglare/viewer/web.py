"""Serves the page, on loopback, to this machine's browser and to no other web site."""

import logging
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Flask, Response, abort, request
from pydantic_core import to_json
from waitress import wasyncore
from waitress.server import create_server

from deglare.config.mqtt import MqttConfig
from deglare.errors import InputError
from deglare.mqtt.connection import make_client
from deglare.viewer.fleet import Fleet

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
THREADS = 16
"""Each open page keeps one waiting for the next frame."""
NEVER_SPILL_BYTES = 1 << 30
"""Waitress moves a larger response to a temporary file, and no image may reach a disk."""


def _refusal(root: str) -> str | None:
    # Another site can point a name of its own at 127.0.0.1. The port may be an SSH tunnel's.
    if request.headers.get("Host", "").partition(":")[0] not in LOOPBACK_NAMES:
        return "Open the viewer as 127.0.0.1 or localhost."
    if not secrets.compare_digest(request.path[: len(root)].encode(), root.encode()):
        return "Open the whole address that `deglare view` printed. It changes at each start."
    # A link may lead here from anywhere, but all else is for the page alone.
    foreign = request.path != root and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    # Browsers let no other site set a header unless we agree, so this guards old ones too.
    if foreign or (request.method == "POST" and "X-Deglare-Viewer" not in request.headers):
        return "Only the viewer's own page may ask for this."
    return None


def _json(value: object) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), mimetype="application/json")


def make_app(fleet: Fleet, root: str) -> Flask:
    """`root` is the path that every address starts with."""
    app = Flask(__name__, static_folder="page", static_url_path=root.rstrip("/"))

    @app.before_request
    def guard() -> Response | None:
        return Response(refusal, 403, mimetype="text/plain") if (refusal := _refusal(root)) else None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        if request.path.endswith(".js") and response.status_code == 200:
            response.mimetype = "text/javascript"  # Windows' registry can say otherwise
        return response

    @app.get(root)
    def index() -> Response:
        return app.send_static_file("index.html")

    @app.get(root + "state")
    def state() -> Response:
        return _json(fleet.describe())

    @app.post(root + "<any(capture, pause, resume):action>")
    def command(action: Any) -> Response:
        return _json({"problem": fleet.command(request.args["kiosk"], action)})

    @app.get(root + "frame")
    def frame() -> Response:
        """One answer holds both JPEGs, so that they are drawn together."""
        if not (pair := fleet.next_frame(request.args["kiosk"], request.args.get("shown", ""))):
            return Response(status=204)
        split = str(len(pair.cleaned))
        headers = {"X-Frame": pair.name, "X-Cleaned-Bytes": split, "X-Exposure": pair.exposure}
        return Response(pair.cleaned + pair.raw, headers=headers, mimetype="application/octet-stream")

    @app.get(root + "image")
    def image() -> Response:
        capture = fleet.find_capture(request.args["kiosk"], request.args["sha256"]) or abort(404)
        # Its name goes with the bytes, and says which kiosk they are from.
        name = f"{capture.stem}.ocr.{'png' if capture.media_type == 'image/png' else 'jpg'}"
        headers = {"Content-Disposition": f"inline; filename={name}"}
        return Response(capture.image, headers=headers, mimetype=capture.media_type)

    return app


@contextmanager
def serve_viewer(config: MqttConfig, port: int, device_id: str | None = None) -> Iterator[str]:
    """Serve in threads of its own, and yield the page's address. Port 0 takes any that is free.

    The broker need not be up. Raises InputError if the port cannot be had.
    """
    make_client(config)  # an unreadable password or certificate is an error now, not an outage
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"cannot serve on port {port}: {error.strerror}; choose another with --port"
        ) from error
    # Every user of this machine can reach loopback, so what needs a login at the broker needs a key here.
    root = f"/{secrets.token_urlsafe(16)}/" if config.username or config.cert_file else "/"
    fleet, stop = Fleet(config, device_id), threading.Event()
    logging.getLogger("waitress").setLevel(logging.CRITICAL)  # its lines hold addresses, and so the key
    channels: dict[int, Any] = {}
    server: Any = create_server(
        make_app(fleet, root),
        channels,
        sockets=[listener],
        threads=THREADS,
        outbuf_overflow=NEVER_SPILL_BYTES,
        max_request_body_size=1024,
    )
    threading.Thread(target=fleet.run, args=[stop], daemon=True).start()
    threading.Thread(target=server.run, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}{root}"
    finally:
        stop.set()
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
