"""A recipe: everything that decides how a model is trained."""

from pathlib import Path
from typing import Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from deglare.config.toml_file import Section, read_toml
from deglare.errors import ConfigError
from deglare.formats import explain
from deglare_training.checkpoint import SHIPPED_MODELS
from deglare_training.network import PRESETS, NetworkConfig

SHIPPED = Path(__file__).parent / "recipes"
SIMULATOR = "simulator"
PICTURES = "simulated-pictures"


class Batching(Section):
    size: PositiveInt = 8
    """Crops in one step of one process."""
    crop: int = Field(288, ge=64, multiple_of=16)
    whole_every: NonNegativeInt = 8
    """Every so many steps, train on one whole image instead. 0 never does."""
    reuse: PositiveInt = 1
    """Crops to cut from each pair that is loaded or simulated."""
    pool: PositiveInt = 128
    """With `reuse`, each loader keeps this many pairs in memory to cut crops from."""
    seek_glare: bool = False
    """For mosaics: most crops are the one with the most glare among a few. Most of a page has none."""
    workers: NonNegativeInt | None = None
    """Loader processes. Left out: none on a CPU, and the free cores with a GPU."""


class Losses(Section):
    colour: NonNegativeFloat = 0
    texture: NonNegativeFloat = 0
    adversarial: NonNegativeFloat = 0
    log_error: NonNegativeFloat = 0
    log_error_floor: PositiveFloat = 2
    too_dark: PositiveFloat = 1
    """In `log_error`, how much a pixel that is too dark counts beside one that is too light."""

    @model_validator(mode="after")
    def _has_one(self) -> "Losses":
        if not (self.colour or self.texture or self.adversarial or self.log_error):
            raise ValueError("give at least one loss a weight above 0")
        return self


class Schedule(Section):
    optimiser: Literal["soap", "adam"] = "soap"
    learning_rate: PositiveFloat = 4e-3
    weight_decay: NonNegativeFloat = 0
    """Each step shrinks the convolutions' weights by this share of the learning rate."""
    decay: Literal["linear", "plateau", "halving"] = "linear"
    """`linear` warms up, then falls to 0. `plateau` holds for the first third. `halving` is the paper's."""
    steps: PositiveInt | None = None
    epochs: PositiveInt = 80
    """Decides the length where `steps` is left out."""
    int8_share: float = Field(0.1, ge=0, le=1)
    """In this last share of a lean network's steps, every other one rounds as the int8 graph does."""


class Recipe(Section):
    format: Literal[1] = 1
    seed: NonNegativeInt = 0
    data: tuple[str, ...] = Field((SIMULATOR,), min_length=1)
    start_from: str | None = None
    """A checkpoint to fine-tune, or the name of a shipped one."""
    revive: bool = False
    """Before the first step, draw new weights for the filters of `start_from` that have died."""
    validate_every: PositiveInt = 1000
    validation_pairs: PositiveInt = 16
    network: NetworkConfig = NetworkConfig()
    batches: Batching = Batching()
    losses: Losses = Losses(log_error=1)
    schedule: Schedule = Schedule()

    @field_validator("network", mode="before")
    @classmethod
    def _from_preset(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        changes = dict(table)
        preset = str(changes.pop("preset", "kiosk"))
        if preset not in PRESETS:
            raise ValueError(f"preset must be one of {', '.join(PRESETS)}")
        return PRESETS[preset].model_dump() | changes


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def load_recipe(name: str) -> Recipe:
    """`name` is a file, or one of the shipped recipes."""
    shipped = shipped_recipes()
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise ConfigError(f"{name} is neither a recipe file nor one of {', '.join(shipped)}")
    try:
        recipe = Recipe.model_validate(read_toml(path))
    except ValidationError as error:
        raise ConfigError(f"{path}: {explain(Recipe, error)}") from None

    def beside_recipe(name: str) -> str:
        return (
            name
            if name in (SIMULATOR, PICTURES, *SHIPPED_MODELS)
            else str(path.parent / Path(name).expanduser())
        )

    start_from = recipe.start_from and beside_recipe(recipe.start_from)
    return recipe.model_copy(
        update={"data": tuple(map(beside_recipe, recipe.data)), "start_from": start_from}
    )
