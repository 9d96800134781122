"""`deglare watch`."""

from pathlib import Path
from typing import Annotated

import typer

from deglare.cli import options
from deglare.errors import InputError


def watch(
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="Save each capture here, and then acknowledge it."),
    ] = None,
    frames: Annotated[bool, typer.Option("--frames", help="Take live frames instead of captures.")] = False,
    capture: Annotated[bool, typer.Option("--capture", help="Ask for one capture now, and end.")] = False,
    count: Annotated[int | None, typer.Option(min=1, metavar="N", help="End after this many.")] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="End after this long without any.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")] = False,
    broker: options.Broker = None,
    device_id: options.DeviceId = None,
    username: options.Username = None,
    password_file: options.PasswordFile = None,
    ca_file: options.CaFile = None,
    config: options.AccountFile = None,
) -> None:
    """Print or save the captures, or live frames, that kiosks publish.

    With -o, captures that were missed are fetched again. Without it, they are left for another subscriber.

    Example: deglare watch --broker mqtt://127.0.0.1:1883 -o inbox
    """
    import logging

    from deglare.client import Kiosk
    from deglare.client.watcher import Watcher, print_event

    if capture and (frames or count):
        raise InputError("--capture takes one capture; leave out --frames and --count")
    logging.basicConfig(format="deglare: %(message)s")
    with Kiosk(
        broker,
        device_id,
        config=config,
        acknowledge=out is not None,
        on_event=print_event,
        username=username,
        password_file=password_file,
        ca_file=ca_file,
    ) as kiosk:
        watcher = Watcher(kiosk, out, as_json)
        if capture:
            watcher.ask(timeout)
        elif frames:
            watcher.take_frames(count, timeout)
        else:
            watcher.take_captures(count, timeout)
