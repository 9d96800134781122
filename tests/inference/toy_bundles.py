"""Bundles whose right answer is known, and that need no torch."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from deglare.inference import bundle as bundles
from deglare.inference.bundle import Manifest, make_bundle
from deglare.inference.selftest import sensor_sample

MULTIPLE = 16


def noise(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def negative_graph(dtype=np.float32, white=255, channels=1):
    """`white - frame`, by way of a fold that fails unless both sides are multiples of 16."""
    ends = [
        helper.make_tensor_value_info(name, TensorProto.UINT8, [1, channels, "height", "width"])
        for name in ("frame", "clean")
    ]
    nodes = [
        helper.make_node("Cast", ["frame"], ["a"], to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))),
        helper.make_node("SpaceToDepth", ["a"], ["b"], blocksize=MULTIPLE),
        helper.make_node("Sub", ["white", "b"], ["c"]),
        helper.make_node("Relu", ["c"], ["d"]),
        helper.make_node("DepthToSpace", ["d"], ["e"], blocksize=MULTIPLE),
        helper.make_node("Cast", ["e"], ["clean"], to=TensorProto.UINT8),
    ]
    constant = numpy_helper.from_array(np.array(white, dtype), "white")
    graph = helper.make_graph(nodes, "negative", ends[:1], ends[1:], [constant])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def toy_bundle(name="toy", kind="mosaic", wrong=(), int8=False, sensor_sized=False, **fields):
    """Makes negatives. The graphs named in `wrong` make them too dark, and `int8` one level darker."""
    manifest = Manifest(name=name, kind=kind, multiple=MULTIPLE, parameters=1, gflop=0.01, **fields)
    whites = {"fp32": 255, "fp16": 255, "cpu": 255} | ({"int8": 254} if int8 else {})
    graphs = {
        which: negative_graph(
            np.float16 if which == "fp16" else np.float32, 200 if which in wrong else white, manifest.channels
        ).SerializeToString()
        for which, white in whites.items()
    }
    golden = noise((32, 48, 3) if kind == "rgb" else (32, 48))
    images = {bundles.GOLDEN_INPUT: golden, bundles.GOLDEN_OUTPUT: 255 - golden}
    if int8:
        images[bundles.GOLDEN_INT8] = 254 - golden.clip(0, 254)
    if sensor_sized:
        images[bundles.GOLDEN_SENSOR] = sensor_sample(np.invert, golden)
    return make_bundle(manifest, graphs, images)


def toy_file(folder, name="toy", **options):
    path = folder / f"{name}.deglare"
    path.write_bytes(toy_bundle(name, **options).to_bytes())
    return path
