"""Choosing the model, and the back end that runs it."""

import logging
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

from deglare.config.inference import ModelConfig
from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.imaging.mosaic import darkest_pixel
from deglare.inference.board import check_cores_online, is_jetson
from deglare.inference.bundle import Bundle, Input, read_bundle
from deglare.inference.paired import PairedBackend
from deglare.inference.protocol import Backend
from deglare.inference.store import ModelStore, shipped
from deglare.sensor import ModelKind

log = logging.getLogger(__name__)

INPUTS: dict[Input, str] = {
    "mosaic": "polarization mosaics",
    "grey": "photos and plain monochrome frames",
    "rgb": "colour photos",
}


class NoNetwork:
    """The back end of `none`. A mosaic becomes each cell's darkest pixel; a grey image stays as it is."""

    name = "none"
    model = "none"
    depth = 1
    is_thread_safe = False
    most_pixels = sys.maxsize

    def __init__(self, kind: ModelKind) -> None:
        self.kind = kind
        self._waiting: deque[Grey] = deque()

    def submit(self, image: Grey, exact: bool = False) -> None:
        self._waiting.append(image)

    def collect(self) -> Grey:
        image = self._waiting.popleft()
        return darkest_pixel(image) if self.kind == "mosaic" else image.copy()

    def close(self) -> None:
        self._waiting.clear()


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


def open_backend(
    config: ModelConfig, kind: ModelKind, state_dir: Path, colour: bool = False, live: bool = True
) -> Backend:
    """A self-tested back end. Raises ModelError; on a Jetson the first call can take minutes.

    `colour` says that the input is a photo, for which an `rgb` model will do as well. Without `live`,
    a network that serves only live frames is left unopened.
    """
    path = bundle_path(config, kind, state_dir)
    if path is None:
        return NoNetwork(kind)
    try:
        bundle = read_bundle(path)
    except ModelError as error:
        if config.bundle == "installed" and path != shipped(kind):
            raise ModelError(f"{error}; install the model again, or run `deglare model rollback`") from error
        raise
    if bundle.manifest.kind != kind and not (colour and bundle.manifest.kind == "rgb"):
        raise ModelError(
            f"{path} is a model for {INPUTS[bundle.manifest.kind]}, and this input needs one for "
            f"{INPUTS[kind]} (a {kind} model)"
        )
    return (open_bundle if live else _open_network)(bundle, config, state_dir)


def open_earlier(config: ModelConfig, kind: ModelKind, state_dir: Path) -> Backend | None:
    """The latest model that still works of those before the installed one, down to the shipped one."""
    if config.bundle != "installed":
        return None
    try:
        earlier = ModelStore(state_dir).history(kind)[1:]
    except ModelError:
        earlier = [shipped(kind)]
    for path in earlier:
        with suppress(ModelError):
            return open_bundle(read_bundle(path), config, state_dir)
    return None


def open_bundle(bundle: Bundle, config: ModelConfig, state_dir: Path) -> Backend:
    """Each of its networks passes its self-test before it is used."""
    exact = _open_network(bundle, config, state_dir)
    if live := bundle.live:
        try:
            return PairedBackend(exact, _open_network(live, config, state_dir))
        except ModelError as error:
            log.warning("%s; live frames will use the network for captures, which is slower", error)
    return exact


def _open_network(bundle: Bundle, config: ModelConfig, state_dir: Path) -> Backend:
    """A runtime is imported only when it is used: either can be missing, or crash, where the other works."""
    if config.backend == "onnxruntime" or (config.backend == "auto" and not is_jetson()):
        check_cores_online()
        from deglare.inference.onnx_backend import OnnxBackend

        return OnnxBackend(bundle, config.threads)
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
