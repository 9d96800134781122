import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from deglare.config.inference import ModelConfig
from deglare.errors import ModelError
from deglare.inference.backends import open_bundle
from deglare.inference.bundle import read_bundle
from deglare.inference.exact import clean_exactly
from deglare.inference.onnx_backend import open_session, run_session
from deglare.inference.protocol import clean
from deglare.inference.selftest import mismatch
from deglare.inference.store import KINDS, shipped
from deglare_export.bundling import model_name, to_bundle
from deglare_export.checks import glaring_page
from deglare_export.int8_graph import with_integer_weights
from deglare_export.tracing import EightBit, trace
from deglare_export.unrolling import UnrolledLSTM
from deglare_training.apply import apply_network
from deglare_training.checkpoint import Checkpoint, load_checkpoint
from deglare_training.network import PRESETS, HighlightRNet, NetworkConfig
from tests.support.command import deglare


class Toy(nn.Module):
    """One 4×4 convolution to 16 channels, then `step`, then the channels unfolded."""

    multiple = 16
    knows_int8 = takes_bytes = False

    def __init__(self, step=lambda x: x, input="mosaic"):
        super().__init__()
        self.config, self.step = NetworkConfig(input=input), step
        self.fold = nn.Parameter(torch.eye(16).view(16, 1, 4, 4))

    def use_int8(self, on):
        pass

    def forward(self, image):
        return functional.pixel_shuffle(self.step(functional.conv2d(image, self.fold, stride=4)), 4)


def export(network):
    return to_bundle(Checkpoint(network, {"step": 1}), "toy")


def test_the_manifest_counts_the_cost_of_a_full_frame():
    manifest = export(Toy()).manifest
    assert manifest.gflop == pytest.approx(2 * 16 * 2448 * 2048 / 1e9, abs=1e-3)
    assert (manifest.parameters, manifest.training) == (256, {"step": 1})
    # In bytes a pixel: a cast (1 + 2), a convolution and an unfolding (2 + 2 each), and rounding (2 + 1).
    assert manifest.traffic.megabytes == pytest.approx(np.multiply((10, 14), 2448 * 2048 / 1e6), abs=0.1)
    assert manifest.traffic.launches == (3, 4)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (lambda x: x + 2 * torch.onnx.is_in_onnx_export(), "differs from torch .* up to 2 grey levels"),
        (lambda x: x + int(x.shape[3]) % 7, "differs from torch"),  # a size that tracing freezes
        (lambda x: (x * (x + 8)).sqrt(), "fp16 overflows on a white frame"),
        (lambda x: x + x.sum() * 1e-9, "fp16 overflows"),
        (lambda x: x.cumsum(1) / 16, "the operator CumSum"),
        (lambda x: functional.max_pool2d(x, 2, 1, 1, dilation=2), "dilated pooling"),
        (lambda x: x.to(torch.uint8).to(x.dtype), "uint8 anywhere but"),
    ],
)
def test_a_network_that_a_kiosk_would_run_wrongly_is_refused(step, words):
    with pytest.raises(ModelError, match=words):
        export(Toy(step))


def test_an_unrolled_lstm_gives_what_torchs_does():
    lstm, x = nn.LSTM(6, 3, bidirectional=True), torch.randn(5, 4, 6)
    torch.testing.assert_close(UnrolledLSTM(lstm)(x)[0], lstm(x)[0])


def test_a_diverged_network_is_refused():
    diverged = Toy()
    diverged.fold.data[0] = torch.nan
    with pytest.raises(ModelError, match="NaN"):
        export(diverged)


@pytest.mark.parametrize("kind", KINDS)
def test_each_shipped_bundle_is_its_checkpoint_at_any_size(kind, tmp_path):
    bundle, checkpoint = read_bundle(shipped(kind)), load_checkpoint(kind)
    assert bundle.manifest.training == checkpoint.metadata
    assert bundle.manifest.gflop <= 8 and shipped(kind).stat().st_size < 8e6
    backend = open_bundle(bundle, ModelConfig(backend="onnxruntime"), tmp_path)
    for height, width in [(16, 16), (333, 501), (600, 64)]:
        frame = glaring_page((600, 502), kind)[:height, :width]
        difference = clean_exactly(backend, frame).astype(int) - apply_network(checkpoint.network, frame)
        assert np.abs(difference).max() <= 1


def test_the_shipped_live_network_is_its_checkpoint_and_runs_in_int8(tmp_path):
    bundle, checkpoint = read_bundle(shipped("mosaic")), load_checkpoint("live")
    assert bundle.live.manifest.training == checkpoint.metadata
    backend, frame = (
        open_bundle(bundle, ModelConfig(backend="onnxruntime"), tmp_path),
        glaring_page((336, 496), "mosaic"),
    )
    assert backend.name == "onnxruntime-int8"
    assert mismatch(clean(backend, frame), EightBit(checkpoint.network, "int8").clean(frame), "int8") is None


def test_a_live_network_for_another_kind_of_image_is_refused():
    with pytest.raises(ModelError, match="takes mosaic images, and the network for live frames takes grey"):
        to_bundle(Checkpoint(Toy(), {}), "toy", Checkpoint(Toy(input="grey"), {}))


def test_a_lean_networks_int8_graph_runs_on_integers_and_agrees_with_torch():
    torch.manual_seed(0)
    network, page = HighlightRNet(PRESETS["lean"]), glaring_page((144, 208), "mosaic")
    for parameter in network.parameters():
        parameter.data += 0.01 * torch.randn_like(parameter)
    network.use_int8(True)
    network(torch.from_numpy(page).float()[None, None])
    rounded = EightBit(network, "int8")
    graph = with_integer_weights(trace(rounded))
    result = run_session(open_session(graph.SerializeToString(), page.shape), page, 16)
    assert mismatch(result, rounded.clean(page), "int8") is None
    dequantized = {node.output[0] for node in graph.graph.node if node.op_type == "DequantizeLinear"}
    floating = [n for n in graph.graph.node if n.op_type == "Conv" and n.input[1] not in dequantized]
    assert len(floating) == 7, "three in each LFTModule, and one in the floor"


@pytest.mark.parametrize(("file", "name"), [("site 2 é.deglare", "site-2"), ("._é.deglare", "model")])
def test_any_file_name_gives_a_plain_model_name(tmp_path, file, name):
    assert model_name(tmp_path / file) == name


def test_the_command_overwrites_no_checkpoint_and_names_a_bad_one(tmp_path):
    checkpoint = tmp_path / "best.safetensors"
    checkpoint.write_bytes(b"half a file")
    assert deglare("export", "mosaic", "-o", checkpoint).returncode == 3
    refused = deglare("export", checkpoint, "-o", tmp_path / "site.deglare")
    assert refused.returncode == 5 and f"{checkpoint} is not a whole" in refused.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"half a file"]
