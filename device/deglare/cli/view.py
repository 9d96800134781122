"""`deglare view`."""

from typing import Annotated

import typer

from deglare.cli import options


def view(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="On loopback; 0 takes any that is free.")
    ] = 8080,
    broker: options.Broker = None,
    device_id: options.DeviceId = None,
    username: options.Username = None,
    password_file: options.PasswordFile = None,
    ca_file: options.CaFile = None,
    client_id: options.ClientId = None,
    config: options.AccountFile = None,
) -> None:
    """Serve a page that shows each kiosk on the broker: live picture, captures and health.

    Example: deglare view --broker mqtt://127.0.0.1:1883
    """
    import logging
    import threading

    from deglare.client.subscription import subscriber_config
    from deglare.viewer.web import serve_viewer

    logging.basicConfig(format="deglare: %(message)s")
    mqtt = subscriber_config(
        config,
        device_id,
        broker=broker,
        username=username,
        password_file=password_file,
        ca_file=ca_file,
        client_id=client_id,
    )
    with serve_viewer(mqtt, port, device_id) as url:
        print(f"Open {url}\nIt shows the kiosks on {mqtt.broker}. Ctrl-C ends.", flush=True)
        threading.Event().wait()
