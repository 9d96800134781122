"""The steps from a checkpoint to a bundle, in order."""

import logging
import math
import re
from pathlib import Path

import onnx

from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.inference import bundle as bundles
from deglare.inference.bundle import Bundle, Graph, Manifest, make_bundle
from deglare.inference.padding import padded_shape
from deglare.inference.selftest import sensor_sample
from deglare.sensor import SENSOR_SHAPE
from deglare_export.checks import check_against_torch, check_fp16_range, glaring_page
from deglare_export.cost import cost
from deglare_export.cpu_graph import for_cpu
from deglare_export.int8_graph import with_integer_weights
from deglare_export.operators import check_operators
from deglare_export.tracing import EightBit, trace
from deglare_training.checkpoint import Checkpoint

log = logging.getLogger(__name__)

GOLDEN_SHAPE = (384, 512)
_FOR_GPU: tuple[Graph, ...] = ("fp32", "fp16")
_MOST_PIXELS_UNFOLDED = 2**19
"""At this size, each of the paper's widest tensors takes 134 MB."""


def model_name(path: Path) -> str:
    """The file's stem, as far as it is fit for a status message and an engine's file name."""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", path.stem).strip("._-")[:64] or "model"


def to_bundle(checkpoint: Checkpoint, name: str, live: Checkpoint | None = None) -> Bundle:
    """Raises ModelError for a model that a kiosk could not run, or would run differently from torch."""
    if live is None:
        return _of_one_network(checkpoint, name)
    if (theirs := live.network.config.input) != (ours := checkpoint.network.config.input):
        raise ModelError(f"the model takes {ours} images, and the network for live frames takes {theirs}")
    return _of_one_network(checkpoint, name).with_live(_of_one_network(live, f"{name[:59]}-live"))


def _of_one_network(checkpoint: Checkpoint, name: str) -> Bundle:
    network = checkpoint.network
    if not all(weights.isfinite().all() for weights in network.state_dict().values()):
        raise ModelError("the checkpoint has weights that are infinite or NaN; the training diverged")

    graphs: dict[Graph, onnx.ModelProto] = {}
    for which in _FOR_GPU:
        graphs[which] = trace(EightBit(network, which))
        check_operators(graphs[which])
    exact = EightBit(network, "cpu")
    graphs["cpu"] = for_cpu(trace(exact))

    folded = network.config.folded
    gflop, traffic = cost(graphs["fp16"], padded_shape(SENSOR_SHAPE, network.multiple))
    manifest = Manifest(
        name=name,
        kind=network.config.input,
        multiple=network.multiple,
        most_pixels=math.prod(SENSOR_SHAPE) if folded else _MOST_PIXELS_UNFOLDED,
        parameters=sum(weights.numel() for weights in network.parameters()),
        gflop=gflop,
        traffic=traffic,
        training=checkpoint.metadata,
    )
    check_fp16_range(graphs["fp16"], manifest)
    check_against_torch(graphs, exact.clean, manifest)

    golden = glaring_page(padded_shape(GOLDEN_SHAPE, network.multiple), manifest.kind)
    images: dict[str, Grey] = {bundles.GOLDEN_INPUT: golden, bundles.GOLDEN_OUTPUT: exact.clean(golden)}
    if folded and manifest.kind != "rgb":
        images[bundles.GOLDEN_SENSOR] = sensor_sample(exact.clean, golden)
    if network.knows_int8:
        rounded = EightBit(network, "int8")
        graphs["int8"] = with_integer_weights(trace(rounded))
        images[bundles.GOLDEN_INT8] = rounded.clean(golden)
        try:
            check_against_torch({"int8": graphs["int8"]}, rounded.clean, manifest)
        except ModelError as error:  # another CPU or onnxruntime may run it
            log.warning("%s; a CPU that fails its self-test will use fp32 for live frames", error)
    return make_bundle(
        manifest, {which: graph.SerializeToString() for which, graph in graphs.items()}, images
    )
