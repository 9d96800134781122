"""The steps from a checkpoint to a bundle, in order."""

import re
from pathlib import Path

import onnx
import torch

from deglare.errors import ModelError
from deglare.inference.bundle import Bundle, Graph, Manifest, make_bundle
from deglare.inference.padding import padded_shape
from deglare_export.checks import check_against_torch, check_fp16_range, glaring_page
from deglare_export.cpu_graph import for_cpu
from deglare_export.operators import check_operators
from deglare_export.probing import cost
from deglare_export.tracing import EightBit, trace
from deglare_training.checkpoint import Checkpoint

GOLDEN_SHAPE = (384, 512)


def model_name(path: Path) -> str:
    """The file's stem, as far as it is fit for a status message and an engine's file name."""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", path.stem).strip("._-")[:64] or "model"


def to_bundle(checkpoint: Checkpoint, name: str) -> Bundle:
    """Raises ModelError for a model that a kiosk could not run, or would run differently from torch."""
    network = checkpoint.network
    kind, multiple = network.config.input, network.multiple
    if kind == "rgb":
        raise ModelError(
            "this checkpoint takes colour images, and a kiosk's frames are monochrome; `deglare evaluate` "
            'takes it as it is, and a network with input = "mosaic" or "grey" can be exported'
        )
    if not all(weights.isfinite().all() for weights in network.state_dict().values()):
        raise ModelError("the checkpoint has weights that are infinite or NaN; the training diverged")

    reference = EightBit(network)
    fp32, fp16 = trace(reference, multiple), trace(EightBit(network, torch.float16), multiple)
    check_operators(fp32)
    check_operators(fp16)
    graphs: dict[Graph, onnx.ModelProto] = {"fp32": fp32, "fp16": fp16, "cpu": for_cpu(fp32)}
    check_fp16_range(fp16, kind, multiple)
    check_against_torch(graphs, reference, kind, multiple)

    price = cost(fp32, multiple)
    manifest = Manifest(
        name=name,
        kind=kind,
        multiple=multiple,
        parameters=sum(weights.numel() for weights in network.parameters()),
        gflop=price.gflop,
        lstm_steps=price.lstm_steps,
        training=checkpoint.metadata,
    )
    golden = glaring_page(padded_shape(GOLDEN_SHAPE, multiple), kind)
    serialized = {which: graph.SerializeToString() for which, graph in graphs.items()}
    return make_bundle(manifest, serialized, (golden, reference.clean(golden)))
