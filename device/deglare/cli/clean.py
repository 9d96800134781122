"""`deglare clean`: the kiosk's pipeline, on files."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer


class Kind(str, Enum):
    mosaic = "mosaic"
    photo = "photo"


def clean(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="Images, capture folders, or folders that hold either."),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write to.")],
    kind: Annotated[
        Kind | None, typer.Option("--as", help="What the images are, where their size and format do not say.")
    ] = None,
    model: Annotated[
        str,
        typer.Option(metavar="BUNDLE|none", help="A model bundle; `none` is the baseline without a model."),
    ] = "installed",
    bits: Annotated[
        int | None,
        typer.Option(
            min=8,
            max=16,
            metavar="N",
            help="How many low bits 16-bit mosaics use. By default 10, 12 or 16, by their levels.",
        ),
    ] = None,
    upright: Annotated[
        bool, typer.Option("--upright/--as-it-lies", help="Turn each page so that its print is upright.")
    ] = True,
) -> None:
    """Remove the glare from images and capture folders.

    For each input it writes NAME.clean.png (the whole frame), NAME.ocr.png (the page, upright and evenly lit)
    and NAME.json (the verdict, and what was read). Further items in one image are NAME.item2.* and so on.
    A bad input is named, and the rest are still done.

    Example: deglare clean captures/ photo.jpg -o out
    """
    from deglare.config import Config
    from deglare.tools.batch import Batch, clean_files

    config = Config.model_validate({"model": {"bundle": model}, "document": {"upright": upright}})
    clean_files(Batch(inputs, out, kind.value if kind else None, bits, config))
