"""The base of every table in the configuration file."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Refuses unknown keys. Each field carries a description, from which the docs are written."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
