"""Checks that every stored or received format shares: its version, and the wording of what is wrong."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import cast

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from deglare.errors import DeglareError

_MOST_PROBLEMS = 10
_LONGEST_KEY = 80


def refuse_newer(stored: object, newest: int, source: object, error: type[DeglareError]) -> None:
    """Raise `error` if the parsed file `stored` has a `format` above `newest`. `source` names the file."""
    version = stored.get("format") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > newest:
        raise error(
            f"{source} has format {version}, from a newer release; this one reads up to format {newest}, "
            "so upgrade Deglare"
        )


def explain(model: type[BaseModel], error: ValidationError) -> str:
    """Each problem by its key, with a suggestion for an unknown one. It quotes no value."""
    return "; ".join(_explain_one(each, list(_keys(model))) for each in error.errors()[:_MOST_PROBLEMS])


def _explain_one(error: ErrorDetails, known: list[str]) -> str:
    key = ".".join(map(str, error["loc"]))[:_LONGEST_KEY]
    if error["type"] == "model_type":
        return f"{key or 'top level'}: must hold keys and their values"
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
