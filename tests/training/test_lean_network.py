from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from deglare.imaging.mosaic import cell_min
from deglare_export.checks import glaring_page
from deglare_training.apply import apply_network
from deglare_training.checkpoint import load_checkpoint
from deglare_training.data.batches import Batches
from deglare_training.data.simulated import SimulatedPairs
from deglare_training.network import PRESETS, HighlightRNet
from deglare_training.network.blocks import darkest, enlarged, fold, unfold
from deglare_training.network.rounding import Rounding, rounded_weights
from deglare_training.recipe import Batching, Schedule
from deglare_training.trainer.balancing import balance
from deglare_training.trainer.narrowing import narrow
from deglare_training.trainer.revival import revive
from deglare_training.trainer.schedule import rounds_to_int8
from tests.support import read_image


@pytest.fixture
def network():
    torch.manual_seed(0)
    return HighlightRNet(PRESETS["lean"])


def greedy(network):
    """It takes away all that the floor allows."""
    torch.nn.init.constant_(network.ends.shift.bias, -100)
    return network


@given(down=st.integers(1, 5), across=st.integers(1, 5), kind=st.sampled_from([torch.uint8, torch.float32]))
def test_blocks_agree_with_torchs_own_operators(down, across, kind):
    image = torch.randint(256, (2, 1, 8 * down, 8 * across), generator=torch.manual_seed(down)).to(kind)
    blocks = fold(image, 8)
    assert torch.equal(blocks, functional.pixel_unshuffle(image, 8)) and torch.equal(unfold(blocks, 8), image)
    assert torch.equal(unfold(darkest(blocks, 8), 4).float(), -functional.max_pool2d(-image.float(), 2))
    doubled = blocks.repeat_interleave(2, 2).repeat_interleave(2, 3)[:, :, : 2 * down - 1]
    assert torch.equal(enlarged(blocks, doubled.shape[2:]), doubled)


def test_untrained_it_gives_the_darkest_pixel_at_any_size(network):
    for shape in (16, 16), (50, 112), (208, 36):
        mosaic = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
        assert np.array_equal(apply_network(network, mosaic), cell_min(mosaic).repeat(2, 0).repeat(2, 1))


def test_no_weights_can_erase_white_where_nothing_is_polarized(network):
    scene = np.full((192, 192), 30, np.uint8)
    scene[64:128, 64:128] = 255
    assert apply_network(greedy(network), scene)[64:128, 64:128].min() == 252
    scene[64:128:2, 64:128:2] = 150
    assert apply_network(network, scene)[72:120, 72:120].max() == 0


@pytest.mark.parametrize("preset", ["lean", "kiosk"])
def test_the_floor_leaves_a_round_glint_round_and_soft(preset):
    network = HighlightRNet(PRESETS[preset])
    y, x = np.ogrid[-256:256, -256:256]
    radius = np.hypot(x, y)
    glare = 6000 * np.exp(-((radius / 110) ** 2)) * np.tile([[0.1, 0.5], [0.5, 0.9]], (256, 256))
    result = apply_network(greedy(network), (120 + glare).clip(0, 255).astype(np.uint8)).astype(int)
    assert result[256, 256] == 252, "no frame saw what lies there"
    assert max(np.ptp(result[np.abs(radius - ring) < 1]) for ring in range(20, 150, 5)) < 255 / 3
    assert np.abs(np.diff(result[radius[:, 256] < 100, 156:356])).max() < 40


def test_rounding_learns_a_range_and_passes_gradients():
    rounding, x = Rounding(), torch.linspace(-1, 4.1, 1000, requires_grad=True)
    assert rounding(x) is x
    rounding.on = True
    rounded = rounding(x)
    rounded.sum().backward()
    assert len(rounded.unique()) == 256 and (rounded - x).abs().max() <= 0.0101
    assert torch.equal(x.grad, torch.ones(1000)) and torch.equal(rounding.eval()(x.detach()), rounded)


def test_in_int8_it_stays_near_the_exact_result(network):
    for parameter in network.parameters():
        parameter.data += 0.01 * torch.randn_like(parameter)
    page = glaring_page((128, 192), "mosaic")
    exact = apply_network(network, page)
    assert not network.knows_int8
    network.use_int8(True)
    network.train()(torch.from_numpy(page).float()[None, None])
    assert network.knows_int8
    assert 0 < np.abs(apply_network(network, page).astype(int) - exact).mean() < 0.6


