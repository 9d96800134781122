"""What a model must pass before it becomes a bundle."""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper

from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.inference.bundle import INPUT, Graph, Input, Manifest
from deglare.inference.onnx_backend import open_session, run_session
from deglare.inference.padding import padded_shape, to_tensor
from deglare.inference.selftest import mismatch
from deglare.sensor import SENSOR_SHAPE

FP16_MAX = float(np.finfo(np.float16).max)


def glaring_page(shape: tuple[int, int], kind: Input) -> Grey:
    """Print, sensor noise, a broad polarized sheen, and a glint whose middle is clipped."""
    height, width = shape
    page = np.full(shape, 150, np.uint8)
    for line, baseline in enumerate(range(24, height, 30)):
        text = f"Line {line} of the page 0123456789 " * (width // 300 + 1)
        cv2.putText(page, text, (8, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (30,), 1, cv2.LINE_AA)
    y, x = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]  # type: ignore[misc]
    glare = 90 * np.exp(-(((x - 0.7) / 0.15) ** 2)) + 900 * np.exp(-((x - 0.3) ** 2 + (y - 0.4) ** 2) / 0.01)
    if kind == "mosaic":
        glare *= np.tile([[0.2, 0.7], [0.5, 1.0]], (height // 2, width // 2))
    glare += np.random.default_rng(0).normal(0, 2, shape)
    light = np.dstack([page * tint + glare for tint in (1, 0.85, 0.6)]) if kind == "rgb" else page + glare
    return np.clip(light, 0, 255).astype(np.uint8)


def _largest_page(manifest: Manifest) -> Grey:
    """The sensor's frame, or as much of it as the model takes whole."""
    scale = min(1, math.sqrt(manifest.most_pixels / math.prod(SENSOR_SHAPE)))
    shape = padded_shape([round(side * scale) for side in SENSOR_SHAPE], manifest.multiple)
    return glaring_page(shape, manifest.kind)


def check_against_torch(
    graphs: Mapping[Graph, onnx.ModelProto], in_torch: Callable[[Grey], Grey], manifest: Manifest
) -> None:
    """At three sizes, none of them the one that was traced."""
    small = glaring_page(padded_shape((200, 330), manifest.multiple), manifest.kind)
    frames = {
        "a black frame": np.zeros_like(small),
        "a white frame": np.full_like(small, 255),
        "the smallest frame": glaring_page((manifest.multiple, manifest.multiple), manifest.kind),
        "a small page": small,
        "a full-size page": _largest_page(manifest),
    }
    expected = {name: in_torch(frame) for name, frame in frames.items()}
    for which, graph in graphs.items():
        for name, result in zip(frames, _run(graph, which, [*frames.values()]), strict=True):
            if which in ("fp16", "int8"):
                problem = mismatch(result, expected[name], which)
            else:
                worst = cv2.absdiff(result, expected[name]).max()
                problem = f"by up to {worst} grey levels, where 1 is allowed" if worst > 1 else None
            if problem:
                raise ModelError(f"the {which} graph differs from torch on {name}: {problem}")


def check_fp16_range(graph: onnx.ModelProto, manifest: Manifest) -> None:
    """At full size, since sums and counts grow with the frame.

    On a CPU onnxruntime computes in fp32, so an overflow shows inside the graph and not in its output.
    """
    watched, tensors = _with_peaks(graph)
    page = _largest_page(manifest)
    session = open_session(watched.SerializeToString(), page.shape[:2])
    for name, frame in {"black": page * 0, "white": np.full_like(page, 255), "clipped": page}.items():
        _, *peaks = session.run(None, {INPUT: to_tensor(frame, frame.shape)})
        for tensor, peak in zip(tensors, peaks, strict=True):
            if not float(peak.item()) <= FP16_MAX:  # true of NaN too
                raise ModelError(
                    f"fp16 overflows on a {name} frame: {tensor} reaches {peak.item():.3g}, and fp16 ends at "
                    f"{FP16_MAX:.0f}; the training has probably diverged"
                )


def _with_peaks(model: onnx.ModelProto) -> tuple[onnx.ModelProto, list[str]]:
    """A copy that also puts out each fp16 tensor's largest magnitude, and those tensors in order."""
    watched = onnx.shape_inference.infer_shapes(model)
    graph = watched.graph
    half = {each.name for each in graph.value_info if each.type.tensor_type.elem_type == TensorProto.FLOAT16}
    names = [name for node in graph.node for name in node.output if name in half]
    for name in names:
        graph.node.append(helper.make_node("Abs", [name], [f"{name}/size"]))
        graph.node.append(helper.make_node("ReduceMax", [f"{name}/size"], [f"{name}/peak"]))
        graph.output.append(helper.make_empty_tensor_value_info(f"{name}/peak"))
    return watched, names


def _run(graph: onnx.ModelProto, which: Graph, frames: list[Grey]) -> list[Grey]:
    try:
        session_for = cache(partial(open_session, graph.SerializeToString()))
        return [run_session(session_for(each.shape[:2]), each, multiple=1) for each in frames]
    except Exception as error:  # onnxruntime's errors have no common base
        raise ModelError(f"the {which} graph does not run at every frame size: {error}") from error
