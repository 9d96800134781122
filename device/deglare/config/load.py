"""Reading the configuration file."""

import os
import sys
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from deglare.config import Config
from deglare.errors import ConfigError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

DEFAULT_FILE = Path("/etc/deglare/deglare.toml")
MAX_BYTES = 1 << 20

Table = TypeVar("Table", bound=BaseModel)


def load_config(path: Path | None = None, overrides: Mapping[str, object] | None = None) -> Config:
    """The configuration in `path`; without one, in the system's file if there is one.

    `overrides` come from the command line, keyed like `mqtt.broker`. Those that are None are left out.
    """
    if path is None and os.path.exists(DEFAULT_FILE):  # noqa: PTH110 (Path.exists raises in a closed folder)
        path = DEFAULT_FILE
    data = _read(path) if path else {}
    given = {key: value for key, value in (overrides or {}).items() if value is not None}
    for dotted, value in given.items():
        table, key = dotted.split(".")
        if isinstance(data.setdefault(table, {}), dict):
            data[table][key] = value.absolute() if isinstance(value, Path) else value
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        problems = "; ".join(map(_explain, error.errors()))
        from_file = path and any(".".join(map(str, each["loc"])) not in given for each in error.errors())
        # Not chained: pydantic's own message quotes the values, and one may be a password.
        raise ConfigError(f"{path}: {problems}" if from_file else problems) from None
    return _anchored(config, path.absolute().parent) if path else config


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ConfigError(f"{path} is over 1 MB, too large to be a configuration file")
        data = tomllib.loads(text)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from error
    version = data.get("format", 1)
    if isinstance(version, int) and version > 1:
        raise ConfigError(f"{path} has format {version}, and this release reads format 1; upgrade Deglare")
    return data


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] != "extra_forbidden":
        return f"{key}: {error['msg'].removeprefix('Value error, ')}"
    known = [*Config.model_fields] + [
        f"{table}.{name}"
        for table, field in Config.model_fields.items()
        for name in getattr(field.annotation, "model_fields", ())
    ]
    misplaced = [each for each in known if each.endswith("." + str(error["loc"][-1]).lower())]
    guesses = get_close_matches(key.lower(), known, 1, 0.85) or misplaced or get_close_matches(key, known, 1)
    return f"unknown key {key}" + (f" (did you mean {' or '.join(guesses)}?)" if guesses else "")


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
