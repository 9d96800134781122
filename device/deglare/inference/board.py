"""What the board says of itself: whether it is a Jetson, which cores are on, and the GPU's clock."""

import platform
from collections.abc import Callable
from pathlib import Path

from deglare.errors import ModelError

ROOT = Path("/")
_GPU_CLOCKS = ("*.gpu", "*.ga10b", "gpu-gpc-*")
"""Its name under devfreq in JetPack 6, in JetPack 5, and on Thor."""
_HELD_LOW = 0.6
"""Of the highest clock that the power mode allows."""
_SAMPLES = 30


def is_jetson() -> bool:
    board = ROOT / "sys/firmware/devicetree/base/compatible"
    return (ROOT / "etc/nv_tegra_release").exists() or (
        board.exists() and b"nvidia,tegra" in board.read_bytes()
    )


def check_cores_online() -> None:
    """Call this before importing onnxruntime, which on Arm aborts the process if a core is offline."""
    online, present = (ROOT / "sys/devices/system/cpu" / name for name in ("online", "present"))
    if platform.machine() == "aarch64" and online.exists() and online.read_text() != present.read_text():
        raise ModelError(
            f"onnxruntime crashes while cores are offline, and only {online.read_text().strip()} of "
            f"{present.read_text().strip()} are on; choose a power mode with every core (`sudo nvpmodel -q` "
            'shows the present one), or set model.backend = "tensorrt"'
        )


def gpu_clock(one_frame: Callable[[], object]) -> str | None:
    """The GPU's clock under a live stream, or None if it is unknown. Raises ModelError if it is held low.

    `one_frame` lets the time of one frame pass, in which the GPU cleans one.
    """
    folders = [each for name in _GPU_CLOCKS for each in sorted((ROOT / "sys/class/devfreq").glob(name))]
    if not folders:
        return None

    def mhz(name: str) -> int:
        return round(int((folders[0] / name).read_text()) / 1e6)

    try:
        seen = []
        for _ in range(_SAMPLES):
            one_frame()
            seen.append(mhz("cur_freq"))
        usual, allowed = sorted(seen)[_SAMPLES // 2], mhz("max_freq")
    except (OSError, ValueError):
        return None
    if usual < _HELD_LOW * allowed:
        raise ModelError(
            f"the GPU stays at {usual} of {allowed} MHz while it cleans frames, so they come late: "
            "run `sudo jetson_clocks`, and again after each boot"
        )
    return f"{usual} of {allowed} MHz"
