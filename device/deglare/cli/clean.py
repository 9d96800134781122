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
        typer.Option(metavar="BUNDLE|none", help="A model bundle; `none` is the baseline without a network."),
    ] = "installed",
) -> None:
    """Remove the glare from images and capture folders.

    For each input it writes NAME.clean.png (the whole frame), NAME.ocr.png (the page, upright and evenly lit)
    and NAME.json (the verdict). A bad input is named, and the rest are still done.

    Example: deglare clean captures/ photo.jpg -o out
    """
    from deglare.config.device import DeviceConfig
    from deglare.config.inference import ModelConfig
    from deglare.tools.batch import clean_files

    clean_files(
        inputs, out, kind.value if kind else None, ModelConfig(bundle=model), DeviceConfig().state_dir
    )
