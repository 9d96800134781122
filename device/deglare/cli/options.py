"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The configuration. By default /etc/deglare/deglare.toml, if it exists."
    ),
]


Broker = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="mqtt://HOST:PORT, or mqtts:// for TLS; ws:// and wss:// for WebSockets. By default the "
        "broker that install.sh set up, as its operator (needs sudo), or else mqtt://127.0.0.1:1883.",
    ),
]
AccountFile = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="A file whose [mqtt] table gives the broker and account; needed for a client certificate.",
    ),
]
DeviceId = Annotated[str | None, typer.Option(metavar="ID", help="One kiosk. By default, all on the broker.")]
Username = Annotated[str | None, typer.Option(metavar="NAME", help="The account to log in with.")]
PasswordFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Holds the account's password.")]
ClientId = Annotated[
    str | None, typer.Option(metavar="ID", help="The MQTT client id, for a broker that requires one.")
]
CaFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The authority that signed the broker's certificate.")
]
