"""Recognising the files of public data sets, and of plain paired folders, by their paths."""

import re
from dataclasses import dataclass
from typing import Literal

EXPECTED = """\
  captures      NAME/capture.json, as `deglare collect` writes them
  paired        input/NAME.png with gt/NAME.png; or glare/ and target/, specular/ and diffuse/ (NSH, PSD)
  SHDocs        ID/s0_norm.png with ID/deglared.png; or s0_norm/ID.png with deglared/ID.png
  SHIQ          NNNNN_A.png with NNNNN_D.png
  PSD           spec/NAME with nospec/NAME; group-NNNN-idx-NN.png
  SSHR          NNNNNN/NNNN_i.jpg with NNNNNN/NNNN_d.jpg
  DocHighlight  NAME_in.png with NAME_gt.png
  scans         NAME.png with FUNSD's NAME.json, to be put under simulated film"""

Role = Literal["glare", "target", "unused"]
Split = Literal["training", "validation", "test"]


@dataclass(frozen=True)
class Part:
    """What one file is. Files that share a `key` show the same view."""

    layout: str
    role: Role
    key: str
    document: str


@dataclass(frozen=True)
class _Rule:
    layout: str
    pattern: str
    """Matches a path without its extension, with the groups `role` and `document`."""
    glare: str
    target: str


_SHDOCS_KINDS = "(?P<role>s0_norm|deglared|i0|i45|i90|i135)"
_SHDOCS_ID = "(?P<document>[^/]+?)(_[a-o])?"
_GLARE_FOLDERS, _TARGET_FOLDERS = "input|glare|specular|spec", "gt|target|diffuse|nospec"
_RULES = (
    _Rule("SHDocs", f"{_SHDOCS_ID}/{_SHDOCS_KINDS}", "s0_norm", "deglared"),
    _Rule("SHDocs", f"{_SHDOCS_KINDS}/{_SHDOCS_ID}", "s0_norm", "deglared"),
    # `deglare collect` names the views of one document ID_a-0, ID_a-1, ID_b-0 and so on.
    _Rule(
        "paired",
        f"([^/]*_)?(?P<role>{_GLARE_FOLDERS}|{_TARGET_FOLDERS})/(?P<document>.+?)(_[a-o]-[0-9]+)?",
        _GLARE_FOLDERS,
        _TARGET_FOLDERS,
    ),
    _Rule("PSD", r"(?P<document>group-\d+)-idx-(?P<role>\d+)", r"(?!0[17])\d+", "01"),
    _Rule("SSHR", r"(?P<document>\d{6})/\d{4}_(?P<role>i|a|s|r|d|d_tc|m)", "i", "d"),
    _Rule("SHIQ", r"(?P<document>\d+)_(?P<role>[ADST])", "A", "D"),
    _Rule("paired", "(?P<document>[^/]+)_(?P<role>in|gt|glare|deglared)", "in|glare", "gt|deglared"),
)


def recognise(stem: str) -> Part | None:
    """`stem` is an image's path, with forward slashes and without its extension."""
    for rule in _RULES:
        if match := re.search(f"(^|/){rule.pattern}$", stem, re.IGNORECASE):
            role: Role = "unused"
            if re.fullmatch(rule.glare, match["role"], re.IGNORECASE):
                role = "glare"
            elif re.fullmatch(rule.target, match["role"], re.IGNORECASE):
                role = "target"
            key = stem[: match.start("role")] + "*" + stem[match.end("role") :]
            return Part(rule.layout, role, key, match["document"])
    return None


def published_split(folders: tuple[str, ...]) -> Split:
    """The split that a data set's own folder names put a file in."""
    words = {word for folder in folders for word in folder.lower().split("_")}
    if words & {"test", "testing"}:
        return "test"
    return "validation" if words & {"val", "validation", "eval"} else "training"
