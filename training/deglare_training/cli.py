"""The workstation's commands. They import torch only once they run."""

import importlib.util
import logging
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from deglare.errors import InputError, MissingDependencyError

Output = Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.", file_okay=False)]


class Ocr(Enum):
    tesseract = "tesseract"
    none = "none"


def _prepare(output: Path, *modules: str) -> None:
    """Fail now, not after an hour of work."""
    logging.basicConfig(format="%(message)s")
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise MissingDependencyError(f"{missing[0]} is missing; in Deglare's folder: pip install '.[train]'")
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {output}: {error.strerror}") from None


def simulate(
    output: Output,
    count: Annotated[int, typer.Option(min=1, max=100_000, help="How many documents.")] = 4,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same documents.")] = 0,
) -> None:
    """Write capture folders of invented glossy documents.

    Example: deglare simulate -o captures --count 8
    """
    _prepare(output)
    from rich.console import Console
    from rich.progress import track

    from deglare.files.capture_folder import write_sequence
    from deglare_training.sim.showcase import showcase_scene

    for index in track(range(count), "Simulating", console=Console(stderr=True), transient=True):
        scene = showcase_scene(seed, index)
        folder = output / f"{seed}-{index:03}-{scene.page.kind}"
        if folder.exists():
            raise InputError(f"{folder} already exists; choose another folder or --seed")
        write_sequence(folder, scene.capture())


def train(
    recipe: Annotated[
        str,
        typer.Argument(
            help="A TOML file, or a shipped recipe: fine-tune, fine-tune-live, mosaic, grey and more."
        ),
    ],
    output: Output,
    data: Annotated[
        list[str] | None, typer.Option(help="A data set's folder, or `simulator`. Repeat it to mix several.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Replaces the recipe's length.")] = None,
    start_from: Annotated[
        str | None, typer.Option(help="A checkpoint to fine-tune, or the shipped `mosaic`, `live` or `grey`.")
    ] = None,
) -> None:
    """Train HighlightRNet or a page model. The same command goes on with a run that was stopped.

    Example: deglare train fine-tune --data captures --data simulator -o runs/mine
    """
    _prepare(output, "torch", "safetensors", "tensorboard")
    from deglare_training.page_models.files import is_page_recipe
    from deglare_training.page_models.fitting import train_page_model
    from deglare_training.recipe import load_recipe, shipped_recipes
    from deglare_training.trainer.loop import train as run
    from deglare_training.trainer.run_folder import load_run

    if is_page_recipe(recipe):
        train_page_model(recipe, output, data, steps, start_from)
        return
    plan = load_recipe(recipe)
    if recipe in shipped_recipes() and (saved := load_run(output)) and saved.format == 1:
        # The shipped recipes have changed since that run began, so it goes on with the one that it holds.
        plan = saved.recipe.model_copy(update={"data": plan.data, "start_from": plan.start_from})
    schedule = plan.schedule.model_copy(update={"steps": steps or plan.schedule.steps})
    changes = {"data": tuple(data or plan.data), "start_from": start_from or plan.start_from}
    run(plan.model_copy(update=changes | {"schedule": schedule}), output)


def evaluate(
    output: Output,
    models: Annotated[
        list[str] | None,
        typer.Argument(help="Checkpoints, bundles, plain .onnx files, or the shipped `mosaic` or `grey`."),
    ] = None,
    data: Annotated[str, typer.Option(help="A data set's folder, or `simulator`.")] = "simulator",
    count: Annotated[
        int | None, typer.Option(min=1, help="At most this many images. [default: all; 16 simulated ones]")
    ] = None,
    ocr: Annotated[
        Ocr, typer.Option(help="What reads annotated text and transcribed captures.")
    ] = Ocr.tesseract,
    everything: Annotated[
        bool, typer.Option("--all", help="Score every pair, not only those that training holds out.")
    ] = False,
    against: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The model in use. [default: the shipped one]")
    ] = None,
    predictions: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Another method's results, named as the inputs are."),
    ] = None,
) -> None:
    """Score models, and say whether the first beats the one in use; write results.json and report.html.

    Example: deglare evaluate runs/mine/best.safetensors --data captures -o runs/mine/report
    """
    _prepare(output, "torch", "torchmetrics", "safetensors")
    from deglare_training.evaluation.methods import line_up
    from deglare_training.evaluation.run import evaluate as run

    run(
        line_up(models or [], predictions or [], against),
        data,
        output,
        count,
        ocr is Ocr.tesseract,
        everything,
    )
