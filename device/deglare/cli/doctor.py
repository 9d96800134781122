"""`deglare doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from deglare.cli.options import ConfigFile

_COLOURS = {"ok": "green", "failed": "red", "skipped": "yellow"}


def doctor(
    config: ConfigFile = None,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Also make the trials for a first power-on, and write versions and results here, as JSON "
            "for a bug report. It holds no image and no secret.",
        ),
    ] = None,
) -> None:
    """Check the camera, lights, model and broker, with or without the daemon running.

    Lay a sheet of white paper on the platen first; for --report, a glossy printed one, bowed to catch some
    glare. The LEDs will flash. The exit code is 1 if a check fails.

    Example: sudo deglare doctor --report report.json
    """
    from deglare.config.load import load_config
    from deglare.tools.doctor.checks import CHECKS, FIRST_POWER_ON, examine
    from deglare.tools.doctor.report import check_writable, write_report
    from deglare.tools.doctor.subject import Kiosk
    from deglare.tools.rig import open_rig

    settings, findings = load_config(config), []
    if report:
        check_writable(report)
    with open_rig(settings) as rig:
        kiosk = Kiosk(settings, rig)
        for finding in examine(kiosk, CHECKS | FIRST_POWER_ON if report else CHECKS):
            outcome = typer.style(f"{finding.outcome:8}", fg=_COLOURS[finding.outcome])
            typer.echo(f"{outcome}{finding.name:13}{finding.detail}")
            findings.append(finding)
        if report:
            write_report(report, kiosk, findings)
    raise typer.Exit(int(any(finding.outcome == "failed" for finding in findings)))
