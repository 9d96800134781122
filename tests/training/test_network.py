import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from deglare.imaging.mosaic import cell_min
from deglare_training import losses
from deglare_training.apply import apply_network, highlight_mask
from deglare_training.network import PRESETS, HighlightRNet, NetworkConfig
from deglare_training.network.cfblock import CFBlock
from deglare_training.network.discriminator import Discriminator
from deglare_training.network.layers import GatedConv
from deglare_training.network.lft import LFTModule, valid_statistics


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def scrambled(module, spread=0.2):
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=spread)
    return module


def count(network, kind):
    return sum(isinstance(module, kind) for module in network.modules())


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_has_every_block_of_the_paper(preset):
    network = HighlightRNet(PRESETS[preset])
    assert [count(network, kind) for kind in (CFBlock, LFTModule, GatedConv)] == [3, 2, 4]
    image = torch.rand(1, network.config.channels, 32, 48) * 255
    assert network(image).shape == image.shape


def test_the_ablations_are_switches():
    assert count(HighlightRNet(NetworkConfig(cfblock=False)), CFBlock) == 0
    without = HighlightRNet(NetworkConfig(lft=False))
    assert (count(without, LFTModule), count(without, torch.nn.BatchNorm2d)) == (0, 2)


@pytest.mark.parametrize("folded", [True, False])
@given(height=st.integers(8, 40), width=st.integers(8, 40), seed=st.integers(0, 99))
def test_untrained_means_the_darkest_pixel(folded, height, width, seed):
    mosaic = np.random.default_rng(seed).integers(256, size=(2 * height, 2 * width), dtype=np.uint8)
    result = apply_network(HighlightRNet(NetworkConfig(folded=folded, widths=(8, 8, 8))), mosaic)
    assert np.array_equal(result, cell_min(mosaic).repeat(2, 0).repeat(2, 1))


@pytest.mark.parametrize(("input", "shape"), [("grey", (37, 50)), ("rgb", (37, 50, 3))])
def test_untrained_leaves_a_photo_alone(input, shape):
    photo = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert np.array_equal(apply_network(HighlightRNet(NetworkConfig(input=input)), photo), photo)


def test_no_weights_can_erase_white_where_nothing_is_polarized():
    scene = np.full((192, 192), 30, np.uint8)
    scene[64:128, 64:128] = 255
    network = HighlightRNet(NetworkConfig())
    torch.nn.init.constant_(network.ends.shift.bias, -100)
    assert apply_network(network, scene)[64:128, 64:128].min() == 252
    scene[64:128:2, 64:128:2] = 150
    assert apply_network(network, scene)[64:128, 64:128].max() == 0


@pytest.mark.parametrize("input", ["grey", "rgb"])
def test_no_weights_can_blacken_a_photo_or_erase_its_light_print(input):
    network, photo = HighlightRNet(NetworkConfig(input=input)), np.full((128, 192), 100, np.uint8)
    photo[:, 120::8] = 220
    torch.nn.init.constant_(network.ends.shift.bias, -100)
    result = np.atleast_3d(apply_network(network, np.dstack([photo] * 3) if input == "rgb" else photo))
    assert (result[:, :64] == 90).all()
    assert result[photo == 220].min() > 100 + 45 and result.min() > 75


@pytest.mark.parametrize(
    ("source", "listener"),
    [((4, 0), (4, 7)), ((4, 7), (4, 0)), ((0, 4), (7, 4)), ((7, 4), (0, 4)), ((0, 0), (7, 7))],
    ids=["rightward", "leftward", "downward", "upward", "corner to corner"],
)
def test_cfblock_scans_context_across_the_whole_image(source, listener):
    block, x = CFBlock(8, 8).double(), torch.randn(2, 8, 8, 8).double().requires_grad_()
    block.context(x)[0, listener[0] * 8 + listener[1]].sum().backward()
    assert x.grad[0, :, source[0], source[1]].abs().sum() > 0
    assert x.grad[1].abs().sum() == 0, "images of one batch must not mix"


