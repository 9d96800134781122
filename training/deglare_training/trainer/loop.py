"""The training loop."""

import math
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter

from deglare.errors import ConfigError, ModelError
from deglare_training.checkpoint import load_checkpoint, save_checkpoint
from deglare_training.data.batches import Batches
from deglare_training.data.pairs import Pair
from deglare_training.data.sources import DataSet, open_data, readable_pairs, spread_indices
from deglare_training.network import HighlightRNet
from deglare_training.recipe import Recipe
from deglare_training.trainer.learner import Learner
from deglare_training.trainer.run_folder import load_progress, save_progress
from deglare_training.trainer.schedule import learning_rate
from deglare_training.trainer.validation import validate
from deglare_training.trainer.world import World, join_world

_LOG_EVERY = 50


def train(recipe: Recipe, folder: Path) -> None:
    """Write `best.safetensors` and TensorBoard's files in `folder`, going on from what is there."""
    with join_world() as world:
        data = [open_data(name, recipe.network.input, recipe.seed) for name in recipe.data]
        recipe = _settled(recipe, data, world)
        steps = cast(int, recipe.schedule.steps)
        learner = Learner(_first_network(recipe), recipe, world)
        identity = recipe.model_dump(mode="json") | {"processes": world.size}
        saved = cast(Any, world.from_leader(load_progress(folder, identity) if world.leads else None))
        if saved:
            learner.restore(saved["learner"])
        start, best = (saved["step"], saved["best"]) if saved else (0, -math.inf)
        sources = [each.training for each in data]
        batches = Batches(
            sources, recipe.batches, recipe.seed, world.rank, world.size, learner.network.multiple
        )
        loader = DataLoader(
            batches,
            batch_size=None,
            sampler=range(start, steps),
            num_workers=recipe.batches.workers or 0,
            pin_memory=world.device.type == "cuda",
        )
        pairs = _validation_pairs(data, recipe.validation_pairs) if world.leads else []
        board = SummaryWriter(folder, purge_step=start + 1) if world.leads else None
        console = Console(stderr=True, quiet=not world.leads, markup=False, highlight=False)
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console) as bar:
            task = bar.add_task("Training", total=steps, completed=start)
            for step, batch in enumerate(loader, start + 1):
                glare, target = batch.to(world.device, non_blocking=True).float()
                terms = learner.step(glare, target, learning_rate(recipe.schedule, step - 1, steps))
                bar.advance(task)
                checking = step % recipe.validate_every == 0 or step == steps
                if checking or step % _LOG_EVERY == 0:
                    _report_losses(board, terms, step)
                if board and checking:
                    psnr = _report_validation(board, learner.network, pairs, step)
                    console.print(f"step {step}: {psnr:.2f} dB on {len(pairs)} whole images")
                    progress = {"step": step, "best": max(best, psnr), "learner": learner.state()}
                    if step == recipe.validate_every:  # so that best.safetensors never stands alone
                        save_progress(folder, identity, progress)
                    if psnr >= best:
                        best, made = psnr, {"recipe": identity, "step": step, "validation_psnr": psnr}
                        save_checkpoint(folder / "best.safetensors", learner.network, made)
                    save_progress(folder, identity, progress)
        if board:
            board.close()
            console.print(f"Best: {best:.2f} dB, in {folder / 'best.safetensors'}", soft_wrap=True)


def _settled(recipe: Recipe, data: list[DataSet], world: World) -> Recipe:
    """The recipe with its length and its number of loaders filled in."""
    steps, plan = recipe.schedule.steps, recipe.batches
    if steps is None:
        if any(each.training.endless for each in data):
            raise ConfigError("the simulator has no epochs; give --steps, or a data set with --data")
        crops = max(len(each.training) for each in data) * len(data) * plan.reuse * recipe.schedule.epochs
        steps = math.ceil(crops / (plan.size * world.size))
    workers = world.spare_cores if plan.workers is None else plan.workers
    return recipe.model_copy(
        update={
            "schedule": recipe.schedule.model_copy(update={"steps": steps}),
            "batches": plan.model_copy(update={"workers": workers}),
        }
    )


def _first_network(recipe: Recipe) -> HighlightRNet:
    torch.manual_seed(recipe.seed)
    if recipe.start_from is None:
        return HighlightRNet(recipe.network)
    network = load_checkpoint(Path(recipe.start_from)).network
    if network.config != recipe.network:
        raise ConfigError(f"{recipe.start_from} is not the recipe's network; its own is {network.config}")
    return network


def _validation_pairs(data: list[DataSet], count: int) -> list[Pair]:
    """An equal share of each data set, spread over it."""
    share = math.ceil(count / len(data))
    pairs: list[Pair] = []
    for source in (each.validation for each in data):
        pairs.extend(readable_pairs(source, spread_indices(source, share)))
    return pairs


def _report_losses(board: SummaryWriter | None, terms: dict[str, torch.Tensor], step: int) -> None:
    for name, term in terms.items():
        if not term.isfinite():
            raise ModelError(f"the {name} loss is not finite at step {step}; lower the learning rate")
        if board:
            board.add_scalar(f"loss/{name}", term, step)


def _report_validation(board: SummaryWriter, network: HighlightRNet, pairs: list[Pair], step: int) -> float:
    psnr, pictures = validate(network, pairs)
    board.add_scalar("validation/psnr", psnr, step)
    for index, picture in enumerate(pictures):
        board.add_image(f"before, after, target/{index}", np.atleast_3d(picture), step, dataformats="HWC")
    board.flush()
    return psnr
