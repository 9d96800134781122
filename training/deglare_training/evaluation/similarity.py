"""SSIM and UIQI, over the 11×11 Gaussian window that both are usually reported with."""

import cv2
import numpy as np

from deglare_training.data.pairs import Pixels

_WINDOW, _SIGMA = 11, 1.5
_LIGHT, _CONTRAST = (0.01 * 255) ** 2, (0.03 * 255) ** 2
"""SSIM's two constants."""
_NOTHING = 1e-6
"""UIQI has none. This one only makes two windows that are both flat, or both black, count as alike."""
_STRIP = 64
"""Rows at a time, which stay in the cache."""


def ssim_and_uiqi(result: Pixels, target: Pixels) -> tuple[float, float]:
    kernel, reach = cv2.getGaussianKernel(_WINDOW, _SIGMA), _WINDOW // 2
    sums = np.zeros(2)
    for top in range(0, len(result), _STRIP):
        start = max(0, top - reach)
        x, y = (image[start : top + _STRIP + reach].astype(np.float64) for image in (result, target))
        mean_x, mean_y, squares, products = (
            cv2.sepFilter2D(each, -1, kernel, kernel)[top - start :][:_STRIP]
            for each in (x, y, x * x + y * y, 2 * x * y)
        )
        shared_light, light = 2 * mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
        shared_contrast, contrast = products - shared_light, squares - light
        for index, (a, b) in enumerate(((_LIGHT, _CONTRAST), (_NOTHING, _NOTHING))):
            sums[index] += np.sum((shared_light + a) * (shared_contrast + b) / ((light + a) * (contrast + b)))
    return float(sums[0] / result.size), float(sums[1] / result.size)