def test_cfblock_gives_each_position_a_weighted_mean_of_all():
    block = scrambled(CFBlock(8, 4))
    torch.nn.init.ones_(block.gain)
    flat = torch.arange(8.0).view(1, 8, 1, 1).expand(1, 8, 20, 28)
    assert torch.allclose(block(flat), flat, atol=1e-5)
    far = flat.clone()
    far[..., :6, :6] += 5
    assert (block(far) - flat)[..., -1, -1].min() > 0.01


def test_invalid_pixels_do_not_move_the_statistics():
    x, valid = torch.randn(2, 4, 16, 16), (torch.rand(2, 1, 16, 16) > 0.4).float()
    mean, variance = valid_statistics(x + 1000 * (1 - valid), valid)
    kept = x[1][:, valid[1, 0] > 0]
    assert torch.allclose(mean[1].flatten(), kept.mean(1), atol=1e-5)
    assert torch.allclose(variance[1].flatten(), kept.var(1, correction=0), atol=1e-5)


def test_with_no_valid_pixel_the_statistics_are_of_all_even_in_fp16():
    x = torch.full((1, 2, 300, 300), 400.0).half()
    mean, variance = valid_statistics(x, torch.zeros(1, 1, 300, 300).half())
    assert mean.flatten().tolist() == [400, 400]
    assert variance.max() < 1


def test_lft_output_ignores_how_bright_a_highlight_is():
    module = scrambled(LFTModule(4)).eval()
    torch.nn.init.constant_(module.locate.weight, 0.1)
    torch.nn.init.constant_(module.locate.bias, -3)
    dim = torch.randn(1, 4, 24, 24) * 0.3
    dim[..., :4, :4] = 50
    bright = torch.where(dim == 50, 500, dim)
    assert torch.allclose(module(dim)[..., 8:, 8:], module(bright)[..., 8:, 8:], atol=1e-5)


def test_every_weight_gets_a_gradient():
    network = scrambled(HighlightRNet(NetworkConfig()), 0.1)
    network(torch.rand(2, 1, 128, 128) * 255).square().mean().backward()
    assert [name for name, weight in network.named_parameters() if not weight.grad.any()] == []


def test_a_photo_network_that_would_only_brighten_still_learns():
    network, image = HighlightRNet(NetworkConfig(input="grey")), torch.rand(2, 1, 64, 64) * 255
    (shift,) = (weight for name, weight in network.named_parameters() if name.endswith("shift.bias"))
    torch.nn.init.ones_(shift)
    result = network(image)
    losses.colour(result, image - 10).backward()
    assert torch.equal(result, image)
    assert (shift.grad > 0).all()


def test_mixed_precision_stays_near_fp32(monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # its bfloat16 LSTM needs AVX-512
    network, image = scrambled(HighlightRNet(NetworkConfig()), 0.05), torch.rand(1, 1, 64, 64) * 255
    exact = network(image)
    network.mixed_precision = True
    assert 0 < (network(image) - exact).abs().max() < 2


def test_the_discriminator_has_six_layers_and_one_verdict():
    judge = Discriminator(3, 8)
    assert [count(judge, kind) for kind in (torch.nn.Conv2d, torch.nn.BatchNorm2d)] == [6, 6]
    assert judge(torch.rand(2, 3, 64, 80)).shape == (2, 1)


def test_colour_sees_an_offset_and_texture_sees_blur():
    stripes = torch.tensor([0.0, 255]).repeat(1, 1, 8, 4)
    assert losses.colour(stripes + 25.5, stripes) == pytest.approx(0.01)
    assert losses.texture(stripes + 25.5, stripes) == 0
    assert losses.texture(torch.full_like(stripes, 127.5), stripes) == 1


def test_the_adversarial_loss_is_relativistic():
    high, low = torch.full((4, 1), 3.0), torch.full((4, 1), -3.0)
    assert losses.relativistic(high, low) < 0.01 < 5 < losses.relativistic(low, high)
    assert losses.relativistic(high + 9, low + 9) == losses.relativistic(high, low)


def test_the_highlight_mask_is_what_the_result_took_away():
    image, result = np.array([[250, 100, 100]], np.uint8), np.array([[120, 97, 130]], np.uint8)
    assert highlight_mask(image, result).tolist() == [[255, 0, 0]]
