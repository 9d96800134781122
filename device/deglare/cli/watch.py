"""`deglare watch`."""

import re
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
    name: Annotated[
        str | None,
        typer.Option(
            "--name",
            metavar="NAME",
            help="Kiosks hold each capture until it is saved under this name. Watchers with the same name "
            "share the captures. One that keeps running has a name by default, made from its folder.",
        ),
    ] = None,
    leave: Annotated[
        bool, typer.Option("--leave", help="Have the kiosks forget this name, and end.")
    ] = False,
    pdf: Annotated[
        bool, typer.Option("--pdf", help="Save one PDF for each transaction, or for each run of pages.")
    ] = False,
    pause: Annotated[
        float,
        typer.Option(
            min=1, max=600, metavar="SECONDS", help="With --pdf: the pause that ends a run of pages."
        ),
    ] = 30,
    only_ok: Annotated[bool, typer.Option("--only-ok", help="Discard captures that need a retake.")] = False,
    skip_blank: Annotated[bool, typer.Option("--skip-blank", help="Discard blank pages.")] = False,
    mode: Annotated[
        str | None,
        typer.Option("--mode", metavar="OCTAL", help="The files' permissions, such as 640. By default 600."),
    ] = None,
    frames: Annotated[bool, typer.Option("--frames", help="Take live frames instead of captures.")] = False,
    capture: Annotated[bool, typer.Option("--capture", help="Capture the platen now, and end.")] = False,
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
    client_id: options.ClientId = None,
    config: options.AccountFile = None,
) -> None:
    """Print or save the captures, or live frames, that kiosks publish.

    With -o, captures that were missed are fetched again. Without it, they are left for another subscriber.

    Example: deglare watch --broker mqtt://127.0.0.1:1883 -o inbox
    """
    import logging

    from deglare.client import Kiosk
    from deglare.client.watcher import Saving, Watcher

    if capture and (frames or count):
        raise InputError("--capture takes one capture; leave out --frames and --count")
    if not out and (pdf or only_ok or skip_blank or mode or (name and not leave)):
        raise InputError("--name, --pdf, --only-ok, --skip-blank and --mode need a folder: add -o DIR")
    if frames and (name or pdf or only_ok or skip_blank or leave):
        raise InputError(
            "--name, --leave, --pdf, --only-ok and --skip-blank are for captures; leave out --frames"
        )
    if mode is not None and not re.fullmatch("(0o?)?[67][0-7][0-7]", mode):
        raise InputError("write --mode as three octal digits that let the owner read and write, such as 640")
    saving = Saving(out, int(mode or "600", 8), only_ok, skip_blank, pause if pdf else None) if out else None
    if saving and name is None and not (frames or capture or count or timeout is not None):
        name = saving.lasting_name
    if leave and not name:
        raise InputError("--leave needs --name, or the -o of the watcher that is to leave")

    logging.basicConfig(format="deglare: %(message)s")
    watcher = Watcher(None if leave else saving, name, as_json)
    with Kiosk(
        broker,
        device_id,
        name=name,
        config=config,
        acknowledge=bool(out or leave),
        on_event=watcher.on_event,
        username=username,
        password_file=password_file,
        ca_file=ca_file,
        client_id=client_id,
    ) as kiosk:
        if leave:
            print(f"{name} has left {', '.join(kiosk.leave())}.")
        elif capture:
            watcher.ask(kiosk, timeout)
        elif frames:
            watcher.take_frames(kiosk, count, timeout)
        else:
            watcher.take_captures(kiosk, count, timeout)
