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


def test_namesakes_are_numbered_and_the_rest_keep_their_names():
    paths = map(Path, ["x/a.png", "y/a.png", "A.tif", "a-2.png", "b.v2.png"])
    assert output_names(paths) == ["a", "a-3", "A-4", "a-2", "b.v2"]


@given(st.lists(st.text("aA-2", min_size=1, max_size=3)))
def test_no_two_outputs_share_a_name(stems):
    names = output_names(Path(f"{stem}.png") for stem in stems)
    assert len({name.lower() for name in names}) == len(stems)