def test_reviving_reaches_a_dead_bottleneck_and_leaves_living_filters(network):
    for parameter in network.parameters():
        parameter.data += 0.01 * torch.randn_like(parameter)
    torch.nn.init.constant_(network.trunk.down2[1][0].bias, -1000)
    page = torch.from_numpy(glaring_page((128, 192), "mosaic"))[None, None]
    stem = network.ends.stem_excess.weight.clone()
    assert revive(network, [torch.stack([page, page // 2])]) > 2 * 48
    assert (stem == network.ends.stem_excess.weight).float().mean() > 0.7
    network(page.float()).square().mean().backward()
    assert network.trunk.down2[0][0].weight.grad.any()


def test_rounded_weights_still_ignore_a_flat_area():
    weights = torch.randn(8, 64, 3, 3, generator=torch.manual_seed(0))
    weights -= weights.mean(1, keepdim=True)
    steps = rounded_weights(weights) / weights.abs().amax((1, 2, 3), keepdim=True) * 63
    assert (steps - steps.round()).abs().max() < 1e-3 and steps.abs().max() < 63.001
    assert steps.sum(1).abs().max() < 1e-2


def test_balancing_evens_the_channels_and_keeps_the_result(network):
    for parameter in network.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    page, peaks = torch.from_numpy(glaring_page((64, 96), "mosaic")).float()[None, None], []
    network.ends.held["blended"].register_forward_hook(lambda *x: peaks.append(x[2].abs().amax((0, 2, 3))))
    before = network(page)
    balance(network, [page])
    torch.testing.assert_close(network(page), before, atol=0.02, rtol=0)
    assert peaks[-1].std() < 0.2 * peaks[0].std()


def test_seeking_glare_fills_batches_with_it():
    def glare(seek):
        plan = Batching(size=16, crop=64, whole_every=0, reuse=64, pool=6, seek_glare=seek)
        batches = Batches([SimulatedPairs("mosaic", shape=(256, 320))], plan, 0, 0, 1, 16)
        return np.mean([torch.sub(*batches[step].float()).mean() for step in range(3)])

    assert glare(seek=True) > 1.15 * glare(seek=False)


def test_every_other_one_of_the_last_steps_rounds_and_the_very_last_does():
    assert [step for step in range(40) if rounds_to_int8(Schedule(int8_share=0.15), step, 40)] == [35, 37, 39]
    assert not any(rounds_to_int8(Schedule(int8_share=0), step, 40) for step in range(40))


def test_a_stored_lean_network_without_the_deep_trunk_gives_what_it_gave():
    stored = Path(__file__).with_name("format_2")
    network = load_checkpoint(stored / "lean.safetensors").network
    result = apply_network(network, glaring_page((48, 64), "mosaic"))
    assert np.abs(result.astype(int) - read_image(stored / "lean.png")).max() <= 1


def test_a_range_widens_quickly_and_outlasts_small_batches():
    rounding, peak = Rounding(), torch.tensor([0.0, 1])
    rounding.on = True
    rounding(peak)
    for _ in range(200):
        rounding(10 * peak)
    for _ in range(200):
        rounding(peak)
    assert 8.5 < rounding.range[1] < 10
    beyond = torch.tensor([5.0, 500], requires_grad=True)
    rounding(beyond).sum().backward()
    assert beyond.grad.tolist() == [1, 0]


def test_narrowing_takes_back_a_range_that_is_far_too_wide():
    network, pair = load_checkpoint("live").network, SimulatedPairs("mosaic", shape=(256, 320)).pair(1)
    wide = network.ends.held["blended"].range.mul_(20).clone()
    network.use_int8(True)
    before = cv2.PSNR(apply_network(network, pair.glare), pair.target)
    narrow(network, [torch.from_numpy(np.stack([pair.glare, pair.target]))[:, None, None]])
    assert network.ends.held["blended"].range[1] < wide[1] / 2
    assert cv2.PSNR(apply_network(network, pair.glare), pair.target) > before
