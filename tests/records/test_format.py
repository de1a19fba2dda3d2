"""The stored format changes only on purpose: a change to the scenario's model must not change it in passing."""

import json
from pathlib import Path

from capsim.records.migrations import FORMAT_VERSION
from capsim.records.record import Record

PINNED = Path(__file__).with_name(f"format-{FORMAT_VERSION}.txt")


def keys(schema, definitions, prefix=""):
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    for name, inner in schema.get("properties", {}).items():
        yield prefix + name
        yield from keys(inner, definitions, f"{prefix}{name}.")
    for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from keys(inner, definitions, prefix)


def test_every_key_that_was_ever_stored_can_be_read():
    schema = Record.model_json_schema()
    readable, pinned = set(keys(schema, schema["$defs"])), set(PINNED.read_text().split())
    assert pinned - readable == set(), "A key may go only with a migration in capsim/records/migrations.py."
    assert readable - pinned == set(), f"Add these to {PINNED.name}, and to the docs."


def test_the_arms_and_seeds_of_an_older_record_come_from_its_command(csvs):
    path = csvs[0].with_suffix(".json")
    older = {key: value for key, value in json.loads(path.read_text()).items() if key not in ("arms", "seeds", "code")}
    command = "capsim run ramp --mode 'my arm,reactive' --backend sim --seed 4 --repeats 2"
    path.write_text(json.dumps(older | {"command": command}))
    record = Record.read(path)
    assert (record.arms, record.seeds, record.code) == (["my arm", "reactive"], [4, 5], {})
