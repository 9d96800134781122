"""The things that are compared: baselines, and models from checkpoints or bundles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from deglare.errors import InputError
from deglare.imaging.mosaic import darkest_pixel, intensity
from deglare.inference.bundle import read_bundle
from deglare.inference.onnx_backend import OnnxBackend
from deglare.inference.protocol import clean
from deglare.inference.store import shipped
from deglare_training.apply import apply_network
from deglare_training.checkpoint import SHIPPED_MODELS, load_checkpoint
from deglare_training.data.pairs import Pixels
from deglare_training.network.config import Input
from deglare_training.trainer.world import best_device


@dataclass(frozen=True)
class Method:
    name: str
    input: Input
    run: Callable[[Pixels], Pixels]


def _model(name: str) -> Method:
    if name.endswith(".safetensors"):
        network = load_checkpoint(Path(name)).network.to(best_device())
        return Method(name, network.config.input, partial(apply_network, network))
    bundle = read_bundle(next((shipped(kind) for kind in SHIPPED_MODELS if kind == name), Path(name)))
    label = f"shipped {name}" if name in SHIPPED_MODELS else name
    return Method(label, bundle.manifest.kind, partial(clean, OnnxBackend(bundle, threads=0)))


def line_up(names: Sequence[str]) -> list[Method]:
    """The baselines, the shipped model of the same kind, and the named models, the first of them last."""
    models = [_model(name) for name in dict.fromkeys(names)]
    kind = models[0].input
    if others := [model for model in models if model.input != kind]:
        raise InputError(f"{models[0].name} takes {kind} images and {others[0].name} {others[0].input} ones")
    if kind in SHIPPED_MODELS and kind not in names:
        models.append(_model(kind))
    if kind == "mosaic":
        baselines = [Method("no enhancement", kind, intensity), Method("darkest pixel", kind, darkest_pixel)]
    else:
        baselines = [Method("no enhancement", kind, lambda image: image)]
    return baselines + models[::-1]
