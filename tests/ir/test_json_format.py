import json
import math
import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from sdfg_backend.ir.builtins import FAR, FORMS, OPERATIONS
from sdfg_backend.ir.errors import Location, LoweringError
from sdfg_backend.ir.flat import FlatProgram
from sdfg_backend.ir.json_format import dumps, load, loads, save
from sdfg_backend.ir.nodes import Axis, CartesianOffset, Literal, Ref, TableOffset
from sdfg_backend.ir.program import Step
from sdfg_backend.ir.types import Dimension, ListType
from tests.support import gtir as g
from tests.support import manual
from tests.support.random_programs import generate

SLOPE, EDGE_SUM = manual.EXAMPLES["slope"], manual.EXAMPLES["edge_sum"]


def storing(value, location=None, **more):
    statement = g.assign("out", value, {g.I: (0, 4)}, location)
    return g.program(statement, a=g.field(g.I), out=g.field(g.I), **more)


def assert_round_trip(program):
    text = dumps(program)
    # Flat, because comparing nested statements recurses.
    first, second = FlatProgram(program), FlatProgram(loads(text))
    assert (first.structure, first.locations) == (second.structure, second.locations)
    return text


def test_a_file_gives_the_nodes_that_it_spells():
    body = g.op.divides(g.op.minus("next", "here"), g.deref("step"))
    body = g.let(g.let(body, next=g.deref("it", g.I, 1)), here=g.deref("it"))
    value = g.stencil(g.lambda_(["it", "step"], body), "a", "dx")
    types = {"a": g.field(g.I), "out": g.field(g.I), "dx": g.FLOAT64, "n": g.INT32}
    expected = g.program(g.assign("out", value, {g.I: (0, "n")}), name="slope", **types)
    assert loads(SLOPE) == expected


def test_the_writer_spells_a_program_as_the_manual_does():
    assert dumps(loads(SLOPE)) == SLOPE


@pytest.mark.parametrize("seed", range(25))
def test_a_random_program_comes_back_with_the_same_nodes(seed):
    program = generate(seed).program
    assert loads(dumps(program)) == program


@pytest.mark.parametrize(
    "value",
    [
        *[math.nan, math.inf, -math.inf, -0.0, 0.0, 5e-324, 0.1, 1e22, sys.float_info.max],
        *map(np.float32, ["nan", "-inf", -0.0, 0.1, 1e-45, np.finfo(np.float32).max]),
        *map(np.int64, [1, 2**31, -(2**63), 2**63 - 1, FAR, -FAR, FAR + 1]),
        *[np.uint64(2**64 - 1), np.uint64(FAR), np.int8(-128), -(2**31), True, False],
    ],
    ids=repr,
)
def test_a_literal_is_exact_and_the_text_is_strict_json(value):
    text = dumps(storing(value))
    json.loads(text, parse_constant=pytest.fail)
    assert loads(text).body[0].expr is g.expr(value)


def test_locations_come_back_whatever_their_files_are_called():
    inner = g.call("neg", g.op.neg("a"), location=Location("/two/ops.py", 7))
    inner = g.call(g.lambda_(["y"], "y"), inner, location=Location(r"C:\one:2\ops.py", 7))
    inner = g.call(g.lambda_(["x"], inner), "a", location=Location("ops.py", 0))
    program = storing(inner, Location("/one/ops.py", 3))
    branch = replace(g.if_stmt(True, program.body, storing("a").body), location=Location("", 1))
    assert_round_trip(replace(program, body=(branch,)))


