"""Where each of the two visitors stands, and which names it sees there."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sdfg_backend.ir.nodes import Expr
from sdfg_backend.lowering.values import Field, Position, Value
from sdfg_backend.passes.boxes import Box

if TYPE_CHECKING:
    from dace.sdfg.state import ControlFlowRegion


@dataclass(frozen=True)
class Context:
    """A field expression is computed at the end of `region`, straight into `targets`."""

    region: ControlFlowRegion
    fields: Mapping[str, Field]
    targets: tuple[Field, ...] = ()
    boxes: tuple[Box, ...] = ()  # one for each target, or one for all

    @property
    def box(self) -> Box:
        return self.boxes[0]

    def into(self, targets: tuple[Field, ...], boxes: tuple[Box, ...]) -> Context:
        return Context(self.region, self.fields, targets, boxes)


@dataclass(frozen=True)
class StencilContext:
    """A position with the names bound there. `known` holds the values found so far."""

    position: Position
    names: Mapping[str, Any]
    known: dict[Expr, Value] = field(default_factory=dict)
