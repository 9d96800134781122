"""The training loop."""

import math
import time
from contextlib import nullcontext
from pathlib import Path
from typing import cast

import torch
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from deglare.errors import ConfigError, ModelError
from deglare_training.checkpoint import load_checkpoint
from deglare_training.data.batches import Batches
from deglare_training.data.sources import DataSet, open_data
from deglare_training.network import HighlightRNet
from deglare_training.recipe import Recipe
from deglare_training.trainer.balancing import balance
from deglare_training.trainer.keeper import Keeper, say
from deglare_training.trainer.learner import Learner
from deglare_training.trainer.narrowing import narrow
from deglare_training.trainer.revival import revive
from deglare_training.trainer.run_folder import SavedRun, load_run
from deglare_training.trainer.schedule import learning_rate, rounds_to_int8
from deglare_training.trainer.world import World, join_world

_LOG_EVERY = 50
_PROBES = 8
"""Batches that show which filters are dead, how large each channel is, or how narrow each range can be."""
_SAY_EVERY_S = 30
"""Where there is no terminal to show a bar in."""


def train(recipe: Recipe, folder: Path) -> None:
    """Write `best.safetensors` and TensorBoard's files in `folder`, going on from what is there."""
    with join_world() as world:
        saved = world.from_leader(load_run(folder) if world.leads else None)
        network = _first_network(recipe, saved)
        data = [  # a simulator that is named twice gives other pairs the second time
            open_data(name, network.config.input, recipe.seed + recipe.data[:place].count(name))
            for place, name in enumerate(recipe.data)
        ]
        recipe = _settled(recipe.model_copy(update={"network": network.config}), data, world)
        sources = [each.training for each in data]
        batches = Batches(
            sources, recipe.batches, recipe.seed, world.rank, world.size, network.multiple, world.device
        )
        network.to(world.device)
        if recipe.revive and not saved:
            say(f"Revived {revive(network, map(batches.__getitem__, range(_PROBES)))} filters")
        learner = Learner(network, recipe, world)
        if saved:
            saved.check_is(recipe, world.size)
            learner.restore(saved.progress["learner"])
        start, steps = saved.progress["step"] if saved else 0, cast(int, recipe.schedule.steps)
        balanced = network.knows_int8
        keeper = Keeper(folder, recipe, world.size, learner, data, saved) if world.leads else None
        if keeper and not saved:
            keeper.check(0)  # so that the best is never worse than the start
        console = Console(stderr=True)
        bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console)
        with bar if world.leads and console.is_terminal else nullcontext():
            task, said_at = bar.add_task("Training", total=steps, completed=start), time.monotonic()
            for step in range(start + 1, steps + 1):
                glare, target = batches[step - 1].float()
                rate = learning_rate(recipe.schedule, step - 1, steps)
                int8 = network.config.lean and rounds_to_int8(recipe.schedule, step - 1, steps)
                if int8 and not balanced:  # from the leader's batches, so that all processes agree
                    probes = [batches[step + n][0].cpu() for n in range(_PROBES)] if world.leads else None
                    balance(network, (p.to(world.device).float() for p in world.from_leader(probes) or ()))
                    balanced = True
                terms = learner.step(glare, target, rate, int8)
                if int8 and step == steps and world.leads:
                    narrow(network, [batches[step + n] for n in range(_PROBES)])
                bar.advance(task)
                checking = step % recipe.validate_every == 0 or step == steps
                if checking or step % _LOG_EVERY == 0:
                    _check_finite(terms, step)
                    if keeper:
                        keeper.log(terms, step)
                if keeper and checking:
                    keeper.check(step)
                elif keeper and not console.is_terminal and time.monotonic() - said_at > _SAY_EVERY_S:
                    say(f"step {step} of {steps}")
                    said_at = time.monotonic()
        if keeper:
            keeper.close()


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


def _first_network(recipe: Recipe, saved: SavedRun | None) -> HighlightRNet:
    """A recipe with no `[network]` table has the network of what it starts from."""
    torch.manual_seed(recipe.seed)
    named = "network" in recipe.model_fields_set
    if saved:  # its weights are restored, and a shipped checkpoint may have changed since it began
        return HighlightRNet(recipe.network if named else saved.recipe.network)
    if recipe.start_from is None:
        return HighlightRNet(recipe.network)
    network = load_checkpoint(Path(recipe.start_from)).network
    if named and network.config != recipe.network:
        raise ConfigError(
            f"{recipe.start_from} is not the recipe's network; leave out [network] to take its own, which is "
            f"{network.config}"
        )
    return network


def _check_finite(terms: dict[str, torch.Tensor], step: int) -> None:
    for name, term in terms.items():
        if not term.isfinite():
            raise ModelError(f"the {name} loss is not finite at step {step}; lower the learning rate")
