"""The things that are compared: baselines, Deglare's models, and other people's methods."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from deglare.config.inference import ModelConfig
from deglare.errors import InputError
from deglare.imaging.mosaic import darkest_pixel, intensity
from deglare.inference.backends import open_bundle
from deglare.inference.bundle import Input, read_bundle
from deglare.inference.exact import clean_exactly
from deglare.inference.protocol import clean
from deglare.inference.store import KINDS, shipped
from deglare_training.apply import apply_network
from deglare_training.checkpoint import load_checkpoint
from deglare_training.data.pairs import Pair, Pixels
from deglare_training.evaluation.foreign import PlainOnnx, Predictions
from deglare_training.trainer.world import best_device

Cleaner = Callable[[Pixels], Pixels]
Method = Callable[[Pair], Pixels]
INT8 = ", int8"
"""After a model's name, for the graph that live frames use on a CPU."""


@dataclass(frozen=True)
class Model:
    name: str
    input: Input
    exact: Cleaner
    int8: Cleaner | None = None


@dataclass(frozen=True)
class LineUp:
    input: Input
    methods: dict[str, Method]
    """By name: the baselines first, and what is being judged last."""
    models: list[Model]
    subject: str
    in_use: str | None
    """What the subject is compared with."""


def _model(name: str) -> Model:
    if name.endswith(".safetensors"):
        network = load_checkpoint(Path(name)).network.to(best_device())
        rounded = deepcopy(network)
        rounded.use_int8(True)
        int8 = partial(apply_network, rounded) if network.knows_int8 else None
        return Model(name, network.config.input, partial(apply_network, network), int8)
    bundle = read_bundle(next((shipped(kind) for kind in KINDS if kind == name), Path(name)))
    backend = open_bundle(bundle, ModelConfig(backend="onnxruntime"), Path())
    live = partial(clean, backend) if backend.name.endswith("int8") else None
    return Model(
        f"shipped {name}" if name in KINDS else name, backend.kind, partial(clean_exactly, backend), live
    )


def _on_input(cleaner: Cleaner) -> Method:
    return lambda pair: cleaner(pair.glare)


def line_up(names: Sequence[str], predictions: Sequence[Path], against: str | None) -> LineUp:
    """The first that is named is the subject. Without `against`, the shipped model counts as in use."""
    if not (names or predictions):
        raise InputError("name a model to score, or give --predictions")
    ours = {name: _model(name) for name in (*names, against) if name and not name.endswith(".onnx")}
    foreign: dict[str, PlainOnnx | Predictions] = {
        name: PlainOnnx(Path(name)) for name in (*names, against) if name and name.endswith(".onnx")
    }
    foreign |= {str(folder): Predictions(folder) for folder in predictions}
    kinds = {model.input: model.name for model in ours.values()}
    if len(kinds) > 1:
        raise InputError(" and ".join(f"{name} takes {kind} images" for kind, name in kinds.items()))
    unless_stated: Input = "rgb" if all(method.colour for method in foreign.values()) else "grey"
    kind = next(iter(kinds), unless_stated)
    if against is None and kind in KINDS:
        against, ours[kind] = kind, ours.get(kind) or _model(kind)

    methods = {"no enhancement": _on_input(intensity if kind == "mosaic" else lambda image: image)}
    if kind == "mosaic":
        methods["darkest pixel"] = _on_input(darkest_pixel)
    order = list(dict.fromkeys([*names, *map(str, predictions), *filter(None, [against])]))
    for name in reversed(order):
        if model := ours.get(name):
            methods[model.name] = _on_input(model.exact)
            methods |= {model.name + INT8: _on_input(model.int8)} if model.int8 else {}
        else:
            methods[name] = foreign[name]
    labels = {name: ours[name].name if name in ours else name for name in order}
    in_use = labels[against] if against and against != order[0] else None
    return LineUp(
        kind, methods, [ours[name] for name in reversed(order) if name in ours], labels[order[0]], in_use
    )
