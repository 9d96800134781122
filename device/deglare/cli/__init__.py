"""The `deglare` command.

A command's module imports little more than typer, and its function imports the rest, so that
`--help` answers at once and a kiosk never loads what only a workstation has.
"""

import os
import sys
from importlib.metadata import EntryPoint, entry_points, version
from typing import Annotated

import typer

from deglare.errors import DeglareError

KIOSK_COMMANDS = (
    "demo",
    "run",
    "clean",
    "watch",
    "view",
    "doctor",
    "calibrate",
    "collect",
    "bench",
    "model",
    "metrics",
)
"""Each is a function, or a Typer group, of the same name in the module of the same name."""


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("deglare"))
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Make glossy documents readable.

    Example: deglare demo
    """


def build_app(only: str | None = None) -> typer.Typer:
    """All commands, or just the one named `only` if there is such a command."""
    group = "deglare.commands"
    commands = [EntryPoint(name, f"{__name__}.{name}:{name}", group) for name in KIOSK_COMMANDS]
    commands += entry_points(group=group)
    # Plain tracebacks: rich's can print local variables, which here hold images and passwords.
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_root)
    for entry in [entry for entry in commands if entry.name == only] or commands:
        command = entry.load()
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=entry.name)
        else:
            app.command(entry.name)(command)
    return app


def main() -> None:
    # Our matrices are small. On a busy machine OpenBLAS's spinning threads make a capture ten times slower.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="deglare")
    except DeglareError as error:
        print(f"deglare: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
