"""What a model must pass before it becomes a bundle."""

from collections.abc import Mapping
from functools import cache, partial

import cv2
import numpy as np
import onnx

from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.inference.bundle import INPUT, Graph
from deglare.inference.onnx_backend import open_session
from deglare.inference.padding import padded_shape
from deglare.inference.selftest import mismatch
from deglare.sensor import SENSOR_SHAPE, ModelKind
from deglare_export.probing import fp16_peaks
from deglare_export.tracing import EightBit

FP16_MAX = float(np.finfo(np.float16).max)


def glaring_page(shape: tuple[int, int], kind: ModelKind) -> Grey:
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
    noise = np.random.default_rng(0).normal(0, 2, shape)
    return np.clip(page + glare + noise, 0, 255).astype(np.uint8)


def check_against_torch(
    graphs: Mapping[Graph, onnx.ModelProto], network: EightBit, kind: ModelKind, multiple: int
) -> None:
    """At three sizes, none of them the one that was traced."""
    small = padded_shape((200, 330), multiple)
    frames = {
        "a black frame": np.zeros(small, np.uint8),
        "a white frame": np.full(small, 255, np.uint8),
        "the smallest frame": glaring_page((multiple, multiple), kind),
        "a small page": glaring_page(small, kind),
        "a full-size page": glaring_page(padded_shape(SENSOR_SHAPE, multiple), kind),
    }
    expected = {name: network.clean(frame) for name, frame in frames.items()}
    for which, graph in graphs.items():
        for name, result in zip(frames, _run(graph, which, [*frames.values()]), strict=True):
            if result.shape != expected[name].shape:
                problem: str | None = "its output has another size"
            elif which == "fp16":
                problem = mismatch(result, expected[name])
            else:
                worst = cv2.absdiff(result, expected[name]).max()
                problem = f"by up to {worst} grey levels, where 1 is allowed" if worst > 1 else None
            if problem:
                raise ModelError(f"the {which} graph differs from torch on {name}: {problem}")


def check_fp16_range(graph: onnx.ModelProto, kind: ModelKind, multiple: int) -> None:
    """At full size, since sums and counts grow with the frame."""
    shape = padded_shape(SENSOR_SHAPE, multiple)
    frames = {
        "black": np.zeros(shape, np.uint8),
        "white": np.full(shape, 255, np.uint8),
        "clipped": glaring_page(shape, kind),
    }
    for frame, peaks in zip(frames, fp16_peaks(graph, [*frames.values()]), strict=True):
        for tensor, peak in peaks.items():
            if not peak <= FP16_MAX:  # true of NaN too
                raise ModelError(
                    f"fp16 overflows on a {frame} frame: {tensor} reaches {peak:.3g}, and fp16 ends at "
                    f"{FP16_MAX:.0f}; the training has probably diverged"
                )


def _run(graph: onnx.ModelProto, which: Graph, frames: list[Grey]) -> list[Grey]:
    try:
        session_for = cache(partial(open_session, graph.SerializeToString()))
        return [session_for(each.shape).run(None, {INPUT: each[None, None]})[0][0, 0] for each in frames]
    except Exception as error:  # onnxruntime's errors have no common base
        raise ModelError(f"the {which} graph does not run at every frame size: {error}") from error
