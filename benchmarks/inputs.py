"""Builds a program's arguments from its parameter types, the same in every process."""

import dataclasses
import re
import zlib
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeVar

import gt4py.next as gtx
import numpy as np
from gt4py.next.type_system import type_specifications as ts

T = TypeVar("T")
Fill = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]


class Case(NamedTuple):
    """Ready for `program(**kwargs, offset_provider=...)`; `static` is a subset of `kwargs`."""

    program: Any
    kwargs: dict[str, Any]
    static: dict[str, Any]
    offset_provider: dict[str, Any]

    def arrays(self) -> dict[str, np.ndarray]:
        """Each field's buffer once, under the first name that it is passed as."""
        named: dict[int, tuple[str, np.ndarray]] = {}
        for name, value in self.kwargs.items():
            for index, member in enumerate(value if isinstance(value, tuple) else [value]):
                if hasattr(member, "ndarray"):
                    label = name if member is value else f"{name}.{index}"
                    named.setdefault(id(member), (label, member.ndarray))
        return dict(named.values())


def lookup(table: Mapping[str, T], name: str) -> T:
    """The entry of the first regular expression that is found in `name`."""
    for pattern, entry in table.items():
        if re.search(pattern, name):
            return entry
    raise LookupError(f"the benchmark has no value for the parameter {name!r}")


def uniform(low: float, high: float) -> Fill:
    return lambda rng, shape: rng.uniform(low, high, shape)


@dataclasses.dataclass
class Recipe:
    """A program's inputs. `scalars`, `fills` and `levels` are tables for `lookup`."""

    program: Any
    scalars: Mapping[str, Any]
    fills: Mapping[str, Fill]
    levels: Mapping[str, tuple[int, int]]
    horizontal: Mapping[str, int | tuple[int, int]]
    #: Scalars that are static even when the bounds are not.
    constants: Collection[str] = ()
    #: Outputs that are passed the buffer of an input.
    aliases: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def build(self, allocator: Any, tables: dict[str, Any], runtime_bounds: bool) -> Case:
        kwargs: dict[str, Any] = {}
        for parameter in self.program.past_stage.past_node.params:
            name = str(parameter.id)
            if name in self.aliases:
                kwargs[name] = kwargs[self.aliases[name]]
            else:
                kwargs[name] = self._argument(name, parameter.type, allocator)
        static = {
            name: value
            for name, value in kwargs.items()
            if name in self.constants
            or isinstance(value, bool)
            or (isinstance(value, np.integer) and not runtime_bounds)
        }
        return Case(self.program, kwargs, static, tables)

    def _argument(self, name: str, type_: Any, allocator: Any) -> Any:
        if isinstance(type_, ts.NamedCollectionType):
            members = zip(type_.keys, type_.types, strict=True)
            collection = self.program.definition_stage.definition.__annotations__[name]
            return collection(*(self._argument(f"{name}.{k}", t, allocator) for k, t in members))
        if isinstance(type_, ts.ScalarType):
            value = lookup(self.scalars, name)
            return value if isinstance(value, bool) else np.dtype(str(type_)).type(value)
        ranges = {**self.horizontal, "K": lookup(self.levels, name)}
        domain = gtx.domain({dim: ranges[dim.value] for dim in type_.dims})
        field = gtx.empty(domain, dtype=np.dtype(str(type_.dtype)).type, allocator=allocator)
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        if field.ndarray.dtype == bool:
            field.ndarray[...] = rng.random(domain.shape) < 0.5
        else:
            field.ndarray[...] = lookup(self.fills, name)(rng, domain.shape)
        return field
