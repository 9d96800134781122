import json
import re
from pathlib import Path
from typing import get_args

import jsonschema

from deglare.mqtt import messages
from deglare.tools.reference import SCHEMAS

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "mqtt.md").read_text(encoding="utf-8")


def test_each_example_fits_its_schema():
    examples = re.findall(
        r"^## `([\w/]+)`\n(?:(?!\n## ).)*?```json\n(.*?)```", MANUAL, re.DOTALL | re.MULTILINE
    )
    assert len(examples) == len(list((DOCS / "schemas").iterdir()))
    for name, example in examples:
        schema = json.loads((DOCS / f"schemas/{name.replace('/', '-')}.json").read_text(encoding="utf-8"))
        jsonschema.validate(json.loads(example), schema | {"additionalProperties": False})
        # As the kiosk writes it: events and replies leave out what does not apply, and the others nothing.
        sparse = name in ("event", "reply", "command")
        written = (
            SCHEMAS[name.replace("/", "-")].model_validate_json(example).model_dump_json(exclude_unset=sparse)
        )
        assert repr(json.loads(example)) == repr(json.loads(written)), f"update the example of {name}"


def test_every_state_action_and_event_is_described():
    for name in get_args(messages.State) + get_args(messages.Action) + get_args(messages.EventName):
        assert re.search(rf"^\| [^|]*`{name}`", MANUAL, re.MULTILINE), name
