"""Which points of its arguments a statement is found to need."""

import pytest

from sdfg_backend import passes
from sdfg_backend.ir.program import MAYBE_READ, READ, WRITE
from tests.support import gtir as g
from tests.support.stages import COLUMNS, LINE, difference, one_statement, running_sum, text


def accesses(value, domain=LINE, mode=READ, **params):
    (step,) = passes.apply(one_statement(value, domain, **params), until="infer_domains").body
    return {a.source.name.rpartition("_")[2]: a for a in step.accesses if a.mode == mode}


def needed(*args, **kwargs):
    return {
        name: " ".join(f"{text(start)}:{text(stop)}" for start, stop in access.ranges)
        for name, access in accesses(*args, **kwargs).items()
    }


def test_halos_add_up_along_a_chain():
    value = difference(g.shifted(difference("a"), g.I, 3))
    assert needed(value) == {"a": "1:15"}
    assert needed(value, mode=WRITE) == {"out": "0:10"}


def test_bounds_stay_symbolic():
    found = needed(difference("a"), {g.I: (1, "n")}, n=g.INT64)
    assert found == {"a": "0:(a3_n + 1)"}


def test_each_branch_of_concat_where_is_needed_only_on_its_side():
    value = g.concat_where(g.op.less(g.K, 1), "b", g.shifted("a", g.K, -1))
    assert needed(value, COLUMNS) == {"a": "0:10 0:4", "b": "0:10 0:1"}


def test_a_gap_between_two_regions_is_not_needed_of_a_choice_within():
    inner = g.concat_where(g.op.less(g.K, 2), "b", "a")
    value = g.concat_where(g.op.eq(g.K, 2), 0.0, inner)
    assert needed(value, COLUMNS) == {"a": "0:10 3:5", "b": "0:10 0:2"}


def test_a_branch_beyond_the_domain_needs_nothing():
    value = g.concat_where(g.op.less(g.K, 7), "a", "b")
    assert needed(value, COLUMNS, MAYBE_READ) == {"a": "0:10 0:5"}


def test_a_read_under_where_is_not_certain():
    value = g.where(g.fop.less("a", 0.0), g.shifted("b", g.I, 1), 0.0)
    assert needed(value) == {"a": "0:10"}
    assert needed(value, mode=MAYBE_READ) == {"a": "0:10", "b": "1:11"}


def test_a_choice_by_a_scalar_guards_the_reads_of_each_branch():
    found = accesses(g.op.if_("flag", "a", "b"), flag=g.BOOL)
    guards = {name: text(access.guard) for name, access in found.items()}
    assert guards == {"a": "a3_flag", "b": "not_(a3_flag)"}


def test_a_scan_runs_over_the_hull_of_the_levels_that_are_needed():
    value = g.let(g.fop.plus("s", g.shifted("s", g.K, 2)), s=running_sum("a"))
    assert needed(value, COLUMNS) == {"a": "0:10 0:7"}


@pytest.mark.parametrize(
    ("value", "columns"),
    [(g.neighbor_sum(g.gather("E2C", "a")), "0, 2"), (g.shifted("a", "E2C", 1), "1, 2")],
)
def test_a_table_leads_to_the_range_of_the_entries_that_are_used(value, columns):
    found = needed(value, {g.Edge: (3, 8)}, a=g.field(g.Cell))
    assert found == {
        "a": f"table_start(E2C, {columns}, 3, 8):table_stop(E2C, {columns}, 3, 8)",
        "E2C": "3:8 0:2",
    }
