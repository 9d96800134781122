"""The golden self-test. It compares pixels, since a uint8 output hides NaN and overflow."""

from typing import TypeVar

import numpy as np

from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.inference.bundle import Bundle
from deglare.inference.protocol import Backend, clean

# Rounding to fp16 moves many pixels by one level, and a few by more where LFTModule's threshold flips.
MEAN_LEVELS = 0.5
FAR_LEVELS = 4
FAR_SHARE = 0.001

AnyBackend = TypeVar("AnyBackend", bound=Backend)


def mismatch(result: Grey, expected: Grey) -> str | None:
    """Describe a difference that rounding does not explain."""
    difference = np.abs(result.astype(np.int16) - expected)
    mean, far = difference.mean(), (difference > FAR_LEVELS).mean()
    if mean <= MEAN_LEVELS and far <= FAR_SHARE:
        return None
    return f"{mean:.2f} grey levels off on average, and {far:.1%} of the pixels more than {FAR_LEVELS}"


def self_tested(backend: AnyBackend, bundle: Bundle) -> AnyBackend:
    """`backend`, if it turns the bundle's golden input into its golden output. If not, it is closed."""
    image, expected = bundle.golden()
    try:
        if problem := mismatch(clean(backend, image), expected):
            raise ModelError(f"{bundle.label} fails its self-test on {backend.name}: {problem}")
    except ModelError:
        backend.close()
        raise
    return backend
