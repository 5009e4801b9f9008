"""Spare the costly functions whose results a choice then throws away.

Both branches of a choice are computed, so that loops vectorise. But a costly function is given a
trivial argument wherever its result is not used, and returns at once if all lanes are trivial.
"""

from __future__ import annotations

from collections.abc import Sequence

from sdfg_backend.ir.builtins import OPERATIONS
from sdfg_backend.ir.types import BOOL
from sdfg_backend.ir.walk import postorder
from sdfg_backend.lowering import choices
from sdfg_backend.lowering.code import Code, as_test
from sdfg_backend.lowering.values import Operand

_TRIVIAL = {op.cpp: op.trivial for op in OPERATIONS.values() if op.trivial is not None}


def masked(code: Code, results: Sequence[Operand]) -> list[Operand]:
    """The same results, computed with trivial arguments where that changes none of them."""
    operands = list(postorder(results, lambda operand: operand.args))
    if not any(operand.template in _TRIVIAL for operand in operands):
        return list(results)
    needed_if = choices.needed_if(results, operands, lambda operand: operand.args)

    def prerequisites(operand: Operand) -> list[Operand]:
        # What varies along other loops than the function does would keep it from being hoisted.
        facts = needed_if[operand] if operand.template in _TRIVIAL else {}
        needed_if[operand] = {f: None for f in facts if f[0].counters <= operand.counters}
        return [*operand.args, *(condition for condition, _ in needed_if[operand])]

    new: dict[Operand, Operand] = {}
    for operand in postorder(results, prerequisites):
        args = [new[arg] for arg in operand.args]
        facts = needed_if[operand]
        if used := code.all_of(
            new[c] if holds else code.make("!{0}", BOOL, new[c]) for c, holds in facts
        ):
            trivial = code.literal(_TRIVIAL[operand.template], operand.type)
            template = f"sb::if_used({as_test(used, operand.counters)}, {{1}}, {{2}})"
            args[0] = code.make(template, operand.type, used, args[0], trivial)
        new[operand] = (
            code.make(operand.template, operand.type, *args, element=operand.element)
            if args
            else operand
        )
    return [new[result] for result in results]
