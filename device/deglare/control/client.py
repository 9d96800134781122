"""A command's end of the control socket."""

import socket
from pathlib import Path
from typing import Any

from deglare.control import wire
from deglare.errors import DeglareError


class NoDaemonError(DeglareError):
    """Nothing listens on the control socket."""


def request(path: Path, action: str, *, timeout_s: float = 60, **arguments: Any) -> Any:
    """What the daemon's handler for `action` returns: a dict or a sequence. Raises what it raises."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(timeout_s)
        try:
            connection.connect(str(path))
            wire.send(connection, {"action": action, **arguments})
            reply = wire.receive(connection)
        except (FileNotFoundError, ConnectionRefusedError) as error:
            raise NoDaemonError(
                f"no daemon listens on {path}: start it with `sudo systemctl start deglare` or `deglare run`"
            ) from error
        except PermissionError as error:
            raise DeglareError(f"no permission to open {path}: use sudo, or join group deglare") from error
        except TimeoutError as error:
            raise DeglareError(
                f"the daemon did not answer in {timeout_s:.0f} s; it may still be building its engine: "
                "see `journalctl -u deglare`"
            ) from error
        except OSError as error:
            raise DeglareError(f"lost the daemon at {path}: {error}") from error
    if isinstance(reply, DeglareError):
        raise reply
    return reply
