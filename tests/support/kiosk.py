"""`deglare run` as a process, and small glossy documents for it to replay."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from deglare.files.capture_folder import write_sequence
from deglare.frames import Frame, FrameSequence

SHAPE = (384, 512)
GLARE = np.s_[170:230, 200:300]
PAPER = 140


def glossy_page(seed, shape=SHAPE, noise=1.0):
    """A mosaic of a page on a dark platen, with a reflection that the 0° pixels do not see."""
    random = np.random.default_rng(seed)
    page = np.full(SHAPE, 8, np.uint8)
    page[40:344, 60:452] = PAPER
    for row in [*range(80, 170, 24), *range(260, 330, 24)]:
        text = " ".join("".join(random.choice(list("aehiklnortb"), 5)) for _ in range(5))
        cv2.putText(page, text, (80, row), cv2.FONT_HERSHEY_SIMPLEX, 0.65, 30, 1, cv2.LINE_AA)
    mosaic = page.astype(np.float32)
    mosaic[GLARE] += np.tile([[100, 50], [50, 0]], (30, 50))
    if shape != SHAPE:
        mosaic = cv2.resize(page, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return np.clip(mosaic + random.normal(0, noise, shape), 0, 255).astype(np.uint8)


def write_documents(folder, count=2, **options):
    for seed in range(count):
        write_sequence(folder / f"page{seed}", FrameSequence((Frame(glossy_page(seed, **options)),), dpi=200))
    return folder


def decode(payload):
    """An image's pixels, and the JSON in its comment."""
    image = Image.open(io.BytesIO(payload))
    return np.asarray(image), json.loads(image.info.get("comment") or image.info["Comment"])


class Kiosk:
    """Cheap by default: no network, few frames, and no captures but those that a test asks for."""

    def __init__(self, folder, broker_url, documents, env=None, **tables):
        self.runtime = Path(tempfile.mkdtemp(prefix="deglare-test-", dir="/dev/shm"))
        self.state = folder / "state"
        self.outbox = self.runtime / "outbox/k1"
        self.config = folder / "deglare.toml"
        self.process = None
        self._log, self._env = folder / "daemon.log", env or {}
        self._arguments = ["--config", self.config, "--broker", broker_url, "--device-id", "k1"]
        self._arguments += ["--replay", documents] if documents else []
        defaults = {
            "device": {"state_dir": self.state, "runtime_dir": self.runtime},
            "model": {"bundle": "none", "threads": 1},
            "capture": {"automatic": False},
            "replay": {"fps": 10, "hold_s": 100_000},
        }
        lines = []
        for name in {*defaults, *tables}:
            keys = defaults.get(name, {}) | tables.get(name, {})
            lines += [
                f"[{name}]",
                *(f"{key} = {json.dumps(value, default=str)}" for key, value in keys.items()),
            ]
        self.config.write_text("\n".join(lines))

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        command = [sys.executable, "-m", "deglare", "run", *self._arguments]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | self._env, start_new_session=True
            )

    def stop(self, how=signal.SIGTERM):
        """Its exit code."""
        self.process.send_signal(how)
        return self.process.wait(60)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.process.kill()
            shutil.rmtree(self.runtime)
            print(self.log[-5000:])
