"""`deglare model`: change a kiosk's model."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from deglare.cli.options import ConfigFile

model = typer.Typer(
    no_args_is_help=True,
    help="Install, list and roll back a kiosk's models.\n\nExample: sudo deglare model install site.deglare",
)


class Kind(str, Enum):
    mosaic = "mosaic"
    grey = "grey"


@model.command()
def install(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE", help="A file from `deglare export`.")],
    config: ConfigFile = None,
) -> None:
    """Verify a bundle, build its engine, self-test it, and put it in use.

    A running kiosk switches within seconds. If any step fails, the old model stays in use.

    Example: sudo deglare model install site.deglare
    """
    from deglare.config.load import load_config
    from deglare.tools import installing

    installing.install(bundle, load_config(config))


@model.command("list")
def list_(config: ConfigFile = None) -> None:
    """Show the model in use for each kind of input, and those that `rollback` would reach.

    Example: sudo deglare model list
    """
    from deglare.config.load import load_config
    from deglare.tools import installing

    installing.show(load_config(config))


@model.command()
def rollback(
    kind: Annotated[
        Kind | None, typer.Option(help="Which model. Needed only if both kinds have been installed.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Remove the model installed last, and go back to the one before it.

    Example: sudo deglare model rollback
    """
    from deglare.config.load import load_config
    from deglare.tools import installing

    installing.rollback(kind.value if kind else None, load_config(config))
