"""A whole kiosk without hardware: simulated documents, a broker, the daemon and the viewer."""

import os
import subprocess
import sys
import tempfile
import threading
import time
import webbrowser
from contextlib import ExitStack
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

from deglare.config import Config
from deglare.daemon.start import run_daemon
from deglare.delivery.outbox_folder import ledger_file
from deglare.errors import DeglareError
from deglare.tools.brokers import EmbeddedBroker, free_port
from deglare.viewer.web import serve_viewer

DEVICE_ID = "demo"
DOCUMENTS = 4

_GUIDE = """
Deglare is running on simulated documents. Ctrl-C stops it.

  Look        {url}
  Subscribe   {deglare} watch --broker {broker} -o out/
              mosquitto_sub -h 127.0.0.1 -p {port} -t deglare/{device}/capture/result
"""


def run_demo(port: int, mqtt_port: int, browser: bool, stop: threading.Event) -> None:
    with ExitStack() as stack:
        broker = stack.enter_context(EmbeddedBroker(mqtt_port))
        documents = _documents(stop)
        if stop.is_set():
            return
        scratch = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="deglare-demo-", dir="/dev/shm"))
        )
        # Not the machine's own configuration and state: the demo may run beside a real kiosk.
        config = Config.model_validate(
            {
                "device": {"id": DEVICE_ID, "state_dir": _cache() / "state", "runtime_dir": scratch},
                "mqtt": {"broker": broker.url, "protocol": "3.1.1", "max_packet_bytes": 16_000_000},
                "model": {"backend": "auto" if find_spec("pycuda") else "onnxruntime"},
                "outbox": {"max_megabytes": 32},
            }
        )
        ledger_file(config).unlink(missing_ok=True)  # the last demo's outbox and subscribers are gone
        url = stack.enter_context(serve_viewer(config.mqtt, port=free_port(port)))
        deglare = sys.argv[0] if Path(sys.argv[0]).name == "deglare" else "deglare"
        print(
            _GUIDE.format(url=url, deglare=deglare, broker=broker.url, port=broker.port, device=DEVICE_ID),
            flush=True,
        )
        # Without a display, Python would start a text browser in this terminal.
        if browser and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        run_daemon(config, documents, stop)


def _cache() -> Path:
    return user_cache_path("deglare") / "demo"


def _documents(stop: threading.Event) -> Path:
    """Rendered once for each release. The simulator is a workstation's code, so it runs as a command."""
    folder = _cache() / f"documents-{version('deglare')}"
    if folder.is_dir():
        return folder
    print(f"Simulating {DOCUMENTS} glossy documents, once, into {folder} ...", flush=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
        made = Path(draft) / "documents"
        command = [sys.executable, "-m", "deglare", "simulate", "-o", str(made), "--count", str(DOCUMENTS)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as simulator:
            while simulator.poll() is None:
                time.sleep(0.1)
                if stop.is_set():
                    simulator.kill()
                    return folder
        if simulator.returncode:
            raise DeglareError("`deglare simulate` failed, so the demo has no documents")
        if not folder.is_dir():  # another demo may have been quicker
            made.rename(folder)
    return folder
