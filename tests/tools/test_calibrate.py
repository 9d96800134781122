"""An installer follows `deglare calibrate` on a simulated rig whose flaws we know."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deglare.calibration import Calibration, load_calibration
from deglare.control.client import request
from deglare.errors import CameraError, ConfigError, InputError
from deglare.frames import Frame
from deglare.sensor import SENSOR_SHAPE, SONY_LAYOUT, Sensor
from deglare.tools import chart, measure
from tests.support.command import deglare
from tests.support.virtual_camera import Knob, VirtualCamera, Wiring

HOT, DEAD = (31, 40), (200, 351)  # the dead one lies under the sheet at either size
K1, WIDTH_MM = -0.04, 200


def malus(shape, degrees, layout=SONY_LAYOUT):
    """What each pixel passes of light with this polarization, at 150:1; unpolarized light gives 1."""
    passed = 1 + 0.97 * (149 / 151) * np.cos(np.radians(2 * (np.reshape(layout, (2, 2)) - degrees)))
    return np.tile(passed, (shape[0] // 2, shape[1] // 2))


def chart_through_lens(shape):
    height, width = shape
    centre = np.array([width - 1, height - 1]) / 2
    seen = (np.indices(shape)[::-1].reshape(2, -1).T - centre)[:, None] / width
    straight = cv2.undistortPoints(seen, np.eye(3), np.array([K1, 0, 0, 0])).reshape(*shape, 2)
    turn = np.array([[0.1, 0.995], [-0.995, 0.1]])
    on_page = (straight @ turn * WIDTH_MM * 10 + (1050, 1485)).astype(np.float32)
    page = cv2.GaussianBlur(chart.draw_chart(), (0, 0), 7 * WIDTH_MM / width)
    return 0.08 + 0.92 * cv2.remap(page, on_page, None, cv2.INTER_LINEAR, borderValue=10) / 255


class Platen:
    def __init__(self, virtual, angles):
        self.virtual, self.angles, self.random = virtual, list(angles), np.random.default_rng(0)
        self.y, self.x = np.meshgrid(*(np.linspace(-1, 1, side) for side in virtual.shape), indexing="ij")
        sides = np.exp(2j * np.pi * np.arange(len(angles)) / len(angles))
        self.lamps = [np.exp(0.3 * (side.real * self.x + side.imag * self.y)) for side in sides]
        self.glints = [np.exp(-(abs(self.x + 1j * self.y - side / 2) ** 2) / 0.01) for side in sides]
        virtual[Knob.PEDESTAL] = 82

    def lay(self, reflectance, gloss=0):
        shape, share = self.virtual.shape, 0.5 / len(self.angles)
        room = 0.02 * reflectance + np.zeros(shape)
        room[HOT[::-1]] += 0.02
        banks = [
            share * lamp * reflectance * self.random.normal(1, 0.02, shape)
            + gloss * glint * malus(shape, angle)
            for lamp, glint, angle in zip(self.lamps, self.glints, self.angles, strict=True)
        ]
        for layer in banks:
            layer[DEAD[::-1]] = 0
        self.virtual.show(room, banks)


def follow_the_prompts(config, steps):
    """Each step is words to wait for, and what to do before pressing Enter (None: skip). All that it said."""
    command, said = [sys.executable, "-m", "deglare", "calibrate", "--config", config], ""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for words, act in steps:
            prompt = ""
            while not prompt.endswith("s to skip:"):
                prompt += (letter := process.stdout.read(1))
                assert letter, said + prompt
            assert words in prompt
            said += prompt
            print("s" if act is None else act() or "", file=process.stdin, flush=True)
        said += process.communicate()[0]
    assert process.returncode == 0
    return said


@pytest.mark.parametrize("shape", [(512, 612), pytest.param(SENSOR_SHAPE, marks=pytest.mark.acceptance)])
def test_calibration_finds_what_is_wrong_with_the_rig(tmp_path, monkeypatch, running, shape):
    virtual = VirtualCamera(tmp_path / "camera", shape, banks=4, wiring=Wiring.GPIO_STROBED)
    virtual.wire_gpio(monkeypatch)
    platen = Platen(virtual, angles=(0.8, 57, 100.4, 178.5))
    sheet = np.where((abs(platen.x) < 0.9) & (abs(platen.y) < 0.76), 1, 0.05)
    with running(virtual) as kiosk:
        said = follow_the_prompts(
            kiosk.config,
            [
                ("cap on", lambda: platen.lay(1)),
                ("light still reaches", lambda: platen.lay(0)),
                ("blank", lambda: platen.lay(sheet)),
                ("glossy", lambda: platen.lay(sheet, gloss=12)),
                ("turn it by -12°, to 45°", None),
                ("chart", lambda: platen.lay(chart_through_lens(shape))),
                ("Clear the platen", lambda: platen.lay(0.05)),
            ],
        )
        found = load_calibration(kiosk.state / "calibration.json")
        assert request(kiosk.runtime / "control.sock", "sequence").calibration == found
        with pytest.raises(InputError, match="4 banks"):
            request(kiosk.runtime / "control.sock", "expose", shots=[([4], 100)])
    errors = [
        abs((found.banks[n].polarizer_deg - angle + 90) % 180 - 90) for n, angle in enumerate(platen.angles)
    ]
    print(said, f"worst angle error: {max(errors):.1f}°, k1 {found.lens.k1}, {found.dpi} dpi")
    assert max(errors) <= 2
    assert found.black_level == pytest.approx(0.02, abs=0.003)
    assert found.defects == [HOT, DEAD]
    for bank, lamp in enumerate(platen.lamps):
        assert np.allclose(found.banks[bank].shading, measure.coarse(lamp / lamp.mean()), rtol=0.05)
    assert np.mean(found.platen) == pytest.approx(0.05 * 0.535 / 4, rel=0.1)
    assert found.lens.k1 == pytest.approx(K1, abs=0.003)
    assert found.dpi == pytest.approx(25.4 * shape[1] / WIDTH_MM, rel=0.003)


def test_without_the_daemon_a_skipped_step_keeps_its_result(tmp_path):
    virtual = VirtualCamera(tmp_path / "camera", (128, 160), kind="mono")
    config = tmp_path / "deglare.toml"
    config.write_text(virtual.toml() + '[device]\nstate_dir = "state"\nruntime_dir = "run"')
    stored = tmp_path / "state/calibration.json"
    stored.parent.mkdir()
    stored.write_text(Calibration(shape=(128, 160), dpi=300, defects=[(1, 2)]).model_dump_json())
    assert deglare("calibrate", "--config", config, typed="s\n\ns\n").returncode != 0  # Given up midway.
    assert not load_calibration(stored).banks
    assert "Stored in" in deglare("calibrate", "--config", config, typed="s\n\ns\ns\n").stdout
    kept = load_calibration(stored)
    assert (kept.dpi, kept.defects, len(kept.banks)) == (300, [(1, 2)], 2)
    assert virtual.lit() == ()


@given(st.floats(0, 180), st.floats(0.3, 60), st.permutations(SONY_LAYOUT), st.integers(0, 1000))
def test_any_angle_is_recovered_from_noisy_clipped_glare(angle, gloss, layout, seed):
    random, shape = np.random.default_rng(seed), (256, 320)
    y, x = np.indices(shape)
    glare = gloss * np.exp(-((y - 100) ** 2 + (x - 200) ** 2) / 900) * malus(shape, angle, layout)

    def frame(light):
        electrons = random.poisson(light * 10_000) + random.normal(0, 3, shape)
        return Frame(np.clip(electrons * 0.0255, 0, 255).astype(np.uint8))

    pairs = [(frame((0.3 + x / 2000 + glare) / 4**n), frame(np.full(shape, 0.05 / 4**n))) for n in range(4)]
    found = measure.polarizer_angle(pairs, Sensor(layout=tuple(layout)))
    assert abs((found - angle + 90) % 180 - 90) <= 2
    turn = measure.turn_to_align(found)
    assert abs(turn) <= 22.5 and round(found + turn) % 45 == 0


def test_a_blank_sheet_has_neither_glare_nor_a_chart():
    blank = np.random.default_rng(0).normal(140, 2, (256, 320)).astype(np.uint8)
    assert measure.polarizer_angle([(Frame(blank), Frame(blank * 0))], Sensor()) is None
    with pytest.raises(CameraError, match="no chart"):
        chart.measure_chart(blank, 10)


def test_the_chart_is_an_a4_page(tmp_path):
    chart.write_chart(tmp_path / "chart.pdf")
    assert b"/MediaBox [ 0 0 595.2" in (tmp_path / "chart.pdf").read_bytes()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"format": 2}', "newer release"),
        ("{", "damaged"),
        ('{"shape": [2, 2], "platen": [[1], []]}', "platen"),
    ],
)
def test_a_bad_calibration_file_is_named(tmp_path, text, words):
    path = tmp_path / "calibration.json"
    assert load_calibration(path) is None
    path.write_text(text, encoding="utf-8-sig")
    with pytest.raises(ConfigError, match=words):
        load_calibration(path)
