"""Reading a TOML file of settings, and the base class of its tables."""

import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from deglare.errors import ConfigError
from deglare.formats import refuse_newer

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_BYTES = 1 << 20


class Section(BaseModel):
    """Refuses unknown keys. Each field carries a description, from which the docs are written."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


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
    refuse_newer(data, 1, path, ConfigError)
    return data
