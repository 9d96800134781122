"""Choosing the model, and the back end that runs it."""

from collections import deque
from pathlib import Path

from deglare.config.inference import ModelConfig
from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.imaging.mosaic import darkest_pixel
from deglare.inference.bundle import Bundle, read_bundle
from deglare.inference.protocol import Backend
from deglare.inference.selftest import self_tested
from deglare.inference.store import ModelStore
from deglare.sensor import ModelKind

_INPUTS = {"mosaic": "polarization mosaics", "grey": "photos and plain monochrome frames"}


class NoNetwork:
    """The back end of `none`. A mosaic becomes each cell's darkest pixel; a grey image stays as it is."""

    name = "none"
    model = "none"
    depth = 1

    def __init__(self, kind: ModelKind) -> None:
        self._kind = kind
        self._waiting: deque[Grey] = deque()

    def submit(self, image: Grey) -> None:
        self._waiting.append(image)

    def collect(self) -> Grey:
        image = self._waiting.popleft()
        return darkest_pixel(image) if self._kind == "mosaic" else image.copy()

    def close(self) -> None:
        self._waiting.clear()


def is_jetson() -> bool:
    board = Path("/sys/firmware/devicetree/base/compatible")
    return Path("/etc/nv_tegra_release").exists() or (
        board.exists() and b"nvidia,tegra" in board.read_bytes()
    )


def bundle_path(config: ModelConfig, kind: ModelKind, state_dir: Path) -> Path | None:
    """The bundle that `config` asks for; None with the network switched off."""
    if isinstance(config.bundle, Path):
        return config.bundle
    return None if config.bundle == "none" else ModelStore(state_dir).in_use(kind)


def model_stamp(config: ModelConfig, kind: ModelKind, state_dir: Path) -> object:
    """A cheap value that changes with each `deglare model install` and `rollback`. Never raises."""
    try:
        return bundle_path(config, kind, state_dir)
    except ModelError as error:
        return str(error)


def open_backend(config: ModelConfig, kind: ModelKind, state_dir: Path) -> Backend:
    """A self-tested back end. Raises ModelError; on a Jetson the first call can take minutes."""
    path = bundle_path(config, kind, state_dir)
    if path is None:
        return NoNetwork(kind)
    bundle = read_bundle(path)
    if bundle.manifest.kind != kind:
        raise ModelError(
            f"{path} is a model for {_INPUTS[bundle.manifest.kind]}, and this input needs one for "
            f"{_INPUTS[kind]} (a {kind} model)"
        )
    return open_bundle(bundle, config, state_dir)


def open_bundle(bundle: Bundle, config: ModelConfig, state_dir: Path) -> Backend:
    """A runtime is imported only when it is used: either can be missing, or crash, where the other works."""
    if config.backend == "onnxruntime" or (config.backend == "auto" and not is_jetson()):
        from deglare.inference.onnx_backend import OnnxBackend

        return self_tested(OnnxBackend(bundle, config.threads), bundle)
    try:
        from deglare.inference.tensorrt_backend import open_tensorrt
    except ImportError as error:
        raise ModelError(f"cannot use the GPU: {error}; {_cure(error)}") from error
    return open_tensorrt(bundle, state_dir / "engines")


def _cure(error: ImportError) -> str:
    if "nvdla" in str(error):
        return "run `sudo apt install nvidia-l4t-dla-compiler`"
    if is_jetson():
        return "run `sudo apt install nvidia-jetpack`, then install.sh again"
    return "this needs an NVIDIA GPU, its driver, and `pip install tensorrt pycuda`"
