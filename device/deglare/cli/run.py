"""`deglare run`."""

from pathlib import Path
from typing import Annotated

import typer

from deglare.cli.options import ConfigFile


def run(
    config: ConfigFile = None,
    replay: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Instead of the camera, present each capture folder or mosaic in DIR in turn, endlessly.",
        ),
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="URL", help="mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS.")
    ] = None,
    device_id: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Publish under deglare/ID/. By default from the hardware."),
    ] = None,
) -> None:
    """Run the kiosk: clean the camera's frames, and publish them and each document over MQTT.

    Example: deglare run --replay captures/ --broker mqtt://127.0.0.1:1883 --device-id k1
    """
    from deglare.daemon.supervision import set_up_logging, stop_on_signals

    stop = stop_on_signals()  # before the slow imports, so that an early signal is a clean stop too

    from deglare.config.load import load_config
    from deglare.daemon.start import run_daemon

    set_up_logging()
    run_daemon(load_config(config, {"mqtt.broker": broker, "device.id": device_id}), replay, stop)