@pytest.mark.parametrize("name", ["let", "lambda", "@", "shift", "I", "E2C", "größeᐞ1", '"]\n\\'])
def test_no_name_is_confused_with_another_thing(name):
    odd = Dimension(name, "vertical")
    leaves = [Axis(g.I), Axis(odd), TableOffset("E2C"), TableOffset(name), Axis(g.local("E2C"))]
    leaves += [CartesianOffset(g.I, g.I), CartesianOffset(g.I, odd), Ref(name)]
    body = (g.call(name, *leaves), g.call("shift", *leaves), g.call(g.lambda_([name], name), 1, 2))
    value = g.let(g.let(g.let(body), **{name: g.I, "b": 1}), **{name: g.J})
    assert_round_trip(storing(value, tables=g.table("E2C", g.Edge, g.Cell, 2)))


def test_temporaries_tuples_and_the_column_axis_come_back():
    dtype = (g.FLOAT32, (ListType(g.local("E2C"), g.INT64),))
    temporaries = [g.temporary("t", {g.Edge: (0, 3)}, dtype)]
    tables = g.table("E2C", g.Edge, g.Cell, 2, g.INT64, -1)
    pair = (g.BOOL, (g.field(),), ())
    assert_round_trip(storing("t", temporaries=temporaries, tables=tables, column=g.K, pair=pair))


def test_ten_thousand_chained_lets_are_one_flat_list():
    value = "a"
    for n in range(10_000):
        value = g.let(value, a=n)
    document = json.loads(assert_round_trip(storing(value)))
    assert len(document["body"][0]["to"][1]) == 10_000


@pytest.mark.parametrize(
    "wrap", [g.op.neg, lambda x: g.let("x", x=x), lambda x: g.lambda_([], x), g.call]
)
def test_deep_expressions_come_back(wrap):
    value = Literal(1, g.INT32)
    for _ in range(1500):
        value = wrap(value)
    assert_round_trip(storing(value))


def test_deep_statements_come_back():
    program = storing("a")
    for _ in range(1500):
        program = replace(program, body=(g.if_stmt(True, [], program.body),))
    assert_round_trip(program)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: json.dumps(json.loads(text, object_pairs_hook=lambda p: dict(p[::-1]))),
    ],
)
def test_the_way_a_file_was_saved_does_not_matter(resave):
    text = EDGE_SUM.replace("mass", "质量ᐞ𝜌")
    assert FlatProgram(loads(resave(text))).structure == FlatProgram(loads(text)).structure


def test_what_has_no_source_location_is_located_in_the_file(tmp_path):
    path = tmp_path / "slope.json"
    path.write_text(SLOPE.replace('"n"]],', '"n"]], "to": "a"}, {"set": "a", "domain": 0,'))
    first, second = load(path).body
    let = second.expr.fun.args[0].body
    assert first.location == (str(path), 12)
    assert [let.location.line, let.fun.body.location.line] == [17, 18]


def test_a_stated_location_is_kept_in_place_of_the_line_in_the_file(tmp_path):
    program = storing(g.op.neg("a"), Location("ops.py", 3))
    save(program, tmp_path / "p.json")
    assert load(tmp_path / "p.json") == program


