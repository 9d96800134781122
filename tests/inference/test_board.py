import sys

import pytest

from deglare.config.inference import ModelConfig
from deglare.errors import ModelError
from deglare.inference import board
from deglare.inference.backends import open_bundle
from tests.inference.toy_bundles import toy_bundle

GPU = "sys/class/devfreq/17000000.gpu"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(board, "ROOT", tmp_path)

    def write(path, value):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{value}\n")

    return write


def test_onnxruntime_is_not_imported_on_arm_with_cores_offline(write, monkeypatch):
    monkeypatch.setattr(board.platform, "machine", lambda: "aarch64")
    write("sys/devices/system/cpu/present", "0-5")
    write("sys/devices/system/cpu/online", "0-5")
    board.check_cores_online()
    write("sys/devices/system/cpu/online", "0-3")
    monkeypatch.setitem(sys.modules, "deglare.inference.onnx_backend", None)
    with pytest.raises(ModelError, match=r"only 0-3 of 0-5 are on.*nvpmodel"):
        open_bundle(toy_bundle(), ModelConfig(backend="onnxruntime"), None)


def test_a_clock_that_stays_low_under_load_is_named_with_its_cure(write):
    assert board.gpu_clock(lambda: None) is None
    write(f"{GPU}/max_freq", 1_020_000_000)
    write(f"{GPU}/cur_freq", 306_000_000)
    with pytest.raises(ModelError, match=r"306 of 1020 MHz.*jetson_clocks"):
        board.gpu_clock(lambda: None)
    assert board.gpu_clock(lambda: write(f"{GPU}/cur_freq", 918_000_000)) == "918 of 1020 MHz"
