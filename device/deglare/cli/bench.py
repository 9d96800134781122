"""`deglare bench`."""

from pathlib import Path
from typing import Annotated

import typer

from deglare.cli.options import ConfigFile


def bench(
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[INPUT]", help="A capture folder or a mosaic. By default a simulated one."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="BUNDLE", help="A model bundle. By default the one in use.")
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=0.1, max=3600, help="How long each of the three measurements lasts.")
    ] = 20,
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    config: ConfigFile = None,
) -> None:
    """Time each stage, and the daemon from exposure to subscriber, beside polanalyser if that is installed.

    It needs no camera, and starts its own daemon and broker. Stop a running kiosk first: they would compete.

    Example: deglare bench --model site.deglare
    """
    from deglare.config.load import load_config
    from deglare.tools.bench.benchmark import run_benchmark
    from deglare.tools.bench.tables import as_json, print_tables

    bundle = model if model in (None, "installed", "none") else Path(str(model))
    results = run_benchmark(source, load_config(config, {"model.bundle": bundle}), seconds)
    if json:
        print(as_json(results))
    else:
        print_tables(results)
