"""Sets keys in a configuration file, from JSON on standard input, and keeps its other keys and its comments.

A key that is null is removed. The file changes only if the kiosk accepts the result.
"""

import json
import sys
import tempfile
from pathlib import Path

import tomlkit

from deglare.config.load import load_config
from deglare.errors import DeglareError


def with_keys(text: str, tables: dict[str, dict[str, object]]) -> str:
    document = tomlkit.parse(text)
    for name, keys in tables.items():
        if not isinstance(keys, dict):
            sys.exit(f"deglare_settings.{name} must be a table of keys, such as capture: {{still_s: 0.4}}")
        table = document.setdefault(name, tomlkit.table())
        for key, value in keys.items():
            if value is None:
                table.pop(key, None)
            elif table.get(key) != value:
                table[key] = value
    return document.as_string()


if __name__ == "__main__":
    path = Path(sys.argv[1])
    old = path.read_text(encoding="utf-8-sig")
    if (new := with_keys(old, json.load(sys.stdin))) != old:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent) as draft:
            draft.write(new)
            draft.flush()
            try:
                load_config(Path(draft.name))
            except DeglareError as error:
                sys.exit(str(error).replace(draft.name, "deglare_settings"))
        path.write_text(new, encoding="utf-8")
        print("changed")
