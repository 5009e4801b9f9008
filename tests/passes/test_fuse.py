"""What fusion stores and what it recomputes, and how it keeps an update in place correct."""

import pytest

from sdfg_backend import passes
from sdfg_backend.ir.nodes import members
from sdfg_backend.passes.cost import CostModel
from tests.support import gtir as g
from tests.support.gtir import fop
from tests.support.stages import COLUMNS, assignments, difference, one_statement, running_sum, text


def fused(value, *args, model=None, **params):
    return passes.apply(one_statement(value, *args, **params), model=model)


def loops(program):
    """What each loop writes, and where."""
    return [
        f"{' '.join(target.name for target in members(stmt.target))} {text(stmt.domain)}"
        for stmt in assignments(program)
    ]


def decisions(program):
    return [(decision.storage, decision.reason) for decision in program.body[0].decisions]


def test_pointwise_work_is_one_loop_however_costly_or_shared():
    program = fused(g.let(fop.multiplies(fop.sin("x"), fop.plus("x", "b")), x=fop.exp("a")))
    assert (loops(program), program.temporaries) == (["a2_out ⟨I: [0, 10)⟩"], ())


def test_the_outputs_of_a_statement_share_a_loop():
    program = fused((fop.exp("a"), fop.neg(fop.exp("a"))), target=("b", "out"))
    (loop,) = assignments(program)
    assert {target.name for target in loop.target.args} == {"a1_b", "a2_out"}


def test_a_cheap_field_is_recomputed_at_each_shift():
    program = fused(difference(fop.plus("a", "b")))
    assert loops(program) == ["a2_out ⟨I: [0, 10)⟩"]
    ((storage, reason),) = decisions(program)
    assert storage is None
    assert reason.startswith("2 evaluations at a cost of 3 are cheaper")


def test_a_costly_field_is_stored_with_its_halo():
    program = fused(difference(fop.exp("a")))
    assert loops(program) == ["t0_0 ⟨I: [-1, 11)⟩", "a2_out ⟨I: [0, 10)⟩"]
    ((storage, reason),) = decisions(program)
    assert storage == "t0_0"
    assert "would outweigh storing it" in reason


def test_the_cost_model_decides():
    assert fused(difference(fop.exp("a")), model=CostModel(cached_store=1000)).temporaries == ()


def test_a_costly_field_that_is_read_at_one_shift_is_not_stored():
    assert fused(g.shifted(fop.exp("a"), g.I, 1)).temporaries == ()


def test_a_costly_field_is_stored_before_it_is_gathered():
    value = g.neighbor_sum(g.gather("C2E", fop.exp("a")))
    (temporary,) = fused(value, {g.Cell: (0, 4)}, a=g.field(g.Edge)).temporaries
    assert "table_stop(C2E, 0, 3, 0, 4)" in text(temporary.domain)


def test_concat_where_splits_the_loop_and_copies_nothing():
    program = fused(g.concat_where(g.op.less(g.K, 1), fop.neg("a"), "b"), COLUMNS)
    assert sorted(loops(program)) == [
        "a2_out ⟨I: [0, 10), K: [0, 1)⟩",
        "a2_out ⟨I: [0, 10), K: [1, 5)⟩",
    ]


def test_a_scan_writes_straight_into_its_output():
    assert loops(fused(running_sum("a"), COLUMNS)) == ["a2_out ⟨I: [0, 10), K: [0, 5)⟩"]


def test_a_scan_that_is_read_at_a_shift_is_stored():
    program = fused(g.shifted(running_sum("a"), g.K, 1), COLUMNS)
    assert loops(program) == ["t0_0 ⟨I: [0, 10), K: [1, 6)⟩", "a2_out ⟨I: [0, 10), K: [0, 5)⟩"]


@pytest.mark.parametrize("value", [fop.neg("out"), g.shifted("out", g.I, 10)])
def test_an_update_in_place_needs_no_copy_if_it_overwrites_nothing_still_to_be_read(value):
    assert loops(fused(value)) == ["a2_out ⟨I: [0, 10)⟩"]


def test_a_shifted_update_in_place_goes_through_a_buffer():
    program = fused(difference("out"))
    assert loops(program) == ["t0_0 ⟨I: [0, 10)⟩", "a2_out ⟨I: [0, 10)⟩"]
    assert program.body[0].hazards == set()


def test_only_shifted_inputs_of_the_outputs_type_must_not_share_its_buffer():
    value = fop.plus(fop.plus(difference("a"), "b"), g.astype(difference("c"), g.FLOAT64))
    (step,) = fused(value, c=g.field(g.I, dtype=g.FLOAT32)).body
    assert step.hazards == {("a0_a", "a2_out")}
