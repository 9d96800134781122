"""`deglare metrics`."""

from typing import Annotated

import typer

from deglare.cli import options


def metrics(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any that is free.")
    ] = 9746,
    address: Annotated[
        str, typer.Option(metavar="IP", help="Where to listen. Whoever reaches it can read the metrics.")
    ] = "127.0.0.1",
    broker: options.Broker = None,
    device_id: options.DeviceId = None,
    username: options.Username = None,
    password_file: options.PasswordFile = None,
    ca_file: options.CaFile = None,
    client_id: options.ClientId = None,
    config: options.AccountFile = None,
) -> None:
    """Serve the health and counts of every kiosk on the broker to Prometheus.

    Example: deglare metrics --broker mqtt://127.0.0.1:1883
    """
    import logging
    import threading

    from deglare.client.subscription import subscriber_config
    from deglare.tools.prometheus import serve_metrics

    logging.basicConfig(format="deglare: %(message)s")
    login = {"username": username, "password_file": password_file, "ca_file": ca_file, "client_id": client_id}
    mqtt = subscriber_config(config, device_id, broker=broker, **login)
    with serve_metrics(mqtt, address, port, device_id) as url:
        print(f"Serving {url}\nIt covers the kiosks on {mqtt.broker}. Ctrl-C ends.", flush=True)
        threading.Event().wait()
