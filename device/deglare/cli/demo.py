"""`deglare demo`."""

from typing import Annotated

import typer


def demo(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The viewer's port; another is taken if it is busy.")
    ] = 8080,
    mqtt_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The broker's port; another is taken if it is busy.")
    ] = 1883,
    browser: Annotated[bool, typer.Option(help="Open the viewer in a browser.")] = True,
) -> None:
    """Run a whole kiosk on simulated documents, with a broker and the viewer, on loopback.

    Example: deglare demo
    """
    from deglare.daemon.supervision import set_up_logging, stop_on_signals

    stop = stop_on_signals()

    from deglare.tools.demo_kiosk import run_demo

    set_up_logging()
    run_demo(port, mqtt_port, browser, stop)
