"""Checks a program's optimised code against its unoptimised code, and finds reads that leak."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sdfg_backend.ir.program import Program
from sdfg_backend.ir.signature import leaves
from sdfg_backend.ir.types import LOCAL, FieldType
from sdfg_backend.runtime import api
from sdfg_backend.runtime.named import Block, NamedArguments
from sdfg_backend.runtime.samples import measured_fields, random_values

MARGIN = 16

Results = dict[str, np.ndarray]


class Verdict(NamedTuple):
    findings: list[str]
    # How many points the run changed, and how many of those to NaN, which proves little.
    changed: int
    nans: int

    def text(self) -> str:
        changes = f"{self.changed:,} points changed, {self.nans:,} of them to NaN"
        agreed = f"Optimised and unoptimised code agree ({changes})."
        clean = f"No read up to {MARGIN} points outside a field reached a result."
        return "\n".join(self.findings or [agreed, clean])


def _differing(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Bit for bit, except that one NaN is as good as another."""
    if a.dtype.kind != "f":
        return np.asarray(a != b)
    return ((a != b) | (np.signbit(a) != np.signbit(b))) & ~(np.isnan(a) & np.isnan(b))


class _Trials:
    """Runs on copies of the arguments, which stay as they are."""

    def __init__(self, program: Program, arguments: NamedArguments) -> None:
        self.program, self.arguments = program, arguments
        self.types = {x.label: x.type for x in leaves(program) if isinstance(x.type, FieldType)}

    def run(self, compiled: Callable[..., object], widened: Container[str] = ()) -> Results:
        fields, results = {}, {}
        for number, (label, (array, start)) in enumerate(self.arguments.fields.items()):
            if label in widened:
                margins = [MARGIN * (dim.kind != LOCAL) for dim in self.types[label].dims]
                shape = [size + 2 * m for size, m in zip(array.shape, margins, strict=True)]
                wide = np.empty_like(array, shape=shape)
                # Never the NaN, 0 or False that a read outside gives.
                filler = random_values(np.random.default_rng(number), array.dtype, shape)
                wide[...] = np.where(filler == 0, True, filler)
                inside: Any = (*(slice(m, -m or None) for m in margins), ...)
                results[label] = wide[inside]
                results[label][...] = array
                start = tuple(first - m for first, m in zip(start, margins, strict=True))
                fields[label] = Block(wide, start)
            else:
                results[label] = array.copy(order="K")
                fields[label] = Block(results[label], start)
        replace(self.arguments, fields=fields).call(self.program, compiled)
        return results

    def contrast(self, a: Results, b: Results, a_is: str, b_is: str) -> str | None:
        """The first field and index at which two runs differ."""
        for label in self.types:
            if count := np.count_nonzero(mask := _differing(a[label], b[label])):
                at = np.unravel_index(np.argmax(mask), mask.shape)
                axes = zip(
                    self.types[label].dims, self.arguments.fields[label].start, at, strict=True
                )
                index = ", ".join(f"{dim}={first + int(n)}" for dim, first, n in axes)
                return (
                    f"{label}[{index}] is {a[label][at]!s} {a_is} and {b[label][at]!s} {b_is}"
                    f" ({count:,} of {mask.size:,} points differ)."
                )
        return None

    def leaks(self, compiled: Callable[..., object], plain: Results) -> list[str]:
        """A result that changes when a field grows has read outside that field."""
        # A field that gives the program a domain cannot grow without changing what it does.
        labels = self.types.keys() - measured_fields(self.program)
        run = partial(self.run, compiled)
        wide = run(labels)
        if not (overall := self.contrast(plain, wide, "as given", "with wider fields")):
            return []
        # One field is left narrow at a time, since another's NaN would hide its own.
        findings = [
            f"A read outside '{label}' reached a result: {found}"
            for label in self.types
            if label in labels
            and (found := self.contrast(run(labels - {label}), wide, "as given", "if it is wider"))
        ]
        return findings or [f"Reads outside several fields reached a result: {overall}"]


def verify(program: Program, arguments: NamedArguments) -> Verdict:
    trials = _Trials(program, arguments)
    reference = api.compile(program, optimize=False)
    expected = trials.run(reference)
    actual = trials.run(api.compile(program))
    difference = trials.contrast(actual, expected, "optimised", "unoptimised")
    findings = [f"The results differ: {difference}"] if difference else []
    findings += trials.leaks(reference, expected)
    new = [expected[x][_differing(expected[x], arguments.fields[x].array)] for x in trials.types]
    return Verdict(findings, sum(x.size for x in new), sum(int(np.isnan(x).sum()) for x in new))
