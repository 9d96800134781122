"""The benchmark's steps, in order."""

import os
import platform
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from deglare.camera.replay import load_sequence
from deglare.config import Config
from deglare.errors import DeglareError, InputError
from deglare.files.inputs import find_inputs
from deglare.inference.backends import bundle_path, open_backend
from deglare.inference.board import is_jetson
from deglare.inference.bundle import read_bundle
from deglare.tools.bench.end_to_end import Stream, measure_stream
from deglare.tools.bench.projection import Projection, project
from deglare.tools.bench.stages import CAMERA_FPS, EXACT, JPEG, Timing, time_stages
from deglare.tools.brokers import private_broker

UNLIMITED_FPS = 1000
"""The camera's rate with the model off, so that what is measured is the daemon."""


@dataclass(frozen=True)
class Results:
    machine: str
    frame_size: tuple[int, int]
    """Width and height."""
    model: str
    backend: str
    broker: str
    gflop: float
    traffic_mb: tuple[float, float] | None
    stages: dict[str, Timing]
    with_network: Stream
    without_network: Stream
    orin_projection: Projection | None
    """None on a Jetson, which measures the real thing, and for a bundle of format 1."""


def run_benchmark(source: Path | None, config: Config, seconds: float) -> Results:
    """Of `config` it uses the model, the live stream's size and quality, and the state folder."""
    with tempfile.TemporaryDirectory(prefix="deglare-bench-") as scratch:
        return _measure(find_inputs(source or _simulate(Path(scratch)))[0], config, seconds)


def _measure(source: Path, config: Config, seconds: float) -> Results:
    sequence = load_sequence(source)
    kind, state_dir = sequence.sensor.model_kind, config.device.state_dir
    path = bundle_path(config.model, kind, state_dir)
    if path is None:
        raise InputError("the benchmark needs a model, and runs without one as well; use --model installed")
    bundle = read_bundle(path)
    manifest = (bundle.live or bundle).manifest

    with closing(open_backend(config.model, kind, state_dir)) as backend:
        _say("Timing each stage")
        stages = time_stages(sequence, backend, config, seconds)

    with private_broker() as broker:

        def stream(bundle: str, camera_fps: float) -> Stream:
            settings = {
                "model.bundle": bundle,
                "model.backend": config.model.backend,
                "model.threads": config.model.threads,
                "frames.scale": config.frames.scale,
                "frames.quality": config.frames.quality,
                "replay.fps": camera_fps,
            }
            return measure_stream(
                broker.url, settings, ["--replay", str(source)], state_dir / "engines", seconds
            )

        _say("Running the daemon")
        with_network = stream(str(path.absolute()), CAMERA_FPS)
        _say("Running the daemon with the model off")
        without_network = stream("none", UNLIMITED_FPS)

    height, width = sequence.frames[0].pixels.shape
    capture_ms = 1000 * with_network.capture_s - stages[EXACT].p50_ms
    orin = None if is_jetson() else project(bundle, stages[JPEG].cpu_ms, capture_ms, os.cpu_count() or 1)
    return Results(
        machine=f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}",
        frame_size=(width, height),
        model=backend.model,
        backend=backend.name,
        broker=broker.name,
        gflop=manifest.gflop,
        traffic_mb=manifest.traffic.megabytes if manifest.traffic else None,
        stages=stages,
        with_network=with_network,
        without_network=without_network,
        orin_projection=orin,
    )


def _simulate(folder: Path) -> Path:
    """The simulator is a workstation's code, so it runs as a command."""
    _say("Simulating a document")
    command = [sys.executable, "-m", "deglare", "simulate", "-o", str(folder), "--count", "1", "--seed", "0"]
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
        raise DeglareError("`deglare simulate` failed; give the benchmark a capture folder instead")
    return folder


def _say(step: str) -> None:
    print(f"{step}...", file=sys.stderr, flush=True)
