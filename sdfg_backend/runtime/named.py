"""The arguments of one call as NumPy arrays, each member of a tuple under its own label."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sdfg_backend.ir.nodes import Ref
from sdfg_backend.ir.program import Program, SetAt, statements
from sdfg_backend.ir.signature import split
from sdfg_backend.ir.types import FieldType, TupleType, Type
from sdfg_backend.ir.walk import postorder
from sdfg_backend.runtime.arguments import Field


class Block(NamedTuple):
    """An array, and the indices of its first element."""

    array: np.ndarray
    start: tuple[int, ...]

    def field(self) -> Field:
        return Field(self.array, start=self.start)


@dataclass(frozen=True)
class NamedArguments:
    fields: dict[str, Block]
    scalars: dict[str, Any]
    tables: dict[str, Block]

    def call(self, program: Program, compiled: Callable[..., object]) -> None:
        args = [self._argument(param.name, param.type) for param in program.params]
        compiled(*args, offset_provider={name: t.field() for name, t in self.tables.items()})

    def _argument(self, label: str, type: Type) -> Any:
        if isinstance(type, TupleType):
            return tuple(self._argument(f"{label}[{n}]", t) for n, t in enumerate(type.members))
        return self.fields[label].field() if isinstance(type, FieldType) else self.scalars[label]


def outputs(program: Program) -> list[str]:
    """The labels of the fields in each parameter that a source program assigns to."""
    targets = [stmt.target for stmt in statements(program.body) if isinstance(stmt, SetAt)]
    assigned = {node.name for node in postorder(targets) if isinstance(node, Ref)}
    members = [m for p in program.params if p.name in assigned for m in split(p.name, p.type)]
    return [label for label, type in members if isinstance(type, FieldType)]
