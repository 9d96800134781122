"""Each stage of a live frame timed alone, and beside them the usual way to remove polarized glare."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import count

import numpy as np

from deglare.config import Config
from deglare.daemon.encoder import encode_frame
from deglare.frames import FrameSequence, Grey
from deglare.imaging.levels import to_grey
from deglare.imaging.mosaic import darkest_pixel
from deglare.inference.exact import clean_exactly
from deglare.inference.protocol import Backend, clean
from deglare.placement.detector import PlacementDetector

CAMERA_FPS = 75
NETWORK, EXACT, JPEG, PEER = "network", "network, for a capture", "resize and JPEG", "polanalyser"
_CALLS_A_TURN = 4


@dataclass(frozen=True)
class Timing:
    p50_ms: float
    p99_ms: float
    cpu_ms: float
    """The median, over all threads."""


def time_stages(
    sequence: FrameSequence, backend: Backend, config: Config, seconds: float
) -> dict[str, Timing]:
    frame = sequence.reference
    raw = to_grey(frame.pixels, sequence.sensor, sequence.calibration)
    cleaned = clean(backend, raw)
    detector = PlacementDetector(config.capture, sequence.calibration)
    seconds_apart = count()  # the detector skips frames that follow closely, and those cost nothing
    stages: dict[str, Callable[[], object]] = {
        "placement": lambda: detector.update(replace(frame, exposed_at=next(seconds_apart)), sequence.sensor),
        "levels": lambda: to_grey(frame.pixels, sequence.sensor, sequence.calibration),
        NETWORK: lambda: clean(backend, raw),
        EXACT: lambda: clean_exactly(backend, raw),
        JPEG: lambda: encode_frame(cleaned, "{}", config.frames, limit=2**28),
    }
    if sequence.sensor.kind == "polarized":
        stages["darkest pixel"] = lambda: darkest_pixel(raw)
        if find_spec("polanalyser"):
            stages[PEER] = lambda: _polanalyser(raw)
    return time_in_turns(stages, seconds)


def time_in_turns(stages: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, Timing]:
    """Taking turns, all meet the same load and heat. The first call of each turn only warms the caches."""
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in stages}
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline or not all(samples.values()):
        for name, stage in stages.items():
            stage()
            for _ in range(_CALLS_A_TURN):
                wall, cpu = time.perf_counter(), time.process_time()
                stage()
                samples[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    return {name: _summary(1000 * np.array(taken)) for name, taken in samples.items()}


def _summary(samples_ms: np.ndarray) -> Timing:
    wall, cpu = samples_ms.T
    return Timing(float(np.median(wall)), float(np.percentile(wall, 99)), float(np.median(cpu)))


def _polanalyser(mosaic: Grey) -> object:
    import polanalyser

    angles = polanalyser.demosaicing(mosaic, polanalyser.COLOR_PolarMono)
    return polanalyser.cvtStokesToImin(polanalyser.calcStokes(angles, np.deg2rad([0, 45, 90, 135])))
