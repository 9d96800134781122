"""`deglare calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from deglare.cli.options import ConfigFile


def _ready(instruction: str) -> bool:
    answer = typer.prompt(f"\n{instruction}\nEnter to measure, s to skip", default="", show_default=False)
    return not answer.strip().lower().startswith("s")


def calibrate(
    config: ConfigFile = None,
    chart: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only write the chart as a PDF, to print at 100%.")
    ] = None,
    square_mm: Annotated[
        float, typer.Option(min=1, max=100, help="The side of a square on your print, measured over ten.")
    ] = 10,
) -> None:
    """Measure the rig, step by step, with or without the daemon running.

    Have ready the lens cap, a blank sheet, a glossy sheet and the printed chart. A step that you skip keeps
    its earlier result. Nothing is stored until the end.

    Example: sudo deglare calibrate
    """
    from deglare.calibration import load_calibration
    from deglare.config.load import load_config
    from deglare.tools.calibrator import Calibrator
    from deglare.tools.chart import write_chart
    from deglare.tools.rig import open_rig

    if chart:
        write_chart(chart)
        typer.echo(f"Print {chart} at actual size, on matte paper.")
        return
    settings = load_config(config)
    old = load_calibration(settings.device.calibration_file)
    with open_rig(settings) as rig:
        if not (calibration := Calibrator(rig, old, _ready, typer.echo, square_mm).run()):
            typer.echo("\nNothing was measured, so nothing has changed.")
            return
        stored = rig.ask("calibrate", calibration=calibration.model_dump(mode="json"))
    typer.echo(f"\nStored in {stored['file']}" + (", and in use now." if rig.through_daemon else "."))
