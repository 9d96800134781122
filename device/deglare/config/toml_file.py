"""Reading a TOML file that a person wrote, and saying what is wrong with it."""

import sys
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from deglare.errors import ConfigError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_BYTES = 1 << 20


def read_toml(path: Path) -> dict[str, Any]:
    """Raises ConfigError, also for a `format` above 1."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ConfigError(f"{path} is over 1 MB, too large for a file of settings")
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


def explain(model: type[BaseModel], error: ValidationError) -> str:
    """Each problem by its key, with a suggestion for an unknown one. It quotes no value."""
    return "; ".join(_explain_one(each, list(_keys(model))) for each in error.errors())


def _explain_one(error: ErrorDetails, known: list[str]) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] != "extra_forbidden":
        return f"{key}: {error['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    misplaced = [each for each in known if each.rpartition(".")[2] == str(error["loc"][-1]).lower()]
    guesses = get_close_matches(key.lower(), known, 1, 0.85) or misplaced or get_close_matches(key, known, 1)
    return f"unknown key {key}" + (f" (did you mean {' or '.join(guesses)}?)" if guesses else "")


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        if hasattr(field.annotation, "model_fields"):
            yield from _keys(cast(type[BaseModel], field.annotation), f"{prefix}{name}.")
