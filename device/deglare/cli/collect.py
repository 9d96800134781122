"""`deglare collect`."""

from pathlib import Path
from typing import Annotated

import typer

from deglare.cli.options import ConfigFile


def _choice(question: str, letters: str) -> str:
    """One of `letters`, or "" for Enter. The end of the input means q."""
    while True:
        try:
            answer = input(question).strip().lower()[:1]
        except EOFError:
            return "q"
        if answer in letters:
            return answer


def collect(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Where the capture folders go.")],
    config: ConfigFile = None,
    count: Annotated[
        int | None, typer.Option(min=1, help="Stop after this many sequences, not counting bare ones.")
    ] = None,
    shdocs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each in SHDocs' six-image layout.")
    ] = None,
    nsh: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write a pair for each light, in NSH's layout.")
    ] = None,
    bare: Annotated[
        bool,
        typer.Option("--bare", help="Take each document bare first, as the truth, and then under its film."),
    ] = False,
) -> None:
    """Record sequences for retraining, through the running daemon.

    It asks before each. A sequence in which the document moved or the light changed is rejected. The images
    are written to disk as they are: use no document that you may not keep.

    Example: sudo deglare collect -o captures/
    """
    from deglare.config.load import load_config
    from deglare.control.client import request
    from deglare.errors import CameraError
    from deglare.tools.collection import TAKES, Collection, Rejected, new_document_id

    socket = load_config(config).device.control_socket
    request(socket, "status")  # Say at once if there is no daemon.
    collection = Collection(out, shdocs, nsh)
    document_id, take, recorded, failed = "", 0, 0, 0
    awaits_film = False
    while recorded != count:
        # Takes of one document share its id, which keeps them on one side of the validation split.
        again = "a: the same one again; " if 0 < take < len(TAKES) else ""
        new = f"Lay a document down{' bare' * bare}. Enter: a new one; {again}"
        question = "Put the same document under its film. Enter: take it; " if awaits_film else new
        answer = _choice(f"{question}q: stop. ", "qa" if again else "q")
        if answer == "q":
            break
        is_new = answer != "a" and not awaits_film
        if is_new:
            document_id, take = new_document_id(), 0
        try:
            sequence = request(socket, "sequence")
            if bare and is_new:
                typer.echo(collection.add_bare(sequence, document_id))
                awaits_film = True
            else:
                typer.echo(collection.add(sequence, document_id, take))
                take, recorded, awaits_film = take + 1, recorded + 1, False
        except (Rejected, CameraError) as reason:
            typer.echo(f"Not recorded: {reason}.")
            failed += 1
    typer.echo(f"Recorded {recorded}, rejected {failed}.")
    raise typer.Exit(int(failed > 0 and recorded == 0))
