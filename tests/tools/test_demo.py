import os
import re
import signal
import socket
import subprocess
import sys
from importlib.metadata import version
from urllib.request import urlopen

import psutil
import pytest

from tests.support.kiosk import decode, write_documents
from tests.support.mosquitto import Listener, wait_for


@pytest.mark.parametrize("first_time", [False, pytest.param(True, marks=pytest.mark.acceptance)])
def test_the_demo_runs_beside_busy_ports_without_torch_and_stops_cleanly(tmp_path, first_time):
    if not first_time:  # small documents where it keeps those that it has simulated
        write_documents(tmp_path / f"deglare/demo/documents-{version('deglare')}")
    (tmp_path / "torch.py").write_text("raise ImportError('the demo must not need torch')")
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    output = tmp_path / "output"
    with socket.create_server(("127.0.0.1", 0)) as busy, output.open("w") as file:
        port = str(busy.getsockname()[1])
        command = [
            sys.executable,
            "-m",
            "deglare",
            "demo",
            "--no-browser",
            "--port",
            port,
            "--mqtt-port",
            port,
        ]
        demo = subprocess.Popen(command, env=environment, stdout=file, stderr=file, start_new_session=True)
        try:
            wait_for(lambda: "mosquitto_sub" in output.read_text() or demo.poll() is not None, timeout_s=400)
            page, broker = re.findall(r"\w+://127\.0\.0\.1:\d+", output.read_text())[:2]
            with urlopen(page, timeout=60) as response:
                assert b"<html" in response.read()
            with Listener(broker, "demo", protocol="3.1.1") as listener:
                result = wait_for(lambda: listener.json("capture/result", verdict="ok"), timeout_s=180)[0]
                assert result["id"] in [decode(each)[1]["id"] for each in listener.payloads("capture/image")]
                assert decode(listener.payloads("frame")[0])[0].shape == (
                    (1024, 1224) if first_time else (192, 256)
                )
            children = psutil.Process(demo.pid).children(recursive=True)
            os.killpg(demo.pid, signal.SIGINT)  # as a terminal does
            assert demo.wait(60) == 0
        finally:
            demo.kill()
            print(output.read_text())
    assert "Traceback" not in output.read_text()
    assert not any(child.is_running() for child in children)
