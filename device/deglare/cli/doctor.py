"""`deglare doctor`."""

import typer

from deglare.cli.options import ConfigFile

_COLOURS = {"ok": "green", "failed": "red", "skipped": "yellow"}


def doctor(config: ConfigFile = None) -> None:
    """Check the camera, lights, model and broker, with or without the daemon running.

    Lay a sheet of white paper on the platen first. The LEDs will flash. The exit code is 1 if a check fails.

    Example: sudo deglare doctor
    """
    from deglare.config.load import load_config
    from deglare.tools.doctor.checks import Doctor
    from deglare.tools.rig import open_rig

    settings, failed = load_config(config), False
    with open_rig(settings) as rig:
        for finding in Doctor(settings, rig).examine():
            outcome = typer.style(f"{finding.outcome:8}", fg=_COLOURS[finding.outcome])
            typer.echo(f"{outcome}{finding.name:13}{finding.detail}")
            failed |= finding.outcome == "failed"
    raise typer.Exit(int(failed))
