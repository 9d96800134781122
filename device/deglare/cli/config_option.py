"""The option with which a command on the kiosk finds the daemon's configuration."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The configuration. By default /etc/deglare/deglare.toml, if it exists."
    ),
]
