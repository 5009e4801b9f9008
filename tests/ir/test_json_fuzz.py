"""Seeded mutations of the golden programs and the manual's. JSON_FUZZ_COUNT sets how many."""

import copy
import json
import os
import random
import re
from contextlib import suppress
from importlib import resources

import pytest
from jsonschema import Draft202012Validator

from sdfg_backend import passes
from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.json_format import dumps, loads
from tests.support import manual

COUNT = int(os.environ.get("JSON_FUZZ_COUNT", 25))
SCHEMA = json.loads(resources.files("sdfg_backend.ir").joinpath("program.schema.json").read_text())
VALIDATOR = Draft202012Validator(SCHEMA)

RARE_FORMS = """{
  "$schema": "program.schema.json", "description": "", "version": 1, "name": "rare",
  "dimensions": {"K": "vertical", "K#2": {"name": "K", "kind": "horizontal"}, "L": "local"},
  "tables": {"T": {"source": "K", "local": "L", "target": "K", "width": 2, "dtype": "int64"}},
  "column_axis": "K", "files": {"f": "/f.py"},
  "params": [["let", ["bool", []]]],
  "temporaries": [{"name": "t", "dtype": [{"list": "L", "dtype": "int8"}], "domain": 0}],
  "body": [{"at": "f:1", "if": {"bool": true}, "then": {"part": "b"}, "else": []}],
  "parts": {
    "b": [{"at": null, "set": "t", "domain": {"int64": "-inf"}, "to": {"part": "e"}}],
    "e": ["@", "f:2", ["let", [["@", 3, [["x", "y"], {"axis": "K"}, {"table": "T"}]]],
      [{"ref": "let"}, {"offset": ["K", "K#2"]}, {"float32": "nan"}, {"uint8": 255}]]]
  }
}"""
GOLDEN = sorted(manual.ROOT.glob("golden/*/program.json"))
SAMPLES = {"rare": RARE_FORMS, **manual.EXAMPLES}
SAMPLES |= {f"golden-{path.parent.name}": path.read_text(encoding="utf-8") for path in GOLDEN}

ODD_VALUES = [None, True, -1, 2**64, 1.5, 1e300, "", "x", "let", "lambda", "@", "f:1", "inf"]
ODD_VALUES += [[], [[]], ["@"], {}, {"part": "x"}, {"int8": 128}, {"axis": 1}, {"bool": 0}]
BEYOND_A_SCHEMA = re.compile(
    r"unknown (name|builtin|dimension|part)|twice|never used|a line alone|does not fit in int64"
    r"|(local|vertical) dimension|a value for each|a function must be"
)

samples = pytest.mark.parametrize("name", SAMPLES)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places(value[key])


def with_other_value(text, rng):
    document = json.loads(text)
    (holder, key), (donor, donor_key) = rng.choices(list(places(document)), k=2)
    new = copy.deepcopy(rng.choice([donor[donor_key], rng.choice(ODD_VALUES)]))
    action = rng.choice(["remove", "add", "replace", "replace"])
    if action == "remove":
        del holder[key]
    elif action == "replace":
        holder[key] = new
    elif isinstance(holder, list):
        holder.insert(key, new)
    else:
        holder[str(donor_key)] = new
    return document


def with_other_bytes(text, rng):
    data = text.encode()
    start = rng.randrange(len(data))
    new = rng.choice([b"", rng.randbytes(1), bytes([rng.choice(b'[]{}",:\\-.e0')])])
    return data[:start] + new + data[start + rng.choice([0, 1, 1, 20, len(data)]) :]


def passes_the_schema(document):
    """Also with each part in its place, which says whether it is a block or an expression."""
    if not VALIDATOR.is_valid(document):
        return False
    parts = dict(document.get("parts", {}))
    for holder, key in places(document := copy.deepcopy(document | {"parts": {}, "files": {}})):
        while isinstance(use := holder[key], dict) and use.get("part") in parts:
            holder[key] = copy.deepcopy(parts.pop(use["part"]))
    return VALIDATOR.is_valid(document)


def refusal(text):
    """The loader's message, or None for a program, which must then survive being saved."""
    try:
        program = loads(text)
    except LoweringError as error:
        assert re.fullmatch(r"<string>:[1-9]\d*: .{10,200}", str(error))
        return error.message
    assert loads(dumps(program)) == program
    # It is probably ill-typed, and the passes too may raise nothing else.
    with suppress(LoweringError):
        passes.apply(program)
    return None


def test_the_schema_is_a_schema():
    Draft202012Validator.check_schema(SCHEMA)


@samples
def test_a_sample_and_its_saved_form_pass_the_schema(name):
    VALIDATOR.validate(json.loads(SAMPLES[name]))
    VALIDATOR.validate(json.loads(dumps(loads(SAMPLES[name]))))


@samples
def test_the_loader_and_the_schema_agree_on_changed_values(name):
    rng = random.Random(name)
    for _ in range(COUNT * (8 if name == "rare" else 1)):
        document = with_other_value(SAMPLES[name], rng)
        message = refusal(json.dumps(document))
        if message is None or not BEYOND_A_SCHEMA.search(message):
            assert passes_the_schema(document) == (message is None), (message, document)


@samples
def test_damaged_text_is_a_program_or_gets_one_line(name):
    rng = random.Random(name)
    messages = [refusal(with_other_bytes(SAMPLES[name], rng)) for _ in range(4 * COUNT)]
    assert any(messages)
