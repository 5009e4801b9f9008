"""Each translator of stencil bodies, with a builder that knows only the translators named."""

import pytest

from sdfg_backend.ir.errors import Location, LoweringError
from sdfg_backend.ir.nodes import Call, CartesianOffset, Lambda, Literal, Ref, TableOffset, call
from sdfg_backend.ir.types import BOOL, FLOAT32, FLOAT64, INT32, ListType, TupleType
from sdfg_backend.lowering import iterator as t
from sdfg_backend.lowering.builder import Builder
from sdfg_backend.lowering.code import statements
from sdfg_backend.lowering.iterator.visitor import StencilBuilder
from sdfg_backend.lowering.registry import Registry
from sdfg_backend.lowering.values import Element, Subscript
from sdfg_backend.passes import fields
from tests.support import gtir as g
from tests.support.stages import MESH

TYPES = {
    "line": g.field(g.I),
    "cells": g.field(g.Cell),
    "edges": g.field(g.Edge),
    "pairs": g.field(g.Edge, g.local("E2C")),
    "weights": g.field(g.Cell, g.local("C2E")),
}
LINE, CELLS, EDGES, PAIRS, WEIGHTS = (fields.iterator(n, Ref(n, TYPES[n])) for n in TYPES)
X, Y, N, FLAG = Ref("x", FLOAT64), Ref("y", FLOAT64), Ref("n", INT32), Ref("flag", BOOL)
PLUS = Lambda(["p", "q"], call("plus", Ref("p", FLOAT64), Ref("q", FLOAT64), type=FLOAT64))


def lower(expr, *translators, along=g.I):
    """The value of `expr` in a loop with the counter `i`."""
    outer = Builder(g.program(tables=MESH), Registry())
    sources = {name: outer.argument(name, type) for name, type in TYPES.items()}
    registry = Registry(*(translator() for translator in translators))
    builder = StencilBuilder(outer.program, outer.tables, sources, registry)
    return builder.lower(expr, builder.at_counters({along: "i"}))


def cpp(operand):
    """An operand as one expression, with each element that it reads in its connector's place."""
    element = operand.element
    if element and not operand.args:
        places = (f"{s.counter}{s.offset:+}" if s.counter else s.offset for s in element.subscripts)
        return operand.template.format(memory=f"{element.array}[{', '.join(map(str, places))}]")
    args = (f"({cpp(arg)})" if arg.args else cpp(arg) for arg in operand.args)
    return operand.template.format(*args, memory=element and element.array)


def shift(iterator, way, amount):
    offset = TableOffset(way) if isinstance(way, str) else CartesianOffset(way, way)
    return Call(call("shift", offset, g.expr(amount)), [iterator], iterator.type)


def neighbors(table, iterator):
    return call("neighbors", TableOffset(table), iterator, type=ListType(g.local(table), FLOAT64))


def const_list(value):
    return call("make_const_list", value, type=ListType(None, value.type))


def test_deref_reads_one_element_through_a_memlet():
    _, results, inputs = statements([lower(fields.deref(LINE), t.Deref)])
    assert (results, inputs) == (["in0"], {"in0": Element("line", (Subscript("i", 0),))})


def test_deref_of_a_skipped_neighbour_reads_the_first_element_and_gives_nan():
    value = lower(fields.deref(shift(EDGES, "C2E", 2)), t.Deref, t.Shift, along=g.Cell)
    exists, read, otherwise = value.args
    assert (cpp(exists), cpp(otherwise)) == (
        "(int64_t(n0_C2E[i+0, 2])) != -1",
        "double(NAN)",
    )
    assert read.element == Element("edges", (None,))
    assert read.args[0].args[0] is exists
    assert cpp(read.args[0].args[2]) == "int64_t(0)"


@pytest.mark.parametrize(
    ("iterator", "along", "expected"),
    [
        (shift(EDGES, "C2E", 1), g.Cell, "(int64_t(n0_C2E[i+0, 1])) != -1"),
        (shift(CELLS, "E2C", 1), g.Edge, "true"),
    ],
)
def test_can_deref_tests_only_tables_with_gaps(iterator, along, expected):
    value = lower(call("can_deref", iterator, type=BOOL), t.CanDeref, t.Shift, along=along)
    assert cpp(value) == expected


def test_constant_shifts_add_up():
    at = lower(shift(shift(LINE, g.I, 3), g.I, -1), t.Shift).position[g.I]
    assert (cpp(at.base), at.offset, at.is_unchecked) == ("i", 2, False)


def test_a_shift_by_data_is_checked_against_the_field():
    value = lower(fields.deref(shift(LINE, g.I, N)), t.Deref, t.Shift)
    index = "((sb::add<int64_t>(i, n)) - (line_start0))"
    assert cpp(value.args[0]) == f"({index} >= 0) & ({index} < line_size0)"
    assert cpp(value.args[2]) == "double(NAN)"


