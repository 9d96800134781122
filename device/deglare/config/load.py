"""Reading the configuration file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from deglare.config import Config
from deglare.config.toml_file import read_toml
from deglare.errors import ConfigError
from deglare.formats import explain

DEFAULT_FILE = Path("/etc/deglare/deglare.toml")

Table = TypeVar("Table", bound=BaseModel)


def load_config(path: Path | None = None, overrides: Mapping[str, object] | None = None) -> Config:
    """The configuration in `path`; without one, in the system's file if there is one.

    `overrides` come from the command line, keyed like `mqtt.broker`. Those that are None are left out.
    """
    if path is None and os.path.exists(DEFAULT_FILE):  # noqa: PTH110 (Path.exists raises in a closed folder)
        path = DEFAULT_FILE
    data = read_toml(path) if path else {}
    given = {key: value for key, value in (overrides or {}).items() if value is not None}
    for dotted, value in given.items():
        table, key = dotted.split(".")
        if isinstance(data.setdefault(table, {}), dict):
            data[table][key] = value.absolute() if isinstance(value, Path) else value
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        problems = explain(Config, error)
        from_file = path and any(".".join(map(str, each["loc"])) not in given for each in error.errors())
        # Not chained: pydantic's own message quotes the values, and one may be a password.
        raise ConfigError(f"{path}: {problems}" if from_file else problems) from None
    return _anchored(config, path.absolute().parent) if path else config


def _anchored(table: Table, folder: Path) -> Table:
    """Make relative paths mean a systemd credential of that name, or else a file beside the configuration."""
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    changes: dict[str, object] = {}
    for name, value in table:
        if isinstance(value, BaseModel):
            changes[name] = _anchored(value, folder)
        elif isinstance(value, Path) and not value.is_absolute():
            is_credential = credentials and (credentials / value).is_file()
            changes[name] = f"{credentials}" / value if is_credential else folder / value.expanduser()
    return table.model_copy(update=changes)
