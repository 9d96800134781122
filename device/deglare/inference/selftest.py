"""The golden self-test. It compares pixels, since a uint8 output hides NaN and overflow."""

from collections.abc import Callable

import numpy as np

from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.inference.bundle import GOLDEN_INPUT, GOLDEN_SENSOR, Bundle, Graph
from deglare.sensor import SENSOR_SHAPE

# Rounding to fp16 moves many pixels by one level, and a few by more where LFTModule's threshold flips.
MEAN_LEVELS = 0.5
FAR_LEVELS = 4
FAR_SHARE = 0.001
_INT8_SLACK = 2
"""One value that rounds the other way sets off others, so two right int8 results differ by their noise."""
_SAMPLE_EVERY = 7
"""Of a full-size output the bundle keeps a sample. An odd step meets every place in a block."""

Run = Callable[[Grey], Grey]


def mismatch(result: Grey, expected: Grey, which: Graph = "fp16") -> str | None:
    """Describe a difference that rounding does not explain."""
    difference = np.abs(result.astype(np.int16) - expected)
    slack = _INT8_SLACK if which == "int8" else 1
    mean, far = difference.mean(), (difference > slack * FAR_LEVELS).mean()
    if mean <= slack * MEAN_LEVELS and far <= FAR_SHARE:
        return None
    return (
        f"{mean:.2f} grey levels off on average, and {far:.1%} of the pixels more than {slack * FAR_LEVELS}"
    )


def sensor_sample(run: Run, golden: Grey) -> Grey:
    """A sample of what `run` makes of the golden input, repeated to fill the sensor."""
    margins = [(0, full - side) for full, side in zip(SENSOR_SHAPE, golden.shape, strict=True)]
    return run(np.pad(golden, margins, "wrap"))[::_SAMPLE_EVERY, ::_SAMPLE_EVERY]


def self_test(run: Run, bundle: Bundle, which: Graph, where: str, at_sensor_size: bool = False) -> None:
    """Raises ModelError unless `run` makes of the golden input what torch did."""
    golden = bundle.image(GOLDEN_INPUT)
    if at_sensor_size:
        problem = mismatch(sensor_sample(run, golden), bundle.image(GOLDEN_SENSOR))
    else:
        problem = mismatch(run(golden), bundle.image(bundle.manifest.graphs[which]), which)
    if problem:
        raise ModelError(f"{bundle.label} fails its self-test on {where}: {problem}")
