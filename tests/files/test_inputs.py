from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from deglare.errors import InputError
from deglare.files.capture_folder import write_sequence
from deglare.files.encoding import encode_png
from deglare.files.inputs import find_inputs, load_input, output_names
from deglare.frames import Frame, FrameSequence, Photo
from deglare.sensor import SENSOR_SHAPE

GREY = np.random.default_rng(0).integers(0, 256, (32, 48), np.uint8)


def test_a_folder_gives_its_images_and_captures(tmp_path):
    for name in ("b.PNG", "a.jpg", "._a.jpg", "notes.txt"):
        (tmp_path / name).touch()
    (tmp_path / "empty").mkdir()
    write_sequence(tmp_path / "c", FrameSequence((Frame(GREY),)))
    assert [path.name for path in find_inputs(tmp_path)] == ["a.jpg", "b.PNG", "c"]
    assert find_inputs(tmp_path / "c") == find_inputs(tmp_path / "c" / "capture.json") == [tmp_path / "c"]
    with pytest.raises(InputError, match="holds no images"):
        find_inputs(tmp_path / "empty")
    with pytest.raises(InputError, match="No such file"):
        find_inputs(tmp_path / "absent")


def test_what_an_image_is_taken_for(tmp_path):
    full = Image.new("L", SENSOR_SHAPE[::-1])
    full.save(tmp_path / "full.png")
    full.save(tmp_path / "full.jpg")
    Image.fromarray(GREY).save(tmp_path / "small.png")
    Image.new("RGB", (32, 32), "red").save(tmp_path / "red.png")
    assert isinstance(load_input(tmp_path / "full.png"), FrameSequence)
    assert isinstance(load_input(tmp_path / "small.png", "mosaic"), FrameSequence)
    for name, kind in (("full.png", "photo"), ("full.jpg", None), ("red.png", None)):
        assert isinstance(load_input(tmp_path / name, kind), Photo)
    with pytest.raises(InputError, match="--as mosaic or --as photo"):
        load_input(tmp_path / "small.png")
    with pytest.raises(InputError, match="not a mosaic"):
        load_input(tmp_path / "red.png", "mosaic")


@pytest.mark.parametrize("shift", [2, 4, 8])
def test_ten_twelve_and_sixteen_bit_mosaics_look_alike(tmp_path, shift):
    (tmp_path / "a.png").write_bytes(encode_png(GREY.astype(np.uint16) << shift | 1))
    assert np.array_equal(load_input(tmp_path / "a.png", "mosaic").frames[0].pixels >> 8, GREY)


@pytest.mark.parametrize(("bits", "hot"), [(10, 4095), (12, 65535)])
def test_a_hot_pixel_does_not_darken_a_mosaic(tmp_path, bits, hot):
    pixels = GREY.astype(np.uint16) << bits - 8 | 1
    pixels[10, 10] = hot
    (tmp_path / "a.png").write_bytes(encode_png(pixels))
    assert np.count_nonzero(load_input(tmp_path / "a.png", "mosaic").frames[0].pixels >> 8 != GREY) == 1


def test_a_dim_mosaic_keeps_the_depth_that_is_stated(tmp_path):
    (tmp_path / "a.png").write_bytes(encode_png(GREY.astype(np.uint16)))
    assert np.array_equal(load_input(tmp_path / "a.png", "mosaic", bits=14).frames[0].pixels >> 2, GREY)


@pytest.mark.parametrize(("orientation", "shape"), [(1, (200, 204)), (6, (204, 200))])
def test_a_fax_is_a_photo_with_square_pixels(tmp_path, orientation, shape):
    Image.new("1", (204, 96)).save(tmp_path / "fax.tif", dpi=(204, 98), tiffinfo={274: orientation})
    photo = load_input(tmp_path / "fax.tif")
    assert (photo.pixels.shape, photo.dpi) == (shape, 204)


def test_an_input_does_not_take_the_name_of_anothers_item():
    assert output_names([Path("a.item2.png"), Path("a.png"), Path("b.item2.png")]) == [
        "a.item2-2",
        "a",
        "b.item2",
    ]


def test_namesakes_are_numbered_and_the_rest_keep_their_names():
    paths = map(Path, ["x/a.png", "y/a.png", "A.tif", "a-2.png", "b.v2.png"])
    assert output_names(paths) == ["a", "a-3", "A-4", "a-2", "b.v2"]


@given(st.lists(st.text("aA-2", min_size=1, max_size=3)))
def test_no_two_outputs_share_a_name(stems):
    names = output_names(Path(f"{stem}.png") for stem in stems)
    assert len({name.lower() for name in names}) == len(stems)
