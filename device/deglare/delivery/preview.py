"""Measures a raw frame's exposure for its preview, whose JPEG has averaged the four angles away."""

import json
from base64 import b64encode

import cv2
import numpy as np

from deglare.camera.metering import paper_level, sample
from deglare.frames import Grey
from deglare.imaging.levels import CLIPPED

MASK_SIDE = 128
HISTOGRAM_BINS = 64


def with_exposure(stamp: str, raw: Grey) -> str:
    """`stamp`, with the key `exposure` that docs/mqtt.md describes under `frame/raw`."""
    clipped = cv2.compare(raw, np.array(CLIPPED, float), cv2.CMP_GE)
    # Each row and column of the mask takes the maximum of those that it covers, so one pixel shows.
    rows, columns = (np.arange(MASK_SIDE) * side // MASK_SIDE for side in raw.shape)
    height = -(-raw.shape[0] // MASK_SIDE)
    bands = np.stack([clipped[top : top + height].max(axis=0) for top in rows])
    mask = np.maximum.reduceat(bands, columns, axis=1)
    counts = np.bincount(raw[::5, ::5].ravel() // (256 // HISTOGRAM_BINS), minlength=HISTOGRAM_BINS)
    exposure = {
        "paper": round(255 * paper_level(sample(raw))),
        "clipped": round(cv2.countNonZero(clipped) / raw.size, 5),
        "histogram": counts.tolist(),
        "mask": b64encode(np.packbits(mask > 0).tobytes()).decode(),
    }
    return json.dumps(json.loads(stamp) | {"exposure": exposure})
