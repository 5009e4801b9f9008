"""Which work only one side of a choice needs, and whether it pays to jump over that work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from sdfg_backend.ir.builtins import OPERATIONS
from sdfg_backend.ir.walk import postorder
from sdfg_backend.lowering.values import Operand

AND, CHOICE = "{0} & {1}", " ? {1} : {2}"
_NOT_VECTORISED = {op.cpp for op in OPERATIONS.values() if not op.is_vectorised}

Fact = tuple[Operand, bool]  # a condition and its value
Args = Callable[[Operand], Sequence[Operand]]


def _facts(condition: Operand, holds: bool, args: Args) -> dict[Fact, None]:
    def terms(part: Operand) -> Sequence[Operand]:
        return args(part) if holds and part.template == AND else ()

    return {(part, holds): None for part in postorder([condition], terms) if not terms(part)}


def needed_if(
    results: Sequence[Operand], operands: Sequence[Operand], args: Args
) -> dict[Operand, dict[Fact, None]]:
    """For each of the results' `operands`, in post-order, what holds wherever it is used."""
    found: dict[Operand, dict[Fact, None]] = {result: {} for result in results}
    for user in reversed(operands):
        for position, arg in enumerate(args(user)):
            facts = found[user]
            if position and user.template.endswith(CHOICE):
                facts = facts | _facts(user.args[0], position == 1, args)
            found[arg] = {fact: None for fact in found.get(arg, facts) if fact in facts}
    return found


def guards(
    results: Sequence[Operand], operands: Sequence[Operand], args: Args
) -> dict[Operand, list[Fact]]:
    """The operands to compute only if some conditions hold, with those conditions.

    A jump keeps a loop from being vectorised. That loses nothing if it skips a function with no
    vector version, and little if it skips most of the loop, with loads that are made lane by lane.
    """
    work = [operand for operand in operands if args(operand)]
    loops = frozenset().union(*(operand.counters for operand in work))
    calls = [operand for operand in work if operand.template in _NOT_VECTORISED]
    gathers = [o for o in work if o.element and any(arg.counters == loops for arg in o.args)]
    if not calls and not gathers:
        return {}
    facts = needed_if(results, operands, args)
    spared = Counter(fact for operand in work for fact in facts[operand])
    chosen = {fact for operand in calls for fact in facts[operand]}
    chosen |= {fact for each in gathers for fact in facts[each] if 2 * spared[fact] > len(work)}
    return {o: guard for o in work if (guard := [fact for fact in facts[o] if fact in chosen])}
