import base64

import cv2
import numpy as np
import pytest
import zxingcpp

from deglare.config.document import DocumentConfig
from deglare.document.barcodes import read_barcodes
from deglare.document.pipeline import process
from deglare.document.reading import in_ocr_image
from deglare_training.sim.pages import PAGE_KINDS
from tests.document.scenes import HALF, scene, shipped_network


@pytest.fixture(scope="module")
def letter():
    return cv2.convertScaleAbs(PAGE_KINDS["letter"](np.random.default_rng(0), 188).pixels, alpha=245 / 255)


def with_code(page, content, kind, left=300, top=500, scale=3, ink=40):
    code = zxingcpp.create_barcode(content, getattr(zxingcpp.BarcodeFormat, kind))
    modules = np.pad(np.asarray(zxingcpp.write_barcode_to_image(code, scale=scale)), 12, constant_values=255)
    page = page.copy()
    page[top : top + len(modules), left : left + modules.shape[1]] = (
        cv2.GaussianBlur(modules, (0, 0), 0.7) / 255 * (244 - ink) + ink
    )
    return page, (left, top, left + modules.shape[1], top + len(modules))


@pytest.mark.parametrize(
    "kind", ["QRCode", "DataMatrix", "Aztec", "PDF417", "Code128", "Code39", "ITF", "EAN13"]
)
def test_each_kind_is_found_amid_text(letter, kind):
    content = "4006381333931" if kind == "EAN13" else "40063813339312"
    page, (left, top, right, bottom) = with_code(letter, content, kind)
    (code,) = read_barcodes(page)
    assert (code.format, code.text) == (kind, content)
    assert all(left <= x <= right and top <= y <= bottom for x, y in code.corners)
    assert content not in repr(code)


@pytest.mark.parametrize(
    ("kind", "scale", "ink"),
    [("QRCode", 4, 180), ("Code128", 3, 180), ("ITF", 6, 40), ("ITF", 6, 160)],
)
def test_faint_codes_and_broad_ones_are_found(letter, kind, scale, ink):
    page = letter.copy()
    page[400:1000] = 245
    page, _ = with_code(page, "40063813339312", kind, left=30, scale=scale, ink=ink)
    assert [code.text for code in read_barcodes(page)] == ["40063813339312"]


def test_bytes_that_are_not_text_survive(letter):
    content = bytes(range(256))
    (code,) = read_barcodes(with_code(letter, content, "QRCode")[0])
    assert base64.b64decode(type(code).model_validate_json(code.model_dump_json()).base64) == content


def test_codes_come_in_reading_order_and_text_has_none(letter):
    page = with_code(with_code(letter, "second", "QRCode", top=900)[0], "first", "Aztec", left=700)[0]
    codes = in_ocr_image(read_barcodes(page), page.shape, turns=0, scale=1)
    assert [code.text for code in codes] == ["first", "second"]
    upside_down = in_ocr_image(read_barcodes(page), page.shape, turns=2, scale=1)
    assert [code.text for code in upside_down] == ["second", "first"]
    assert read_barcodes(letter, everywhere=True) == []


@pytest.mark.parametrize(("kind", "film"), [("label", "wavy"), ("screen", "flat")])
def test_a_capture_carries_its_codes_unless_that_is_turned_off(kind, film):
    truth = scene(4, HALF, kind=kind, film=film)
    with shipped_network("mosaic") as network:
        (document,) = process(truth.capture(), network)
        (without,) = process(truth.capture(), network, DocumentConfig(barcodes=False))
    assert {code.text for code in document.barcodes} == set(truth.page.barcodes)
    assert without.barcodes == ()
    for code in document.barcodes:  # its corners are the image's
        left, top, width, height = cv2.boundingRect(np.array(code.corners))
        part = document.image[max(top - 40, 0) : top + height + 40, max(left - 40, 0) : left + width + 40]
        assert code.text in [each.text for each in zxingcpp.read_barcodes(part.copy())]
