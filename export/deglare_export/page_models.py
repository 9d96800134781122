"""From the checkpoint of a page model to the ONNX file that OpenCV runs."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from deglare.document import damage_view, refining
from deglare.document.layout import features
from deglare.document.mrz.characters import normalised
from deglare.document.mrz.lines import HEIGHT
from deglare.document.small_models import SmallModel, output_name
from deglare.document.upright import PATCH, standardised
from deglare.errors import InputError, ModelError
from deglare.files.atomic import write_atomically
from deglare.frames import Floats
from deglare_training.page_models.files import PageCheckpoint, load_page_checkpoint

_TOLERANCE = 2e-3


def _probes(checkpoint: PageCheckpoint) -> list[Floats]:
    """Inputs of two sizes, since the graph must take any."""
    rng = np.random.default_rng(0)
    if checkpoint.model == "mrz":
        return [normalised(rng.integers(256, size=(1, HEIGHT, width))) for width in (160, 800)]
    if checkpoint.model == "upright":
        return [standardised(rng.integers(256, size=(count, PATCH, PATCH))) for count in (2, 8)]
    if planes := damage_view.FEATURES.get(checkpoint.model):
        shapes = ((1, planes, 48, 64), (1, planes, 100, 36))
        return [rng.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]
    if checkpoint.model == "refine":
        sizes = ((refining.PLANES, 96, 128), (refining.PLANES, 200, 72))
        return [refining.features(rng.integers(96, 160, size, np.uint8))[None] for size in sizes]
    views = (rng.integers(256, size=(3, *shape), dtype=np.uint8) for shape in ((96, 128), (160, 64)))
    return [features(view)[None] for view in views]


def to_onnx(checkpoint: PageCheckpoint) -> bytes:
    """Raises ModelError unless OpenCV gives the same answers as the checkpoint."""
    probes, maps = _probes(checkpoint), checkpoint.model in ("layout", *damage_view.FEATURES)
    network = (nn.Sequential(checkpoint.network, nn.Sigmoid()) if maps else checkpoint.network).eval()
    # OpenCV cannot load the U-Net with free sides, but runs a graph of fixed ones at any size.
    program = torch.onnx.export(
        network,
        (torch.from_numpy(probes[0]),),
        output_names=[output_name(checkpoint.model)],
        dynamic_shapes=({0: torch.export.Dim("patches")},) if checkpoint.model == "upright" else None,
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    graph = program.model_proto.SerializeToString()
    model = SmallModel(checkpoint.model, graph, "the exported graph")
    for probe in probes:
        with torch.no_grad():
            error = np.abs(model.run(probe) - network(torch.from_numpy(probe)).numpy()).max()
        if not error < _TOLERANCE:
            raise ModelError(f"OpenCV's answer is {error:.3g} from the checkpoint's; nothing was written")
    return graph


def export_page_model(path: Path, out: Path, engine: bool = False) -> None:
    """`deglare export`, for the checkpoint of a page model."""
    if engine:
        raise InputError("the page models run on the CPU; leave out --engine")
    checkpoint = load_page_checkpoint(path)
    try:
        write_atomically(out, to_onnx(checkpoint))
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from error
    print(f"Wrote {out}. To use it, set {checkpoint.model}_model to its path in the [document] table.")
