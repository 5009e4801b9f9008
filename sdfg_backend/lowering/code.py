"""Straight-line scalar code, and its division into tasklets."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from sdfg_backend.ir.types import BOOL, FLOAT32, ScalarType
from sdfg_backend.ir.walk import postorder
from sdfg_backend.lowering.choices import AND, CHOICE, guards
from sdfg_backend.lowering.values import Element, Operand


class Tasklet(NamedTuple):
    """C++ with its connectors. An input with a pointer's name is indexed by the code."""

    code: str
    inputs: Mapping[str, Element]
    outputs: Mapping[str, Element]
    counters: frozenset[str]  # the loops along which its results vary


POINTER = "from"


def literal_text(value: Any, type: ScalarType) -> str:
    if type == BOOL:
        return "true" if value else "false"
    if type.is_integer:
        digits = f"{value % 2**64}ULL" if abs(value) >= 2**63 else str(value)
        return f"{type.cpp}({digits})"
    if math.isfinite(value):
        text = f"{value!r}{'f' if type == FLOAT32 else ''}"
        return f"({text})" if text.startswith("-") else text
    return f"{type.cpp}({'NAN' if math.isnan(value) else 'INFINITY' if value > 0 else '-INFINITY'})"


def as_test(condition: Operand, counters: frozenset[str]) -> str:
    """The template for a condition that chooses between values which vary along `counters`."""
    is_comparison = condition.args and condition.args[0].type != BOOL
    return "{0}" if is_comparison or counters <= condition.counters else "sb::holds({0})"


class Code:
    """Makes operands. Asking twice for one computation gives the same operand."""

    def __init__(self) -> None:
        self._made: dict[Any, Operand] = {}

    def make(
        self, template: str, type: ScalarType, *args: Operand, element: Element | None = None
    ) -> Operand:
        key = (template, type.name, args, element)
        if key not in self._made:
            own = [s.counter for s in element.subscripts if s and s.counter] if element else []
            counters = frozenset(own).union(*(arg.counters for arg in args))
            self._made[key] = Operand(template, type, args, counters, element)
        return self._made[key]

    def literal(self, value: Any, type: ScalarType) -> Operand:
        return self.make(literal_text(value, type), type)

    def all_of(self, conditions: Iterable[Operand | None]) -> Operand | None:
        """The conjunction of conditions, where None means one that always holds."""
        result = None
        for condition in dict.fromkeys(filter(None, conditions)):
            result = self.make(AND, BOOL, result, condition) if result else condition
        return result

    def select(self, condition: Operand | None, then: Operand, otherwise: Operand) -> Operand:
        if condition is None or then is otherwise:
            return then
        if then.type == BOOL:
            return self.make("({0} & {1}) | (!{0} & {2})", BOOL, condition, then, otherwise)
        test = as_test(condition, then.counters | otherwise.counters)
        return self.make(test + CHOICE, then.type, condition, then, otherwise)


def statements(
    results: Sequence[Operand], given: Callable[[Operand], Element | None] = lambda operand: None
) -> tuple[list[str], list[str], dict[str, Element]]:
    """C++ for `results`: its lines, the text of each result, and the connectors that it reads.

    `given` tells where to find an operand that is computed elsewhere.
    """
    lines: list[str] = []
    text: dict[Operand, str] = {}
    connectors: dict[Element, str] = {}

    def connector(element: Element, is_pointer: bool) -> str:
        name = f"{POINTER if is_pointer else 'in'}{len(connectors)}"
        return connectors.setdefault(element, name)

    def loaded(text: str, type: ScalarType) -> str:
        return f"({text} != 0)" if type == BOOL else text

    def args(operand: Operand) -> Sequence[Operand]:
        return () if given(operand) else operand.args

    def add(operand: Operand) -> None:
        if element := given(operand):
            text[operand] = loaded(connector(element, False), operand.type)
            return
        memory = operand.element and connector(operand.element, bool(operand.args))
        text[operand] = operand.template.format(*map(text.get, operand.args), memory=memory)
        if memory:
            text[operand] = loaded(text[operand], operand.type)
        if operand.args:
            lines.append(f"const {operand.type.cpp} x{len(lines)} = {text[operand]};")
            text[operand] = f"x{len(lines) - 1}"

    operands = list(postorder(results, args))
    guarded = guards(results, operands, args)
    if guarded:  # what takes no line must not cut a block in two
        operands.sort(key=lambda operand: bool(args(operand)))
    last_user = {arg: user for user in operands for arg in args(user)}
    for guard, group in groupby(operands, guarded.get):
        run, kept = dict.fromkeys(group), {}
        if guard:
            kept = {o: f"y{len(lines)}_{n}" for n, o in enumerate(run) if last_user[o] not in run}
            lines += [f"{operand.type.cpp} {name}{{}};" for operand, name in kept.items()]
            tests = (f"{'' if holds else '!'}{text[condition]}" for condition, holds in guard)
            lines.append(f"if ({' && '.join(tests)}) {{")
        for operand in run:
            add(operand)
        if guard:
            lines += [*(f"{name} = {text[operand]};" for operand, name in kept.items()), "}"]
            text.update(kept)
    inputs = {name: element for element, name in connectors.items()}
    return lines, [text[result] for result in results], inputs


def _tasklet(
    stores: Sequence[tuple[Element, Operand]],
    counters: frozenset[str],
    given: Callable[[Operand], Element | None],
) -> Tasklet:
    lines, results, inputs = statements([operand for _, operand in stores], given)
    lines += [f"out{n} = {text};" for n, text in enumerate(results)]
    outputs = {f"out{n}": element for n, (element, _) in enumerate(stores)}
    return Tasklet("\n".join(lines), inputs, outputs, counters)


def single_tasklet(stores: Sequence[tuple[Element, Operand]], counters: frozenset[str]) -> Tasklet:
    return _tasklet(stores, counters, lambda operand: None)


def split_tasklets(
    stores: Sequence[tuple[Element, Operand]],
    counters: frozenset[str],
    register: Callable[[ScalarType], Element],
) -> list[Tasklet]:
    """One tasklet for each set of loops along which some work varies, so that it can be hoisted.

    Plain loads, and what varies with nothing, are repeated wherever they are used.
    """
    operands = list(postorder([operand for _, operand in stores], lambda operand: operand.args))
    uses = [(arg, user.counters) for user in operands for arg in user.args]
    handed_on: dict[Operand, Element] = {}
    for operand, place in [*uses, *((operand, counters) for _, operand in stores)]:
        if (
            operand.args
            and operand.counters not in (place, frozenset())
            and operand not in handed_on
        ):
            handed_on[operand] = register(operand.type)
    parts: dict[frozenset[str], list[tuple[Element, Operand]]] = {}
    for operand, element in handed_on.items():
        parts.setdefault(operand.counters, []).append((element, operand))
    parts[counters] = list(stores)

    def from_outside(own: frozenset[str], operand: Operand) -> Element | None:
        return None if operand.counters == own else handed_on.get(operand)

    return [_tasklet(parts[own], own, partial(from_outside, own)) for own in sorted(parts, key=len)]
