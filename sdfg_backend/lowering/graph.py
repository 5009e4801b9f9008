"""Plumbing for SDFGs that are built block by block and told of their data afterwards."""

from __future__ import annotations

import copy
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import dace
from dace.properties import CodeBlock
from dace.sdfg.state import ConditionalBlock, ControlFlowRegion, LoopRegion

from sdfg_backend.lowering.symbols import symbol

Block = TypeVar("Block", bound=Any)
IDENTIFIER = re.compile(r"[A-Za-z_]\w*")


def append(region: Any, block: Block) -> Block:
    """Make `block` the last thing that `region` does."""
    earlier = region.nodes()
    block.label = f"{block.label}_{len(earlier)}"
    region.add_node(block, is_start_block=not earlier, reset_cfg_list=False)
    if earlier:
        region.add_edge(earlier[-1], block, dace.InterstateEdge())
    return block


def add_branches(region: Any, condition: str, count: int) -> list[ControlFlowRegion]:
    """The region that runs if the symbol `condition` holds and, if asked for, the other one."""
    block = append(region, ConditionalBlock("if"))
    parts = [ControlFlowRegion(label, sdfg=block.sdfg) for label in ("then", "otherwise")[:count]]
    for test, part in zip((CodeBlock(condition), None), parts, strict=False):
        block.add_branch(test, part)
    return parts


def names_in(expressions: Iterable[Any]) -> Iterator[str]:
    return (s.name for e in expressions for s in getattr(e, "free_symbols", ()))


def _mentioned(block: Any) -> Iterator[str]:
    """The identifiers in a block of control flow, but not in the blocks within it."""
    if isinstance(block, LoopRegion):
        yield from IDENTIFIER.findall(
            block.init_statement.as_string + " " + block.loop_condition.as_string
        )
    elif isinstance(block, ConditionalBlock):
        yield from IDENTIFIER.findall(" ".join(c.as_string for c, _ in block.branches if c))
    elif isinstance(block, dace.SDFGState):
        names: set[str] = set()
        for edge in block.edges():
            if edge.data.subset:
                names.update(names_in(bound for r in edge.data.subset for bound in r[:2]))
        for node in block.nodes():
            if isinstance(node, dace.nodes.Tasklet):
                names.update(IDENTIFIER.findall(node.code.as_string))
            elif isinstance(node, dace.nodes.NestedSDFG):
                names.update(names_in(node.symbol_mapping.values()))
            elif isinstance(node, dace.nodes.MapEntry):
                names.update(names_in(bound for r in node.map.range for bound in r[:2]))
        maps = (node for node in block.nodes() if isinstance(node, dace.nodes.MapEntry))
        yield from names.difference(*(node.map.params for node in maps))


@dataclass
class Declarations:
    """The arrays and symbols of an SDFG and of all those nested in it, whose names are distinct."""

    arrays: dict[str, Any] = field(default_factory=dict)
    symbols: dict[str, Any] = field(default_factory=dict)
    nested_count: int = 0

    def new_sdfg(self, label: str) -> dace.SDFG:
        self.nested_count += 1
        return dace.SDFG(f"{label}{self.nested_count}", propagate=False)

    def declare(self, sdfg: dace.SDFG, passed: Container[str], also: Iterable[str] = ()) -> None:
        """Give `sdfg` the arrays and symbols that it uses. It owns those not `passed`."""
        blocks = list(sdfg.all_control_flow_blocks())
        states = [block for block in blocks if isinstance(block, dace.SDFGState)]
        used = {node.data for state in states for node in state.data_nodes()}.union(also)
        names = {name for block in blocks for name in _mentioned(block)} | used
        sdfg.arrays.clear()
        sdfg.symbols.clear()
        for name in sorted(used & self.arrays.keys()):
            sdfg.arrays[name] = descriptor = copy.copy(self.arrays[name])
            descriptor.transient = name not in passed
            sizes = (*descriptor.shape, *descriptor.strides, *descriptor.offset)
            names.update(names_in((*sizes, descriptor.total_size)))
        sdfg.symbols.update(
            {name: self.symbols[name] for name in sorted(names & self.symbols.keys())}
        )

    def declare_nested(
        self, sdfg: dace.SDFG, shared: Container[str], definitions: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Also give the SDFG's symbol mapping. Symbols without `definitions` keep their names."""
        self.declare(sdfg, shared)
        own = {b.loop_variable for b in sdfg.all_control_flow_blocks() if isinstance(b, LoopRegion)}
        return {
            name: definitions.get(name, symbol(name, dtype))
            for name, dtype in sdfg.symbols.items()
            if name not in own
        }
