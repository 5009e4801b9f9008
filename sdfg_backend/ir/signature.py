"""A program's arguments with tuples split, each under a name that is safe in C++ and SymPy."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sdfg_backend.ir.program import Program
from sdfg_backend.ir.types import TupleType, Type


class Leaf(NamedTuple):
    label: str  # as the user would write it: `wind` or `state[0][1]`
    name: str  # in the SDFG
    type: Any


def mangle(prefix: str, label: str) -> str:
    """An identifier. The numbered prefix keeps it unique, and the rest is only for the reader."""
    return "_".join([prefix, *re.findall("[A-Za-z0-9]+", label)])[:48].rstrip("_")


def split(label: str, type: Type) -> Iterator[tuple[str, Type]]:
    if isinstance(type, TupleType):
        for index, member in enumerate(type.members):
            yield from split(f"{label}[{index}]", member)
    else:
        yield label, type


def leaves(program: Program) -> list[Leaf]:
    """The fields and scalars that a call passes, in order."""
    flat = [leaf for param in program.params for leaf in split(param.name, param.type)]
    return [Leaf(label, mangle(f"a{n}", label), type) for n, (label, type) in enumerate(flat)]


def table_names(program: Program) -> dict[str, str]:
    """The name in the SDFG of each neighbour table."""
    return {label: mangle(f"n{n}", label) for n, label in enumerate(sorted(program.tables))}
