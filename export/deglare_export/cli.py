"""`deglare export`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from deglare.errors import InputError, MissingDependencyError


def export(
    checkpoint: Annotated[
        Path,
        typer.Argument(
            metavar="CHECKPOINT",
            help="A .safetensors file from training, or the name of a shipped model, such as `mosaic`.",
        ),
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="BUNDLE", help="The file to write. It names the model.")
    ],
    live: Annotated[
        Path | None,
        typer.Option(
            metavar="CHECKPOINT", help="A faster network for live frames, such as the shipped `live`."
        ),
    ] = None,
    engine: Annotated[
        bool,
        typer.Option("--engine", help="Also build and self-test a TensorRT engine on this machine's GPU."),
    ] = False,
) -> None:
    """Turn a checkpoint into a model bundle for `deglare model install`, if it passes every check.

    A page model's checkpoint becomes an ONNX file for the `document` table of the configuration.

    Example: deglare export runs/site/best.safetensors -o site.deglare
    """
    if missing := [name for name in ("torch", "onnx", "onnxscript", "safetensors") if not find_spec(name)]:
        raise MissingDependencyError(f"exporting needs {', '.join(missing)}: pip install '.[train]'")
    if out.is_dir() or out.suffix == ".safetensors" or out.resolve() == checkpoint.resolve():
        raise InputError(f"{out} is a folder or a checkpoint; give -o a file name, such as site.deglare")

    from deglare.config.device import DeviceConfig
    from deglare.config.inference import ModelConfig
    from deglare.files.atomic import write_atomically
    from deglare.inference.backends import open_bundle
    from deglare_export.bundling import model_name, to_bundle
    from deglare_export.page_models import export_page_model
    from deglare_training.checkpoint import LIVE, load_checkpoint
    from deglare_training.page_models.files import is_page_checkpoint

    if is_page_checkpoint(checkpoint):
        if live:
            raise InputError("--live is for a model that removes glare, and this is a page model")
        export_page_model(checkpoint, out, engine)
        return
    live = live or (Path(LIVE) if str(checkpoint) == "mosaic" else None)  # as the shipped bundle is
    bundle = to_bundle(load_checkpoint(checkpoint), model_name(out), load_checkpoint(live) if live else None)
    try:
        write_atomically(out, bundle.to_bytes())
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from error
    manifest = bundle.manifest
    print(
        f"Wrote {out}: {bundle.label}, a {manifest.kind} model of {manifest.parameters:,} parameters and "
        f"{manifest.gflop:.1f} GFLOP a frame."
    )
    if bundle.live:
        print(f"Live frames have a network of their own, of {bundle.live.manifest.gflop:.1f} GFLOP.")
    elif manifest.kind == "mosaic" and "int8" not in manifest.graphs:
        print("Live frames will use it too. With --live they get a faster network.")
    if engine:
        state_dir = DeviceConfig().state_dir
        backend = open_bundle(bundle, ModelConfig(backend="tensorrt"), state_dir)
        backend.close()
        print(f"It passes its self-test on {backend.name}. The engine is in {state_dir / 'engines'}.")
