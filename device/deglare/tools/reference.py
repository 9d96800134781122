"""The files that are written from the models: the default configuration, its manual, and the JSON schemas.

To rewrite them, run `python -m deglare.tools.reference` in the checkout.
"""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined, to_jsonable_python

from deglare.config import Config
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import Command, Event, Reply, Status

MARK = "<!-- From here on, written by `python -m deglare.tools.reference`. -->\n\n"
SCHEMAS: dict[str, type[BaseModel]] = {
    "status": Status,
    "event": Event,
    "command": Command,
    "reply": Reply,
    "capture-result": CaptureResult,
}

_HEADER = """\
# Deglare's configuration. Every key is shown with its default, or with an example where it says so.
# To change one, remove the # before it, and run: sudo systemctl restart deglare
# A relative path means the systemd credential of that name, or else a file beside this one.

format = 1
"""


def _tables() -> Iterator[tuple[str, str, dict[str, FieldInfo]]]:
    for name, field in Config.model_fields.items():
        if keys := getattr(field.annotation, "model_fields", None):
            yield name, field.description or "", keys


def _toml(value: object) -> str:
    """JSON spells strings, numbers, booleans and arrays as TOML does."""
    return json.dumps(to_jsonable_python(value))


def _default(field: FieldInfo) -> str | None:
    """None where the key is unset by default, or depends on the machine."""
    return None if field.default in (None, PydanticUndefined) else _toml(field.default)


def _example(field: FieldInfo) -> str | None:
    return _toml(field.examples[0]) if field.examples else None


def default_file() -> str:
    lines = [_HEADER]
    for table, summary, keys in _tables():
        lines += ["", f"## {summary}", f"[{table}]", ""]
        for key, field in keys.items():
            text = f"{field.description}" + ("" if _default(field) else " Example:")
            lines += textwrap.wrap(text, 100, initial_indent="## ", subsequent_indent="## ")
            lines += [f"# {key} = {_default(field) or _example(field) or '...'}", ""]
    return "\n".join(lines)


def key_tables() -> str:
    lines = []
    for table, summary, keys in _tables():
        lines += [f"## `[{table}]`", "", summary, "", "| Key | Default | Meaning |", "|---|---|---|"]
        for key, field in keys.items():
            default = f"`{_default(field)}`" if _default(field) else ""
            example = f" Example: `{_example(field)}`." if field.examples else ""
            lines.append(f"| `{key}` | {default} | {field.description}{example} |")
        lines.append("")
    return "\n".join(lines)


def generated(checkout: Path) -> dict[Path, str]:
    """Each file, and what it should hold."""
    manual = checkout / "docs/configuration.md"
    introduction = manual.read_text(encoding="utf-8").partition(MARK)[0]
    files = {
        checkout / "firmware_config/deglare.toml": default_file(),
        manual: introduction + MARK + key_tables(),
    }
    for name, model in SCHEMAS.items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}
        files[checkout / f"docs/schemas/{name}.json"] = (
            json.dumps(schema, indent=2, ensure_ascii=False) + "\n"
        )
    return files


if __name__ == "__main__":
    for path, text in generated(Path.cwd()).items():
        path.write_text(text, encoding="utf-8")
