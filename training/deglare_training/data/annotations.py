"""FUNSD's annotation files, which SHDocs uses too, and transcripts."""

import json
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field

from deglare.errors import InputError
from deglare_training.data.pairs import Entity


class _Annotation(BaseModel):
    entities: list[Entity] = Field(validation_alias=AliasChoices("form", "document"))


def read_entities(path: Path) -> tuple[Entity, ...]:
    try:
        entities = _Annotation.model_validate(json.loads(path.read_bytes())).entities
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a FUNSD annotation, with `form` of `text` and `box`") from error
    return tuple(entity for entity in entities if entity.text.strip())


def read_transcript(path: Path) -> list[str]:
    """The words of a plain text file."""
    try:
        return path.read_text(encoding="utf-8-sig").split()
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as UTF-8 text; save it as UTF-8") from error
