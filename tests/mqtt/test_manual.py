import json
import re
from pathlib import Path
from typing import get_args

import jsonschema

from deglare.mqtt import messages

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


def test_every_state_action_and_event_is_described():
    for name in get_args(messages.State) + get_args(messages.Action) + get_args(messages.EventName):
        assert re.search(rf"^\| [^|]*`{name}`", MANUAL, re.MULTILINE), name