def test_a_shift_through_a_table_changes_the_dimension():
    position = lower(shift(CELLS, "E2C", 1), t.Shift, along=g.Edge).position
    assert {d: cpp(at.base) for d, at in position.items()} == {g.Cell: "int64_t(n1_E2C[i+0, 1])"}


def test_lift_computes_its_stencil_where_it_is_read():
    stencil = Lambda(["line"], fields.deref(shift(LINE, g.I, 1)))
    lifted = Call(call("lift", stencil), [LINE], LINE.type)
    assert cpp(lower(fields.deref(shift(lifted, g.I, 4)), t.Lift, t.Deref, t.Shift)) == "line[i+5]"


def test_neighbors_gathers_through_each_column():
    slot = lower(neighbors("E2C", CELLS), t.Neighbors, along=g.Edge).slot(1)
    assert cpp(slot.value) == "cells[((int64_t(n1_E2C[i+0, 1])) - (cells_start0)) * cells_stride0]"
    assert slot.exists is None


def test_neighbors_marks_those_that_may_be_skipped():
    slot = lower(neighbors("C2E", EDGES), t.Neighbors, along=g.Cell).slot(0)
    assert cpp(slot.exists) == "(int64_t(n0_C2E[i+0, 0])) != -1"
    assert slot.value.args[:2] == (slot.exists, slot.if_exists)


def test_a_constant_list_has_its_value_in_any_slot():
    entries = lower(const_list(X), t.MakeConstList)
    assert [cpp(entries.slot(n).value) for n in (0, 7)] == ["x", "x"]


def test_map_list_applies_its_function_slot_by_slot():
    mapped = Call(
        call("map_list", PLUS), [fields.deref(PAIRS), const_list(X)], PAIRS.type.field.element
    )
    entries = lower(mapped, t.MapList, t.MakeConstList, t.Deref, t.Math, along=g.Edge)
    assert [cpp(entries.slot(n).value) for n in (0, 1)] == [
        "pairs[i+0, 0] + x",
        "pairs[i+0, 1] + x",
    ]


def test_reduce_folds_from_the_left():
    total = Call(call("reduce", PLUS, X), [fields.deref(PAIRS)], FLOAT64)
    value = lower(total, t.Reduce, t.Deref, t.Math, along=g.Edge)
    assert cpp(value) == "(x + pairs[i+0, 0]) + pairs[i+0, 1]"


def test_reduce_keeps_its_total_where_the_table_has_a_gap():
    total = Call(call("reduce", PLUS, X), [fields.deref(WEIGHTS)], FLOAT64)
    value = lower(total, t.Reduce, t.Deref, t.Math, along=g.Cell)
    for slot in (2, 1, 0):
        exists, folded, value = value.args
        assert cpp(exists) == f"(int64_t(n0_C2E[i+0, {slot}])) != -1"
        assert (folded.args[0], cpp(folded.args[1])) == (value, f"weights[i+0, {slot}]")
    assert cpp(value) == "x"


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (Literal(1, INT32), "pairs[i+0, 1]"),
        (N, "(n == 1) ? pairs[i+0, 1] : ((n == 0) ? pairs[i+0, 0] : double(NAN))"),
    ],
)
def test_list_get_picks_a_slot(index, expected):
    entry = call("list_get", index, fields.deref(PAIRS), type=FLOAT64)
    assert cpp(lower(entry, t.ListGet, t.Deref, along=g.Edge)) == expected


def test_if_chooses_between_values():
    assert cpp(lower(call("if_", FLAG, X, Y, type=FLOAT64), t.If)) == "flag ? x : y"


def test_if_on_lists_chooses_in_each_slot():
    choice = call("if_", FLAG, const_list(X), const_list(Y), type=ListType(None, FLOAT64))
    assert cpp(lower(choice, t.If, t.MakeConstList).slot(2).value) == "flag ? x : y"


def test_tuples_leave_no_code():
    pair = call("make_tuple", X, N, type=TupleType((FLOAT64, INT32)))
    assert [cpp(member) for member in lower(pair, t.MakeTuple)] == ["x", "n"]
    second = call("tuple_get", Literal(1, INT32), pair, type=INT32)
    assert cpp(lower(second, t.TupleGet, t.MakeTuple)) == "n"


def test_cast_converts_to_the_named_type():
    value = lower(call("cast_", X, Ref("float32"), type=FLOAT32), t.Cast)
    assert (cpp(value), value.type) == ("float(x)", FLOAT32)


@pytest.mark.parametrize(("operand", "expected"), [(X, "x / x"), (N, "sb::quotient(n, n)")])
def test_math_spells_an_operation_for_its_type(operand, expected):
    assert cpp(lower(call("divides", operand, operand, type=operand.type), t.Math)) == expected


def test_a_call_that_no_translator_matches_is_reported_with_its_line():
    with pytest.raises(LoweringError, match=r"^model\.py:3: cannot lower sqrt\(x\)$"):
        lower(Call(Ref("sqrt"), [X], FLOAT64, Location("model.py", 3)), t.Cast)
