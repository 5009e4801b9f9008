"""Seeded random arguments that fit a program, derived from its types and accesses."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sdfg_backend import passes
from sdfg_backend.ir.nodes import Axis, Literal, Ref, is_call
from sdfg_backend.ir.program import Access, Program, Step, expressions, statements
from sdfg_backend.ir.signature import leaves
from sdfg_backend.ir.types import HORIZONTAL, LOCAL, Dimension, FieldType, TableType
from sdfg_backend.ir.walk import postorder
from sdfg_backend.passes import bounds, scalars
from sdfg_backend.passes.folding import Folder
from sdfg_backend.runtime.arguments import ArgumentError
from sdfg_backend.runtime.named import Block, NamedArguments

MAX_POINTS = 2**28
_LARGEST_INTEGER = 3


def random_values(rng: np.random.Generator, dtype: np.dtype, shape: Sequence[int]) -> np.ndarray:
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind == "f":
        # Mostly positive, or roots and logarithms would leave nothing but NaN to compare.
        signs = np.where(rng.random(shape) < 0.1, -1, 1)
        return np.asarray(signs * rng.uniform(0.25, 2, shape), dtype)
    least = -_LARGEST_INTEGER if dtype.kind == "i" else 0
    return np.asarray(rng.integers(least, _LARGEST_INTEGER + 1, shape), dtype)


def measured_fields(program: Program) -> set[str]:
    """The labels of the fields whose own ranges the program asks for, as a domain for instance."""
    typed = passes.apply(program, until="normalize")
    nodes: Any = postorder(expressions(typed))
    asked = {node.args[0].name for node in nodes if is_call(node, "get_domain_range")}
    return {leaf.label for leaf in leaves(program) if leaf.name in asked}


class _Use(NamedTuple):
    """A scalar in a bound. `n` as a domain's bound says more about it than `n - 1`, or a cut."""

    doubt: int
    share: float  # of the way along the dimension
    dim: Dimension


class _Sampler:
    """Every dimension has a size, and every field and table covers at least 0 to that size."""

    def __init__(self, program: Program, seed: int) -> None:
        self.program, self.rng = program, np.random.default_rng(seed)
        self.leaves = leaves(program)
        types = [leaf.type for leaf in self.leaves if isinstance(leaf.type, FieldType)]
        rank = max((sum(d.kind == HORIZONTAL for d in t.dims) for t in types), default=0)
        self._horizontal = {1: 300, 2: 50}.get(rank, 8)
        self._sizes = {table.local: table.width for table in program.tables.values()}
        self.scalars = self._scalars()
        self._annotated = passes.apply(program, optimize=False)
        self._fold = Folder(
            self._annotated,
            self.scalars,
            lambda field, dim: (0, self.size(dim)),
            lambda name, *_: (0, self.size(program.tables[name].target), True),
        )

    def size(self, dim: Dimension) -> int:
        if dim.kind == LOCAL and dim.name in self.program.tables:
            return self.program.tables[dim.name].width
        if dim not in self._sizes:
            least = self._horizontal if dim.kind == HORIZONTAL else 12
            self._sizes[dim] = int(self.rng.integers(least, least * 3 // 2))
        return self._sizes[dim]

    def _scalars(self) -> dict[str, Any]:
        """One that starts a domain is low, one that stops it is high, and a cut is in between."""
        uses: dict[str, list[_Use]] = defaultdict(list)
        node: Any
        for node in postorder(expressions(passes.apply(self.program, until="normalize"))):
            if is_call(node, "named_range", "less") and isinstance(node.args[0], Axis):
                shares = [self.rng.uniform(0.25, 0.75)] if node.name == "less" else [0, 1]
                for share, bound in zip(shares, node.args[1:], strict=True):
                    term, offset = bounds.split(bound)
                    use = _Use(2 if node.name == "less" else offset != 0, share, node.args[0].dim)
                    for part in postorder([term] if term else []):
                        if isinstance(part, Ref):
                            uses[part.name].append(use)
        values = {}
        for _, name, type in self.leaves:
            if isinstance(type, FieldType):
                continue
            value: Any = random_values(self.rng, np.dtype(type.name), ())
            if type.is_integer and uses[name]:
                best = min(uses[name])
                shares = list({use.share for use in uses[name] if use.doubt == best.doubt})
                size = min(self.size(best.dim), np.iinfo(type.name).max)
                value = int(np.mean(shares) * (size - 2)) + self.rng.integers(3)
            values[name] = scalars.constant(value, type).value
        return values

    def _ranges(self, access: Access) -> list[list[int]]:
        """For each dimension, the first and last index that the access is known to touch."""
        values = self._fold([access.guard, *(bound for r in access.ranges for bound in r)])
        if values[access.guard] is scalars.FALSE:
            return [[] for _ in access.ranges]
        ends = [
            zip((values[start], values[stop]), (0, 1), strict=True) for start, stop in access.ranges
        ]
        return [[b.value - past for b, past in end if isinstance(b, Literal)] for end in ends]

    def _box(self, type: FieldType, accesses: list[Access], label: str) -> list[range]:
        touched = [self._ranges(access) for access in accesses]
        box = []
        for axis, dim in enumerate(type.dims):
            indices = [0, self.size(dim) - 1, *(n for ranges in touched for n in ranges[axis])]
            # An access at an offset that is data has the field's own range for its bounds.
            parts = postorder(bound for access in accesses for bound in access.ranges[axis])
            moves = any(
                is_call(p, "get_domain_range") and p.children[1] is accesses[0].source
                for p in parts
            )
            margin = 2 * _LARGEST_INTEGER * moves
            box.append(range(min(indices) - margin, max(indices) + 1 + margin))
        if math.prod(map(len, box)) > MAX_POINTS:
            raise ArgumentError(
                f"'{label}' would need more than {MAX_POINTS:,} random values; give the arguments"
            )
        return box

    def _table(self, name: str, type: TableType, accesses: list[Access]) -> Block:
        rows, _ = self._box(type.field, accesses, name)
        stop = min(self.size(type.target), np.iinfo(type.dtype.name).max)
        entries = self.rng.integers(stop, size=(len(rows), type.width))
        if type.skip_value is not None:
            entries[self.rng.random(entries.shape) < 0.1] = type.skip_value
        return Block(entries.astype(type.dtype.name), (rows.start, 0))

    def arguments(self) -> NamedArguments:
        program, measured = self.program, measured_fields(self.program)
        accesses: dict[tuple[bool, str], list[Access]] = defaultdict(list)
        for stmt in statements(self._annotated.body):
            for access in stmt.accesses if isinstance(stmt, Step) else ():
                accesses[isinstance(access.source, Ref), access.source.name].append(access)
        result = NamedArguments({}, {}, {})
        for label, name, type in self.leaves:
            if isinstance(type, FieldType):
                box = self._box(type, [] if label in measured else accesses[True, name], label)
                array = random_values(self.rng, np.dtype(type.dtype.name), [len(r) for r in box])
                result.fields[label] = Block(array, tuple(r.start for r in box))
            else:
                result.scalars[label] = self.scalars[name]
        for name, table in program.tables.items():
            result.tables[name] = self._table(name, table, accesses[False, name])
        return result


def random_arguments(program: Program, seed: int, order: Any = "C") -> NamedArguments:
    """`order` is the arrays' memory order, as NumPy names it."""
    arguments = _Sampler(program, seed).arguments()
    for blocks in (arguments.fields, arguments.tables):
        blocks |= {k: Block(np.asarray(b.array, order=order), b.start) for k, b in blocks.items()}
    return arguments
