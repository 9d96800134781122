"""A model's speed on an Orin Nano Super, projected. docs/inference.md gives each assumption's source."""

from dataclasses import dataclass

from deglare.inference.bundle import Bundle, Manifest
from deglare.sensor import SENSOR_SHAPE

Range = tuple[float, float]
"""The best case, and the worst."""

GPU_GB_S, GPU_TFLOPS = 102 / 2, 17 / 4
"""Half of the board's bandwidth, and a quarter of its fp16 arithmetic."""
LAUNCH_MS = 0.005, 0.015
CPU_COPY_GB_S = 4.0
GPU_COPIES, CPU_COPIES = 2, 3
"""Up and down; out of the camera's shared memory, and into and out of the pinned buffer."""
SLOWER_CORE = 3
"""A Cortex-A78AE core against one of this machine's."""
CORES = 6
_FRAME_MB = SENSOR_SHAPE[0] * SENSOR_SHAPE[1] / 1e6


@dataclass(frozen=True)
class Projection:
    layers_ms: Range
    launches_ms: Range
    gpu_copies_ms: float
    cpu_copies_ms: float
    jpeg_ms: float
    fps: float
    """The low end. The GPU, the loop's thread and the encoder work side by side, so the slowest sets it."""
    fps_at_best: float
    fps_without_overlap: float
    capture_s: Range
    """From the end of a sequence to the subscriber."""


def gpu_ms(manifest: Manifest) -> tuple[Range, Range, float] | None:
    """A frame's layers, launches and copies. None for a bundle that does not state its traffic."""
    if not (traffic := manifest.traffic):
        return None
    least, most = (max(megabytes / GPU_GB_S, manifest.gflop / GPU_TFLOPS) for megabytes in traffic.megabytes)
    launches = traffic.launches[0] * LAUNCH_MS[0], traffic.launches[1] * LAUNCH_MS[1]
    return (least, most), launches, GPU_COPIES * 2 * _FRAME_MB / GPU_GB_S


def _in_all(layers: Range, launches: Range, copies: float) -> Range:
    return layers[0] + launches[0] + copies, layers[1] + launches[1] + copies


def project(bundle: Bundle, jpeg_ms: float, capture_ms: float, cores: int) -> Projection | None:
    """From this machine's times: JPEG on one core, and a capture without the network on all its `cores`."""
    parts, exact = gpu_ms((bundle.live or bundle).manifest), gpu_ms(bundle.manifest)
    if not (parts and exact):
        return None
    (best, worst), capture = _in_all(*parts), _in_all(*exact)
    loop, encoder = CPU_COPIES * _FRAME_MB / CPU_COPY_GB_S, SLOWER_CORE * jpeg_ms
    # At best a capture spreads over all six cores as it does over these. At worst more cores gain nothing.
    one_core = SLOWER_CORE * capture_ms * min(cores, CORES)
    return Projection(
        *parts,
        cpu_copies_ms=loop,
        jpeg_ms=encoder,
        fps=1000 / max(worst, loop, encoder),
        fps_at_best=1000 / max(best, loop, encoder),
        fps_without_overlap=1000 / (worst + loop + encoder),
        capture_s=((one_core / CORES + capture[0]) / 1000, (SLOWER_CORE * capture_ms + capture[1]) / 1000),
    )
