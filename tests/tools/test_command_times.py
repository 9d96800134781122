"""Each command's time and memory, on small and large inputs. The figures are printed, never asserted."""

import subprocess
import sys
import time

import cv2
import pytest

from deglare.client import Kiosk
from deglare_training.sim.scene import random_scene
from tests.support.kiosk import Kiosk as Daemon
from tests.support.mosquitto import wait_for

# A child's peak includes its parent's at the fork, so a small process starts each command.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(what, *arguments):
    began = time.monotonic()
    command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "deglare", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    print(f"| {what} | {time.monotonic() - began:.2f} | {int(done.stdout) * 1024 / 1e6:.0f} |")


@pytest.mark.acceptance
def test_the_commands_on_files(tmp_path):
    captures, bundle, config = tmp_path / "captures", tmp_path / "mine.deglare", tmp_path / "deglare.toml"
    print("\n| Command | Seconds | MB |")
    timed("`--help`", "--help")
    timed("`simulate`, 8 documents", "simulate", "-o", captures, "--count", 8, "--seed", 77)
    timed("`clean`, one sequence", "clean", min(captures.iterdir()), "-o", tmp_path / "one")
    timed("`clean`, 8 sequences", "clean", captures, "-o", tmp_path / "eight")
    photo = random_scene(77, kind="letter", film="wavy").frame(polarized=False)
    for megapixels in 1, 12, 48:
        scale, path = (megapixels * 1e6 / photo.size) ** 0.5, tmp_path / f"{megapixels}.jpg"
        cv2.imwrite(str(path), cv2.merge([cv2.resize(photo, None, fx=scale, fy=scale)] * 3))
        timed(f"`clean`, a colour photo of {megapixels} MP", "clean", path, "-o", tmp_path / "photos")
    five = "--data", captures, "--all", "--count", 5
    timed("`evaluate`, 5 frames", "evaluate", "mosaic", *five, "-o", tmp_path / "report")
    timed("`export`", "export", "mosaic", "-o", bundle)
    config.write_text('[device]\nstate_dir = "state"')
    timed("`model install`", "model", "install", bundle, "--config", config)
    timed("`model list`", "model", "list", "--config", config)


@pytest.mark.acceptance
def test_the_subscribers(tmp_path, broker, listener):
    timed("`simulate`, one document", "simulate", "-o", tmp_path / "captures", "--count", 1, "--seed", 78)
    with Daemon(tmp_path, broker.url, tmp_path / "captures", model={"bundle": "installed"}):
        wait_for(lambda: listener.payloads("frame"))
        timed("`watch --capture`", "watch", "--broker", broker.url, "--capture", "-o", tmp_path / "inbox")
        with Kiosk(broker.url) as kiosk:
            for which in "first", "next":
                began = time.monotonic()
                assert kiosk.capture().image
                print(f"| Python's `Kiosk.capture`, the {which} | {time.monotonic() - began:.2f} | |")