BROKEN = [
    ('"minus"', '"mnius"', 19, "column 25: unknown builtin or function 'mnius'; did you mean 'mi"),
    ('"next", "here"', '"nxt", "here"', 19, "column 34: unknown name 'nxt'; did you mean 'next'?"),
    ('["here", ["deref", "it"]]', '["here", "next"]', 17, "unknown name 'next'"),
    ('"dx"\n', '"here"\n', 21, "unknown name 'here'"),
    (" 0,", r' ["lambda", ["\u00e9"], "e\u0301"],', 14, r"'e\u0301'; it looks like '\xe9'"),
    ('"lambda"', '"lamda"', 16, "did you mean 'lambda'?"),
    ('"domain"', '"domian"', 14, "unknown key 'domian'; did you mean 'domain'?"),
    ('"set": "out",', "", 12, "lacks the key 'set'"),
    ('"set": "out",', '"set": "out", "set": "a",', 12, "has the key 'set' twice"),
    ('"version": 1', '"version": 2, "new": 0', 2, "reads version 1, not 2"),
    ('"version": 1', '"version": true', 2, "expected a whole number, not true"),
    ('"version": 1,', "", 1, "not a program"),
    ('"int32"', '"int23"', 9, "unknown dtype 'int23'"),
    ('"horizontal"', '"horizontl"', 4, "did you mean 'horizontal'?"),
    ('["a", {"field": ["I"]', '["a", {"field": ["I", "I"]', 6, "one dimension twice"),
    ('["dx", "float64"]', '["a", "float64"]', 8, "'a' is declared twice"),
    ('["it", "step"]', '["it", "it"]', 16, "'it' is declared twice"),
    ('"slope"', r'"\ud800"', 3, "expected a name"),
    ('"slope",', '"slope"', 4, "not valid JSON: Expecting ',' delimiter"),
    (" 0,", ' {"uint8": 256},', 14, "256 does not fit in uint8"),
    (" 0,", ' {"int32": 1.5},', 14, "expected a whole number, not 1.5"),
    (" 0,", ' {"float32": 1e39},', 14, "not a finite float32"),
    (" 0,", " NaN,", 14, 'write {"float64": "nan"}'),
    (" 0,", " null,", 14, "expected an expression"),
    (" 0,", f" {'9' * 5000},", 14, "too many digits"),
    (" 0,", ' ["@", 3, 0],', 14, "a line alone"),
    (" 0,", f" {'[' * 100_000},", 14, "nested more than 200 deep"),
    (" 0,", f" {'[],' * 500_000}", 14, "limit of 500,000 arrays"),
    (" 0,", f"{' ' * 2**24} 0,", 1, "limit of 16 MiB"),
    ('"body"', '"functions": {"f": 1}, "body"', 11, 'a function must be a ["lambda"'),
    ('"body"', '"parts": {"p": 1}, "body"', 11, "'p' is never used"),
    (
        '"body"',
        '"parts": {"p": {"part": "p"}}, "functions": {"f": {"part": "p"}}, "body"',
        11,
        "'p' is used twice",
    ),
    ("slope", "sl\udce9pe", 3, "not UTF-8"),
    (SLOPE, "[]", 1, "a program is a JSON object, not an array"),
    (SLOPE, "", 1, "not valid JSON"),
]


@pytest.mark.parametrize(("old", "new", "line", "message"), BROKEN, ids=[b[3] for b in BROKEN])
def test_a_broken_file_gets_one_line_with_the_place(tmp_path, old, new, line, message):
    path = tmp_path / "broken.json"
    path.write_bytes(SLOPE.replace(old, new).encode(errors="surrogateescape"))
    with pytest.raises(LoweringError, match=re.escape(message)) as caught:
        load(path)
    assert caught.value.location == (str(path), line)
    assert len(caught.value.message) < 120


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "p.json"
    path.write_text("old")
    huge = Ref("a")
    for _ in range(60):
        huge = g.op.plus(huge, huge)
    with pytest.raises(LoweringError, match="more than 500,000 calls"):
        save(storing(huge), path)
    with pytest.raises(LoweringError, match="through the passes"):
        save(g.program(Step((), (), frozenset())), path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["p.json"])


def test_saving_keeps_a_link_and_the_permissions(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.touch(0o600)
    link.symlink_to(real)
    save(loads(SLOPE), link)
    assert (real.read_text(), real.stat().st_mode & 0o777) == (SLOPE, 0o600)


def test_saving_into_a_missing_folder_names_the_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/p\.json"):
        save(loads(SLOPE), tmp_path / "absent" / "p.json")


def test_the_loader_imports_nothing_heavy():
    code = "import sys, sdfg_backend.ir.json_format; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=manual.ROOT, text=True)
    assert not {"dace", "gt4py", "jsonschema", "sympy"} & set(modules.split())


def test_the_manual_names_every_builtin():
    named = re.findall(r'[`"](\w+)(?=[`"])', manual.page("program-format.md"))
    assert {*OPERATIONS, *FORMS} - set(named) == set()
