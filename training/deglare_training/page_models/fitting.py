"""The training loop of the page models. They are small enough for one CPU core."""

import io
from collections import deque
from pathlib import Path

import numpy as np
import torch
from torch import nn

from deglare.errors import ConfigError, InputError
from deglare.files.atomic import write_atomically
from deglare_training.page_models.files import (
    PageCheckpoint,
    PageRecipe,
    load_page_checkpoint,
    load_page_recipe,
    save_page_checkpoint,
)
from deglare_training.page_models.tasks import TASKS
from deglare_training.trainer.soap import Soap

_WARM_UP = 60
_SETTLING = 80
_DECAY = 0.5
"""The share of the run over which the learning rate falls to 0."""
_TRAINING, _VALIDATION = 7001, 7002
"""Each seed begins with one of these, so that no test's plain seed draws the same scenes."""


def train_page_model(
    name: str,
    output: Path,
    data: list[str] | None = None,
    steps: int | None = None,
    start_from: str | None = None,
) -> None:
    """`deglare train`, for a recipe of a page model."""
    if set(data or ()) - {"simulator"}:
        raise ConfigError("the page models learn from the simulator alone; leave out --data")
    recipe = load_page_recipe(name)
    changes = {"steps": steps or recipe.steps, "start_from": start_from or recipe.start_from}
    fit(recipe.model_copy(update=changes), output)


def _first_network(recipe: PageRecipe) -> nn.Module:
    if recipe.start_from is None:
        torch.manual_seed(recipe.seed)
        return TASKS[recipe.model].network()
    start = load_page_checkpoint(recipe.start_from)
    if start.model != recipe.model:
        raise ConfigError(f"{recipe.start_from} holds the {start.model} model, not the {recipe.model} model")
    return start.network


def fit(recipe: PageRecipe, output: Path) -> None:
    """Write best.safetensors at each validation, and go on from resume.pt if the folder has one."""
    task, resume, done = TASKS[recipe.model], output / "resume.pt", 0
    network = _first_network(recipe).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Soap(network.parameters(), recipe.learning_rate)
    if resume.exists():
        state = torch.load(resume, weights_only=True)
        if (state.get("format"), state.get("model")) != (1, recipe.model):
            raise InputError(f"{output} holds a run of another model; choose another folder")
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["step"]

    rng = np.random.default_rng([_VALIDATION, recipe.seed])
    source = task.source(rng)
    held_out = [[source.draw() for _ in range(recipe.batch)] for _ in range(recipe.validation_batches)]
    rng = np.random.default_rng([_TRAINING, recipe.seed, done])
    source = task.source(rng)
    pool = deque(
        (source.draw() for _ in range(min(recipe.pool // 8, recipe.steps * recipe.batch))), recipe.pool
    )
    quick = torch.ops.mkldnn._is_mkldnn_bf16_supported()

    for step in range(done + 1, recipe.steps + 1):
        pool.extend(source.draw() for _ in range(recipe.fresh))
        inputs, wanted = task.batch(
            rng, [pool[index] for index in rng.integers(len(pool), size=recipe.batch)]
        )
        share = min(step / _WARM_UP, 1, (recipe.steps + 1 - step) / (_DECAY * recipe.steps))
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * share
        with torch.autocast("cpu", torch.bfloat16, enabled=quick):
            logits = network.train()(inputs.contiguous(memory_format=torch.channels_last))
        optimiser.zero_grad()
        task.loss(logits.float(), wanted).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        if step % recipe.validate_every and step < recipe.steps:
            continue
        if step == recipe.steps:  # batch normalisation's running means cover only the last few steps
            last = list(pool)[-_SETTLING * recipe.batch :]
            groups = (last[start : start + recipe.batch] for start in range(0, len(last), recipe.batch))
            torch.optim.swa_utils.update_bn((task.batch(rng, group) for group in groups), network)
        with torch.no_grad():
            batches = (task.batch(np.random.default_rng(0), examples) for examples in held_out)
            found, true = zip(*((network.eval()(x), y) for x, y in batches), strict=True)
        scores = {
            name: round(score, 3) for name, score in task.scores(torch.cat(found), torch.cat(true)).items()
        }
        print(f"step {step} of {recipe.steps}:", ", ".join(f"{k} {v}" for k, v in scores.items()), flush=True)
        metadata = {"recipe": recipe.model_dump(), "step": step, "validation": scores}
        save_page_checkpoint(output / "best.safetensors", PageCheckpoint(recipe.model, network, metadata))
        states = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
        torch.save({"format": 1, "model": recipe.model, "step": step, **states}, packed := io.BytesIO())
        write_atomically(resume, packed.getvalue())
