"""The `[document]` table: how a frame becomes pages."""

from pathlib import Path

from pydantic import Field

from deglare.config.toml_file import Section


class DocumentConfig(Section):
    upright: bool = Field(
        default=True,
        description="Turn each page so that its print is upright. With `false` pages stay as they lie, and "
        "are only straightened.",
    )
    barcodes: bool = Field(
        default=True, description="Decode barcodes, and put them in each capture's result."
    )
    mrz: bool = Field(
        default=True,
        description="Read the machine-readable zones of passports, cards and visas, and put them in each "
        "capture's result.",
    )
    layout_model: Path | None = Field(
        default=None,
        description="A layout model from `deglare export`, in place of the shipped one. It finds documents, "
        "hands and lost print.",
    )
    damage_model: Path | None = Field(
        default=None,
        description="A `damage` model from `deglare export`, in place of the shipped one. It finds the print "
        "that is unreadable in a capture from several banks.",
    )
    lone_damage_model: Path | None = Field(
        default=None,
        description="A `lone_damage` model from `deglare export`, in place of the shipped one. It finds the "
        "print that is unreadable in a capture from one frame.",
    )
    refine_model: Path | None = Field(
        default=None,
        description="A `refine` model from `deglare export`, in place of the shipped one. It looks at the "
        "frames again where a readable capture's print is slightly marred.",
    )
    upright_model: Path | None = Field(
        default=None, description="An upright model from `deglare export`, in place of the shipped one."
    )
    mrz_model: Path | None = Field(
        default=None,
        description="An `mrz` model from `deglare export`, in place of the shipped one. It reads "
        "machine-readable zones.",
    )
