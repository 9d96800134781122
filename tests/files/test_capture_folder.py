import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deglare.calibration import Bank, Calibration
from deglare.errors import InputError
from deglare.files.capture_folder import read_sequence, write_sequence
from deglare.files.encoding import encode_png
from deglare.frames import Frame, FrameSequence
from deglare.sensor import Sensor

PIXELS = np.random.default_rng(0).integers(0, 4096, (16, 20), np.uint16)
PLAIN = {"format": 1, "frames": [{"file": "été.png"}]}


def folder_with(folder, manifest, pixels=PIXELS):
    (folder / "été.png").write_bytes(encode_png(pixels))
    (folder / "capture.json").write_bytes(
        manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
    )
    return folder


def test_everything_survives_writing(tmp_path):
    lights = [(0, 1), (), (0,), (0,), None]
    capture = FrameSequence(
        tuple(Frame((PIXELS << 4) >> index, each, 100.5, 1.5) for index, each in enumerate(lights)),
        Sensor("mono", (0, 45, 135, 90), 12, 240),
        188.5,
        "passport-7",
        Calibration(shape=(16, 20), banks={1: Bank(shading=[[1.0]])}, defects=[(1, 2)]),
    )
    write_sequence(tmp_path / "new" / "one", capture)
    again = read_sequence(tmp_path / "new" / "one")
    assert vars(again) | {"frames": None} == vars(capture) | {"frames": None}
    for before, after in zip(capture.frames, again.frames, strict=True):
        assert np.array_equal(before.pixels, after.pixels)
        assert vars(before) | {"pixels": None} == vars(after) | {"pixels": None}


def test_a_capture_is_never_overwritten_and_no_draft_is_left(tmp_path):
    write_sequence(tmp_path / "one", FrameSequence((Frame(PIXELS),)))
    with pytest.raises(InputError, match="cannot write"):
        write_sequence(tmp_path / "one", FrameSequence((Frame(PIXELS * 0),)))
    assert list(tmp_path.iterdir()) == [tmp_path / "one"]
    assert np.array_equal(read_sequence(tmp_path / "one").frames[0].pixels, PIXELS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_saved_on_windows(tmp_path, encoding):
    text = json.dumps({"format": 1, "frames": [{"file": ".\\été.png"}]}, indent=1, ensure_ascii=False)
    capture = read_sequence(folder_with(tmp_path, text.replace("\n", "\r\n").encode(encoding)))
    assert capture.sensor == Sensor()
    assert np.array_equal(capture.frames[0].pixels, PIXELS)


def test_bits_at_the_bottom_are_moved_to_the_top(tmp_path):
    capture = read_sequence(folder_with(tmp_path, PLAIN | {"sensor": {"bits": 12, "black_level": 10}}))
    assert np.array_equal(capture.frames[0].pixels, PIXELS << 4)
    assert capture.sensor.black_level == 160


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (b"{", "not valid JSON"),
        ('{"é": 1}'.encode("cp1252"), "save it as UTF-8"),
        ([], "top level"),
        ({"format": 2}, "upgrade Deglare"),
        ({"format": 1, "frames": []}, "frames"),
        ({"format": 1, "frames": [{"file": "gone.png"}]}, r"gone\.png: No such file"),
        ({"format": 1, "frames": [{"file": "../été.png"}]}, "inside the folder"),
        ({"format": 1, "frames": [{"file": "/été.png"}]}, "inside the folder"),
        ({"format": 1, "frames": [{"file": "été.png", "exposure_us": 0}]}, "frames.0.exposure_us"),
        ({"format": 1, "frames": [{"file": "été.png"}, {"file": "other.png"}]}, "differ in size"),
        (PLAIN | {"sensor": {"layout": [0, 0, 45, 90]}}, "once each"),
        (PLAIN | {"sensor": {"black_level": 65535}}, "black_level"),
        (PLAIN | {"calibration": {"shape": [2, 2]}}, "another size"),
    ],
)
def test_a_bad_manifest_says_what_is_wrong(tmp_path, manifest, message):
    (tmp_path / "other.png").write_bytes(encode_png(PIXELS[:, :18]))
    with pytest.raises(InputError, match=message):
        read_sequence(folder_with(tmp_path, manifest))


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["file", "lights", "bits", "shape"]), inner)
    ),
    max_leaves=5,
)


@given(st.sampled_from(["format", "dpi", "frames", "sensor", "calibration", "document_id"]), VALUES)
def test_any_value_is_read_or_refused_by_name(tmp_path_factory, key, value):
    folder = folder_with(tmp_path_factory.mktemp("capture"), PLAIN | {key: value})
    try:
        assert len(read_sequence(folder).frames) == 1
    except InputError as error:
        assert Path(folder).name in str(error)
