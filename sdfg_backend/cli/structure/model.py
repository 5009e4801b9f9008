"""Elements, whose properties are terms that refer to other elements instead of naming them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

OWNER = "place"


class Term(NamedTuple):
    """An operation, or with no arguments a constant. A frozenset holds arguments that commute."""

    head: str
    args: tuple[Value, ...] | frozenset[Value] = ()

    def positions(self) -> Iterator[tuple[str, Value]]:
        ordered = isinstance(self.args, tuple)
        return ((str(index) if ordered else "", arg) for index, arg in enumerate(self.args))


class Property(NamedTuple):
    value: Value
    text: str


@dataclass(eq=False)
class Element:
    """A part of an SDFG: a state, node, connector, edge, descriptor, symbol and so on."""

    kind: str
    name: str
    properties: dict[str, Property] = field(default_factory=dict)

    def link(self, label: str, other: Element) -> None:
        self.properties[label] = Property(other, str(other))

    @property
    def owner(self) -> Element | None:
        found = self.properties.get(OWNER)
        return found.value if found and isinstance(found.value, Element) else None

    def outline(self) -> tuple[object, ...]:
        """What can be compared without knowing which other elements correspond."""
        return self.kind, *sorted((label, blank(p.value)) for label, p in self.properties.items())

    def __str__(self) -> str:
        return f"{self.kind} `{self.name}`"


Value = Term | Element


def blank(value: Value) -> str:
    """The text of `value` with every element left out."""
    if isinstance(value, Element):
        return "_"
    return repr((value.head, sorted((index, blank(arg)) for index, arg in value.positions())))


def mentions(value: Value) -> Iterator[tuple[str, Element]]:
    """The elements in `value`, each with the way to it."""
    if isinstance(value, Element):
        yield "", value
        return
    for index, arg in value.positions():
        for path, element in mentions(arg):
            yield f"{value.head}.{index}/{path}", element


def substitute(value: Value, replace: Callable[[Element], Element]) -> Value:
    if isinstance(value, Element):
        return replace(value)
    return Term(value.head, type(value.args)(substitute(arg, replace) for arg in value.args))
