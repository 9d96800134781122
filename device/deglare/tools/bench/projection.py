"""A model's frame rate on an Orin Nano Super, projected. docs/inference.md gives each assumption's source."""

from dataclasses import dataclass

from deglare.sensor import SENSOR_SHAPE

# A fit to Ultralytics' published fp16 times on that board, doubled: restoring an image moves more memory.
FIXED_MS, MS_PER_GFLOP = 2 * 4.0, 2 * 0.15
# A desktop GPU's time, doubled.
MS_PER_LSTM_STEP = 2 * 1 / 60
# A copy reads and writes, at half of the memory's 102 GB/s on the GPU; one CPU core is far slower.
GPU_COPY_GB_S, CPU_COPY_GB_S = 102 / 2 / 2, 4.0
GPU_COPIES, CPU_COPIES = 2, 3
"""Up and down; out of the camera's shared memory, and into and out of the pinned buffer."""
SLOWER_CORE = 3
"""A Cortex-A78AE core against one of the machine that timed the JPEG encoder."""


@dataclass(frozen=True)
class Projection:
    convolutions_ms: float
    lstm_ms: float
    gpu_copies_ms: float
    cpu_copies_ms: float
    jpeg_ms: float
    fps: float
    """The GPU, the loop's thread and the encoder's work side by side, so the slowest sets the rate."""
    fps_without_overlap: float


def project(gflop: float, lstm_steps: int, jpeg_here_ms: float) -> Projection:
    frame_mb = SENSOR_SHAPE[0] * SENSOR_SHAPE[1] / 1e6
    gpu = (
        FIXED_MS + MS_PER_GFLOP * gflop,
        MS_PER_LSTM_STEP * lstm_steps,
        GPU_COPIES * frame_mb / GPU_COPY_GB_S,
    )
    loop, encoder = CPU_COPIES * frame_mb / CPU_COPY_GB_S, SLOWER_CORE * jpeg_here_ms
    lanes = sum(gpu), loop, encoder
    return Projection(*gpu, loop, encoder, fps=1000 / max(lanes), fps_without_overlap=1000 / sum(lanes))
