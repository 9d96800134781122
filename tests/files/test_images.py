import io
import json
import struct
import zlib
from datetime import datetime, timezone

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from deglare.errors import InputError
from deglare.files.encoding import encode_jpeg, encode_png, encode_to_fit
from deglare.files.images import open_image
from deglare.mqtt.stamp import stamp
from tests.support import read_image

GREY = np.random.default_rng(0).integers(0, 256, (32, 48), np.uint8)
DEEP = np.random.default_rng(0).integers(0, 65536, (32, 48), np.uint16)
STAMP = stamp("a1", datetime(2026, 1, 2, 3, 4, 5, 678, timezone.utc))


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp", "a.pgm", "Reçu n° 1.PNG", "A.TIFF"])
def test_lossless_formats_give_the_same_pixels(tmp_path, name):
    Image.fromarray(GREY).save(tmp_path / name)
    assert np.array_equal(read_image(tmp_path / name), GREY)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
def test_sixteen_bits_are_kept(tmp_path, suffix):
    cv2.imwrite(str(tmp_path / f"a{suffix}"), DEEP)
    pixels = read_image(tmp_path / f"a{suffix}")
    assert pixels.dtype == np.uint16
    assert np.array_equal(pixels, DEEP)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P"])
def test_grey_in_other_clothes_is_grey(tmp_path, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png"), GREY)


def test_transparent_parts_are_paper(tmp_path):
    Image.fromarray(np.dstack([np.zeros_like(GREY), GREY])).save(tmp_path / "a.png")
    assert np.abs(read_image(tmp_path / "a.png") - (255 - GREY.astype(int))).max() <= 1


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_exif_rotation_is_applied(tmp_path, name):
    smooth = cv2.blur(GREY, (9, 9))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(smooth)).save(tmp_path / name, exif=exif)
    assert np.abs(read_image(tmp_path / name) - smooth.astype(int)).mean() < 3


@pytest.mark.parametrize(("stated", "believed"), [(300, 300), (72, None), (96, None)])
def test_only_a_scanners_dpi_is_believed(tmp_path, stated, believed):
    Image.fromarray(GREY).save(tmp_path / "a.png", dpi=(stated, stated))
    assert open_image(tmp_path / "a.png").dpi == believed


@pytest.mark.parametrize("side", [10_001, 60_000])
def test_a_huge_image_is_refused_by_its_header(tmp_path, side):
    data = bytearray(encode_png(GREY))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match="100 megapixels"):
        read_image(tmp_path / "a.png")


def test_further_pages_are_not_dropped_silently(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.tif", save_all=True, append_images=[Image.fromarray(GREY)])
    with pytest.raises(InputError, match="several pages"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("data", [b"", b"hello", encode_png(GREY)[:400], encode_jpeg(GREY, "", 90)[:700]])
def test_a_damaged_file_is_named(tmp_path, data):
    (tmp_path / "bad.png").write_bytes(data)
    with pytest.raises(InputError, match=r"bad\.png"):
        read_image(tmp_path / "bad.png")


@given(
    st.sampled_from(["PNG", "TIFF", "BMP", "PPM", "JPEG", "WEBP", "AVIF", "HEIF"]),
    st.integers(0, 160),
    st.binary(min_size=1, max_size=4),
)
def test_a_damaged_header_never_crashes(tmp_path_factory, kind, place, damage):
    path = tmp_path_factory.mktemp("damaged") / "a"
    Image.fromarray(GREY).save(path, kind)
    data = bytearray(path.read_bytes())
    data[place : place + len(damage)] = damage
    path.write_bytes(data)
    try:
        assert read_image(path).dtype in (np.uint8, np.uint16)
    except InputError as error:
        assert str(path) in str(error)


def test_png_and_jpeg_carry_their_stamp_and_dpi():
    png, jpeg = (
        Image.open(io.BytesIO(d)) for d in (encode_png(GREY, STAMP, 300), encode_jpeg(GREY, STAMP, 95, 300))
    )
    wanted = {"format": 1, "id": "a1", "time": "2026-01-02T03:04:05.000678Z"}
    assert json.loads(png.info["Comment"]) == json.loads(jpeg.info["comment"]) == wanted
    assert png.info["dpi"] == pytest.approx((300, 300), abs=0.01) == jpeg.info["dpi"]
    assert np.array_equal(png, GREY)
    assert np.abs(np.array(jpeg, int) - GREY).mean() < 3


@given(
    st.sampled_from([(np.uint8, ()), (np.uint16, ()), (np.uint8, (3,))]),
    st.integers(1, 700),
    st.integers(1, 40),
)
def test_libpng_reads_back_every_png_exactly(kind, height, width):
    image = np.random.default_rng(height).integers(0, 2**16, (height, width, *kind[1])).astype(kind[0])
    decoded = cv2.imdecode(np.frombuffer(encode_png(image), np.uint8), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(decoded[..., ::-1] if kind[1] else decoded, image)


def test_a_linear_png_states_its_gamma():
    assert Image.open(io.BytesIO(encode_png(GREY, linear=True))).info["gamma"] == 1
    assert "gamma" not in Image.open(io.BytesIO(encode_png(GREY))).info


def test_an_unknown_dpi_is_not_written():
    for data in (encode_png(GREY, STAMP), encode_jpeg(GREY, STAMP, 90)):
        assert "dpi" not in Image.open(io.BytesIO(data)).info


def test_jpeg_stands_in_where_png_does_not_fit():
    image = np.random.default_rng(1).integers(200, 230, (200, 200), np.uint8)
    png = encode_png(image, STAMP)
    jpeg = encode_to_fit(image, STAMP, None, len(png) // 2)
    assert jpeg.startswith(b"\xff\xd8")
    assert len(jpeg) <= len(png) // 2
    with pytest.raises(InputError, match="limit of 100"):
        encode_to_fit(image, STAMP, None, 100)
