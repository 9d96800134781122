import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from deglare.calibration import Calibration
from deglare.imaging.levels import to_grey
from deglare.imaging.mosaic import cell_max, cell_min, darkest_pixel, intensity
from deglare.sensor import SONY_LAYOUT, Sensor

IMAGES = arrays(np.uint8, st.tuples(st.integers(2, 21), st.integers(2, 21)))


def mosaic_of(cell, cells=8):
    return np.tile(np.array(cell, np.uint8).reshape(2, 2), (cells, cells))


@given(IMAGES)
def test_darkest_pixel_keeps_any_size_and_range(image):
    result = darkest_pixel(image)
    assert result.shape == image.shape
    assert image.min() <= result.min() <= result.max() <= image.max()
    assert cell_min(image)[0, 0] == image[:2, :2].min()
    assert cell_max(image).max() == image.max()


def test_polarized_light_is_dropped_or_averaged():
    mosaic = mosaic_of([40, 120, 120, 200])
    assert (darkest_pixel(mosaic) == 40).all()
    assert (intensity(mosaic) == 120).all()


@given(IMAGES)
def test_eight_bits_are_not_copied_and_sixteen_give_the_same(image):
    assert to_grey(image, Sensor()) is image
    assert np.array_equal(to_grey(image.astype(np.uint16) * 257, Sensor()), image)


def test_the_black_level_goes_and_clipping_stays():
    pixels = np.array([[0, 4096], [34816, 65520]], np.uint16)
    assert to_grey(pixels, Sensor(black_level=4096)).tolist() == [[0, 0], [128, 255]]
    calibration = Calibration(shape=(2, 2), black_level=1 / 16)
    assert to_grey(pixels, Sensor(), calibration).tolist() == [[0, 0], [128, 255]]


def test_defects_are_mended_from_their_own_angle():
    mosaic = mosaic_of([10, 20, 30, 40])
    hot = mosaic.copy()
    hot[0, 0] = hot[5, 6] = hot[15, 15] = 255
    calibration = Calibration(shape=hot.shape, defects=[(0, 0), (6, 5), (15, 15), (99, 0)])
    assert np.array_equal(to_grey(hot, Sensor(), calibration), mosaic)
    assert hot[0, 0] == 255


@given(st.permutations(SONY_LAYOUT))
def test_crossed_polarizers_end_up_on_the_diagonals(layout):
    cell = to_grey(mosaic_of(layout), Sensor(layout=tuple(layout)))[:2, :2].astype(int)
    assert abs(cell[0, 0] - cell[1, 1]) == abs(cell[0, 1] - cell[1, 0]) == 90
