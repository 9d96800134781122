"""The daemon on a thread of the test's, with a back end and a camera that the test controls."""

import socket
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from deglare.camera.protocol import CameraHealth
from deglare.config import Config
from deglare.daemon import capture_worker, model_loader, start
from deglare.errors import ModelError
from deglare.frames import Frame, FrameSequence
from deglare.sensor import Sensor
from tests.support.kiosk import SHAPE


class Gpu:
    """Two frames deep. `building` and `computing` block it while they are clear."""

    name, depth, model, most_pixels = "double", 2, "first", 2**30
    is_thread_safe = False

    def __init__(self):
        self.building, self.computing = threading.Event(), threading.Event()
        self.building.set()
        self.computing.set()
        self.frames, self.deepest, self.collected, self.broken = deque(), 0, 0, False
        self.threads, self.exact = set(), 0

    def open(self, *_):
        self.building.wait()
        if self.model == "damaged":
            raise ModelError("the bundle is damaged")
        return self

    def submit(self, image, exact=False):
        self.threads.add(threading.get_ident())
        self.exact += exact
        self.frames.append(image)
        self.deepest = max(self.deepest, len(self.frames))

    def collect(self):
        self.computing.wait()
        if self.broken:
            raise ModelError("the GPU fell off the bus")
        self.collected += 1
        return self.frames.popleft()

    def close(self):
        pass


@pytest.fixture
def gpu(monkeypatch):
    gpu = Gpu()
    monkeypatch.setattr(model_loader, "open_backend", gpu.open)
    monkeypatch.setattr(model_loader, "model_stamp", lambda *_: gpu.model)
    return gpu


class Platen:
    """A camera that shows `pixels`. `before_sequence` runs as each sequence is asked for."""

    sensor, calibration = Sensor(), None

    def __init__(self):
        self.clear()
        self.paused, self.sequences, self.frames = False, 0, 0
        self.before_sequence = lambda: None
        self._next_at = 0.0

    def clear(self):
        self.pixels = np.full(SHAPE, 8, np.uint8)

    def latest(self, timeout_s):
        time.sleep(np.clip(self._next_at - time.monotonic(), 0, timeout_s))
        if self.paused or time.monotonic() < self._next_at:
            time.sleep(timeout_s * self.paused)
            return None
        self._next_at, self.frames = time.monotonic() + 0.05, self.frames + 1
        return Frame(self.pixels, None, 4000, frame_id=self.frames, exposed_at=time.monotonic())

    def sequence(self):
        assert not self.paused
        self.sequences += 1
        self.before_sequence()
        return FrameSequence((Frame(self.pixels, None, 4000),), dpi=200, calibration=self.calibration)

    def set_paused(self, paused):
        self.paused = paused

    def health(self):
        return CameraHealth()

    def close(self):
        pass


@pytest.fixture
def platen(monkeypatch):
    platen = Platen()
    monkeypatch.setattr(start, "_open_camera", lambda *_: platen)
    return platen


class Pipeline:
    """The real one. It waits while `open` is clear, and `alter` may change what it returns."""

    def __init__(self, process):
        self.process, self.open, self.calls = process, threading.Event(), 0
        self.alter = lambda documents: documents
        self.open.set()

    def __call__(self, *arguments):
        self.calls += 1
        assert self.open.wait(90)
        return self.alter(self.process(*arguments))


@pytest.fixture
def pipeline(monkeypatch):
    pipeline = Pipeline(capture_worker.process)
    monkeypatch.setattr(capture_worker, "process", pipeline)
    return pipeline


@pytest.fixture
def running(tmp_path, broker, documents, gpu, pipeline):
    """The daemon on a thread; yields its future."""

    @contextmanager
    def running(fps=20, automatic=False, document=None, **capture):
        config = {
            "device": {"id": "k1", "state_dir": tmp_path / "state", "runtime_dir": tmp_path / "run"},
            "mqtt": {"broker": broker.url},
            "frames": {"max_fps": 1000},
            "capture": {"automatic": automatic, "still_s": 0.1} | capture,
            "document": document or {},
            "replay": {"fps": fps, "hold_s": 100_000},
        }
        stop = threading.Event()
        with ThreadPoolExecutor() as pool:
            try:
                yield pool.submit(start.run_daemon, Config.model_validate(config), documents, stop)
            finally:
                gpu.building.set()
                gpu.computing.set()
                pipeline.open.set()
                stop.set()

    return running


@pytest.fixture
def systemd(tmp_path, monkeypatch, broker):
    """The assignments that have been notified. The broker starts first, or it would notify too."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(str(tmp_path / "notify"))
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
        monkeypatch.setenv("WATCHDOG_USEC", "200000")
        heard = []

        def listen():
            while datagram := server.recv(4096):
                heard.extend(datagram.decode().split("\n"))

        threading.Thread(target=listen, daemon=True).start()
        yield heard
        server.shutdown(socket.SHUT_RD)
