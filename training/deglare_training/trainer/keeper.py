"""Validating a run as it goes, reporting on it, and keeping its best checkpoint."""

import math
import sys
from pathlib import Path

import numpy as np
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from deglare_training.checkpoint import save_checkpoint
from deglare_training.data.pairs import Pair
from deglare_training.data.sources import DataSet, readable_pairs, spread_indices
from deglare_training.recipe import Recipe
from deglare_training.trainer.learner import Learner
from deglare_training.trainer.run_folder import BEST, SavedRun, identity, save_run
from deglare_training.trainer.validation import validate


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Keeper:
    def __init__(
        self,
        folder: Path,
        recipe: Recipe,
        processes: int,
        learner: Learner,
        data: list[DataSet],
        saved: SavedRun | None,
    ) -> None:
        self._folder, self._recipe, self._processes, self._learner = folder, recipe, processes, learner
        self._best = saved.progress["best"] if saved and (folder / BEST).exists() else -math.inf
        self._scored_in_int8 = learner.network.knows_int8
        self._pairs = _validation_pairs(data, recipe.validation_pairs)
        self._board = SummaryWriter(folder, purge_step=saved.progress["step"] + 1 if saved else 0)

    def log(self, losses: dict[str, Tensor], step: int) -> None:
        for name, loss in losses.items():
            self._board.add_scalar(f"loss/{name}", loss, step)

    def check(self, step: int) -> None:
        """Scores the graph that live frames would use."""
        network = self._learner.network
        if network.knows_int8 and not self._scored_in_int8:  # earlier checkpoints have no such graph
            self._best, self._scored_in_int8 = -math.inf, True
        network.use_int8(network.knows_int8)
        psnr, pictures = validate(network, self._pairs)
        self._board.add_scalar("validation/psnr", psnr, step)
        for index, picture in enumerate(map(np.atleast_3d, pictures)):
            self._board.add_image(f"before, after, target/{index}", picture, step, dataformats="HWC")
        self._board.flush()
        say(
            f"step {step}: {psnr:.2f} dB on {len(self._pairs)} whole images"
            + ", in int8" * network.knows_int8
        )

        progress = {"step": step, "best": max(self._best, psnr), "learner": self._learner.state()}
        if step == 0:  # so that the checkpoint never stands alone
            save_run(self._folder, self._recipe, self._processes, progress)
        if psnr >= self._best:
            made = {"recipe": identity(self._recipe, self._processes), "step": step, "validation_psnr": psnr}
            save_checkpoint(self._folder / BEST, network, made)
            self._best = psnr
        save_run(self._folder, self._recipe, self._processes, progress)

    def close(self) -> None:
        self._board.close()
        say(f"Best: {self._best:.2f} dB, in {self._folder / BEST}")


def _validation_pairs(data: list[DataSet], count: int) -> list[Pair]:
    """An equal share of each data set, spread over it."""
    share = math.ceil(count / len(data))
    pairs: list[Pair] = []
    for source in (each.validation for each in data):
        pairs.extend(readable_pairs(source, spread_indices(source, share)))
    return pairs
