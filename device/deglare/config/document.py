"""The `[document]` table: how a frame becomes pages."""

from pydantic import Field

from deglare.config.toml_file import Section


class DocumentConfig(Section):
    upright: bool = Field(
        default=True,
        description="Turn each page so that its print is upright. With `false` pages stay as they lie, and "
        "are only straightened.",
    )
