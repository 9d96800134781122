"""Walking a data set's folder: which files make pairs, and which split each pair is in."""

import logging
import os
import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from deglare.errors import InputError
from deglare.files.capture_folder import MANIFEST, read_manifest
from deglare.files.images import IMAGE_SUFFIXES
from deglare.tools.collection import BARE
from deglare_training.data.layouts import EXPECTED, Part, Split, published_split, recognise

log = logging.getLogger(__name__)
_HELD_OUT = 0.1
_TRANSCRIPT = "transcript.txt"


@dataclass(frozen=True)
class Item:
    layout: str
    name: str
    document: str
    split: Split
    glare: Path
    """An image, a scan to add glare to, or a capture folder."""
    target: Path | None = None
    annotation: Path | None = None
    frame: int = 0
    """Which of a capture's lit frames."""
    bare: Path | None = None
    """The capture folder of the same document without its film."""
    transcript: Path | None = None


def list_items(root: Path) -> list[Item]:
    """Every pair under `root`. Files that belong to none are named in the log."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; give a data set's folder, or `simulator`")
    root, items, files = root.resolve(), [], []
    for name, folders, names in os.walk(root, followlinks=True):
        folders[:] = sorted(folder for folder in folders if not folder.startswith((".", "__MACOSX")))
        if MANIFEST in names:
            folders.clear()
            items += _capture_items(root, Path(name))
        else:
            files += [Path(name, file) for file in sorted(names)]
    items = _with_bare_takes(items) + _file_items(root, files)
    if not items:
        raise InputError(f"{root} holds no pairs of images. It may hold, at any depth:\n{EXPECTED}")
    return _with_validation(items)


def _item(root: Path, layout: str, document: str, path: Path) -> Item:
    relative = path.relative_to(root) if path != root else Path(root.name)
    return Item(layout, relative.as_posix(), document, published_split(relative.parent.parts), path)


def _capture_items(root: Path, folder: Path) -> list[Item]:
    try:
        manifest = read_manifest(folder / MANIFEST)
    except InputError as error:
        log.warning("skipped %s", error)
        return []
    lit = sum(frame.lights != () for frame in manifest.frames)
    if lit < 2:
        log.warning("skipped %s: a target needs at least two lit frames", folder)
        return []
    item = _item(root, "captures", manifest.document_id or folder.name, folder)
    return [replace(item, name=f"{item.name}#{frame}", frame=frame) for frame in range(lit)]


def _with_bare_takes(captures: list[Item]) -> list[Item]:
    """A bare take is the truth for its document's other takes, and any take may hold the transcript."""
    bare = {item.document: item.glare for item in captures if item.glare.name.endswith(f"_{BARE}")}
    transcripts = {item.document: path for item in captures if (path := item.glare / _TRANSCRIPT).is_file()}
    under_film = [item for item in captures if item.glare != bare.get(item.document)]
    for document in sorted(set(bare) - {item.document for item in under_film}):
        log.warning("skipped %s: its document has no take under film", bare[document])
    return [replace(i, bare=bare.get(i.document), transcript=transcripts.get(i.document)) for i in under_film]


def _file_items(root: Path, files: list[Path]) -> list[Item]:
    annotations = {path for path in files if path.suffix.lower() == ".json"}
    unused, items = set(files), []
    views: dict[str, list[tuple[Part, Path]]] = defaultdict(list)
    for path in files:
        if path.suffix.lower() not in IMAGE_SUFFIXES or path.name.startswith("."):
            continue
        # The root's own name may be part of the layout, as SHDocs' ID or SSHR's scene is.
        if part := recognise(path.relative_to(root.parent).with_suffix("").as_posix()):
            views[part.key].append((part, path))
        elif annotation := _annotation(annotations, path, path.stem):
            items.append(replace(_item(root, "scans", path.stem, path), annotation=annotation))
            unused -= {path, annotation}
    for view in views.values():
        glares, targets = ([(p, path) for p, path in view if p.role == role] for role in ("glare", "target"))
        unused -= {path for _, path in view}
        if len(targets) != 1 or not glares:
            cause = "it has several targets" if len(targets) > 1 else "the other image of its pair is missing"
            for _, path in glares or targets:
                log.warning("skipped %s: %s", path, cause)
            continue
        for part, path in glares:
            annotation = _annotation(annotations, path, path.parent.name, path.stem, part.document)
            item = _item(root, part.layout, part.document, path)
            items.append(replace(item, target=targets[0][1], annotation=annotation))
            unused -= {annotation}
    for path in sorted(unused):
        log.warning("skipped %s: it is no part of a known layout", path)
    return items


def _annotation(annotations: set[Path], image: Path, *names: str) -> Path | None:
    """A JSON file beside the image, or in `annotations/` one or two folders up."""
    folders = [image.parent, *(parent / "annotations" for parent in list(image.parents)[1:3])]
    candidates = (folder / f"{name}.json" for name in names for folder in folders)
    return next((path for path in candidates if path in annotations), None)


def _with_validation(items: list[Item]) -> list[Item]:
    """Hold out a tenth of the documents, by their names alone, so that more data moves none of them."""
    if any(item.split == "validation" for item in items):
        return items
    draws = {item.document: zlib.crc32(item.document.encode(errors="replace")) / 2**32 for item in items}
    ordered = sorted({draws[item.document] for item in items if item.split == "training"})
    held = {draw for draw in ordered[:-1] if draw < _HELD_OUT or draw == ordered[0]}
    return [
        replace(item, split="validation")
        if item.split == "training" and draws[item.document] in held
        else item
        for item in items
    ]
