"""Chooses exposures by the paper, whatever the glare and the platen do."""

import numpy as np

from deglare.frames import Floats, Raw

MAX_BANK_FACTOR = 4
_SAMPLE_ROWS = 256
_TOLERANCE = 1.15


def sample(pixels: Raw, black_share: float = 0.0) -> Floats:
    """The darkest pixel of a sparse grid of cells, as shares of the range above black."""
    step = 2 * max(1, pixels.shape[0] // (2 * _SAMPLE_ROWS))
    height, width = (size // (4 * step) * 4 * step for size in pixels.shape)
    darkest = np.minimum.reduce([pixels[y:height:step, x:width:step] for y in (0, 1) for x in (0, 1)])
    return ((darkest / np.float32(np.iinfo(pixels.dtype).max) - black_share) / (1 - black_share)).clip(0)


def paper_level(samples: Floats) -> float:
    """How bright the paper is.

    Paper is what lies beside ink or a page's edge. That finds a small card on a dark platen, where a
    percentile would not, and passes over glare, which has few sharp edges.
    """
    rows, columns = samples.shape[0] // 4, samples.shape[1] // 4
    blocks = np.sort(samples.reshape(rows, 4, columns, 4).swapaxes(1, 2).reshape(-1, 16))
    dark, bright = blocks[:, 1], blocks[:, 11]
    inked = bright - dark > 0.3 * bright + 0.02
    return float(np.median(bright[inked] if inked.mean() > 0.003 else bright))


def correction(level: float, target: float) -> float:
    """The factor for the exposure: exactly 1 near the target, so that a still scene keeps its exposure."""
    if level > 0.98:
        return target / 2  # Clipped, by an unknown amount.
    factor = target / max(level, target / 8)
    return 1.0 if 1 / _TOLERANCE < factor < _TOLERANCE else factor


def bank_factor(room_share: float, banks: int) -> float:
    """How much longer one bank needs than all together. The room's light grows with the exposure too."""
    room = min(1.0, room_share)
    return min(MAX_BANK_FACTOR, 1 / (room + (1 - room) / max(banks, 1)))
