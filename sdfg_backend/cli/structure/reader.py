"""Turns an SDFG into elements."""

from collections import ChainMap
from functools import cache
from typing import Any

import dace
import numpy
import sympy
from dace.properties import CodeBlock
from dace.sdfg import nodes
from dace.sdfg.state import ConditionalBlock, ControlFlowRegion, LoopRegion

from sdfg_backend.cli.structure.code import cpp_term, python_term
from sdfg_backend.cli.structure.expressions import Expressions, Scope
from sdfg_backend.cli.structure.model import OWNER, Element, Property, Term, mentions

# Properties count unless they are listed here, so that one which DaCe adds is not overlooked.
_NAMES_AND_NOTES = {
    *("name", "label", "unique_name", "guid", "debuginfo", "is_collapsed", "logical_groups"),
    *("orig_sdfg", "transformation_hist", "build_folder", "ext_sdfg_path", "ignored_symbols"),
}
_DERIVED = {"volume", "executions", "dynamic_executions", "ranges", "using_explicit_control_flow"}
_READ_APART = {
    *("_arrays", "symbols", "constants_prop", "sdfg", "symbol_mapping", "assignments"),
    *("in_connectors", "out_connectors", "params"),
}
_SKIPPED = _NAMES_AND_NOTES | _DERIVED | _READ_APART
_EXPRESSIONS = {
    *("data", "arg_names", "loop_variable", "gpu_block_size"),
    *("condition", "loop_condition", "init_statement", "update_statement"),
}

Ports = dict[tuple[str, str | None], Element]


def read(sdfg: dace.SDFG) -> list[Element]:
    """The elements of `sdfg` and of all that it nests, starting with the SDFG itself."""
    reader = _Reader()
    reader.sdfg(sdfg, None)
    return reader.elements


class _Reader:
    def __init__(self) -> None:
        self.elements: list[Element] = []
        self._expressions = Expressions()
        # Printing an expression is slow, and most appear many times.
        self._text = cache(str)
        self._in_descriptors: set[Element] = set()

    def sdfg(self, sdfg: dace.SDFG, owner: Element | None) -> Scope:
        element = self._add("SDFG", sdfg.name, owner)
        scope = self._declare(sdfg, element)
        for name, descriptor in sdfg.arrays.items():
            self._properties(scope[name], descriptor, scope)
            for held in scope[name].properties.values():
                self._in_descriptors.update(used for _, used in mentions(held.value))
        self._block(sdfg, element, scope)
        return scope

    def _declare(self, sdfg: dace.SDFG, owner: Element) -> Scope:
        scope = {}
        for name, descriptor in sdfg.arrays.items():
            scope[name] = self._add("data", name, owner)
            self._set(scope[name], "class", type(descriptor).__name__, {})
        for name, value in sdfg.constants_prop.items():
            scope[name] = scope.get(name) or self._add("constant", name, owner)
            self._set(scope[name], "dtype", value[0].dtype, {})
            self._set(scope[name], "value", str(numpy.asarray(value[1]).tolist()), {})
        regions = sdfg.all_control_flow_regions()
        for kind, names in [
            ("symbol", sdfg.symbols),
            ("loop variable", [r.loop_variable for r in regions if isinstance(r, LoopRegion)]),
            ("symbol", [name for e in sdfg.all_interstate_edges() for name in e.data.assignments]),
            ("symbol", [str(s) for array in sdfg.arrays.values() for s in array.free_symbols]),
            ("symbol", sdfg.parent_nsdfg_node.symbol_mapping if owner.owner else ()),
        ]:
            for name in filter(None, names):
                scope[name] = scope.get(name) or self._add(kind, name, owner)
        for name, dtype in sdfg.symbols.items():
            self._set(scope[name], "dtype", dtype, {})
        return scope

    def _block(self, block: Any, element: Element, scope: Scope) -> None:
        self._properties(element, block, scope)
        if isinstance(block, dace.SDFGState):
            self._state(block, element, scope)
        elif isinstance(block, ConditionalBlock):
            for position, (condition, body) in enumerate(block.branches):
                branch = self._add("branch", body.label, element)
                self._set(branch, "position", position, scope)
                self._set(branch, "condition", condition, scope)
                self._block(body, branch, scope)
        elif isinstance(block, ControlFlowRegion) and block.number_of_nodes():
            self._region(block, element, scope)

    def _region(self, region: ControlFlowRegion, element: Element, scope: Scope) -> None:
        blocks = {b: self._add(_kind(b), b.label, element) for b in region.nodes()}
        element.link("start", blocks[region.start_block])
        for block, child in blocks.items():
            self._block(block, child, scope)
        for edge in region.edges():
            transition = self._add("transition", f"{edge.src.label} -> {edge.dst.label}", element)
            transition.link("source", blocks[edge.src])
            transition.link("destination", blocks[edge.dst])
            self._properties(transition, edge.data, scope)
            if lines := [f"{name} = {value}" for name, value in edge.data.assignments.items()]:
                terms = frozenset(self._expressions.term(line, scope) for line in lines)
                transition.properties["assignments"] = Property(Term(";", terms), "; ".join(lines))

    def _state(self, state: dace.SDFGState, owner: Element, scope: Scope) -> None:
        ports: dict[nodes.Node, Ports] = {}
        # The names that the edges leaving a node can see.
        visible: dict[nodes.Node | None, Scope] = {None: scope}
        entries = state.scope_dict()
        for node in dace.sdfg.utils.dfs_topological_sort(state):
            element = self._add(_kind(node), node.label, owner)
            ports[node] = self._ports(node, element)
            connectors = {name: port for (_, name), port in ports[node].items() if name}
            visible[node] = around = visible[entries[node]]
            if isinstance(node, nodes.MapEntry):
                visible[node] = self._map(node, element, connectors, around)
            elif isinstance(node, nodes.ExitNode):
                element.link("entry", ports[entries[node]]["in", None])
                visible[node] = visible[entries[entries[node]]]
            elif isinstance(node, nodes.NestedSDFG):
                self._nested(node, element, ports[node], around)
            else:
                self._properties(element, node, _within(around, connectors))
        for edge in state.edges():
            ends = _end(edge.src, edge.src_conn), _end(edge.dst, edge.dst_conn)
            memlet = self._add("memlet", " -> ".join(ends), owner)
            memlet.link("source", ports[edge.src]["out", edge.src_conn])
            memlet.link("destination", ports[edge.dst]["in", edge.dst_conn])
            self._properties(memlet, edge.data, visible[edge.src])

    def _ports(self, node: nodes.Node, element: Element) -> Ports:
        ports: Ports = {("in", None): element, ("out", None): element}
        for side, connectors in (("in", node.in_connectors), ("out", node.out_connectors)):
            for name, dtype in connectors.items():
                port = ports[side, name] = self._add(f"{side}put", _end(node, name), element)
                self._set(port, "dtype", dtype if dtype and dtype.type else None, {})
                way_in = ports.get(("in", name.replace("OUT_", "IN_", 1)))
                if side == "out" and way_in and isinstance(node, nodes.EntryNode | nodes.ExitNode):
                    port.link("input", way_in)
        return ports

    def _map(
        self, node: nodes.MapEntry, element: Element, connectors: Scope, around: Scope
    ) -> Scope:
        bound = {k: v for k, v in connectors.items() if not k.startswith(("IN_", "OUT_"))}
        self._properties(element, node.map, _within(around, bound))
        for position, name in enumerate(node.map.params):
            bound[name] = self._add("map parameter", name, element)
            self._set(bound[name], "position", position, {})
            # A transient inside a map may take its size from the parameter, by name alone.
            if around.get(name) in self._in_descriptors:
                bound[name].link("symbol", around[name])
        return _within(around, bound)

    def _nested(self, node: nodes.NestedSDFG, element: Element, ports: Ports, scope: Scope) -> None:
        self._properties(element, node, scope)
        inner = self.sdfg(node.sdfg, element)
        for (_, name), port in ports.items():
            if name and name in inner:
                port.link("data", inner[name])
        for name, value in node.symbol_mapping.items():
            self._expression(inner[name], "mapping", self._text(_exact(value)), scope)

    def _add(self, kind: str, name: str, owner: Element | None) -> Element:
        element = Element(kind, name)
        if owner:
            element.link(OWNER, owner)
        self.elements.append(element)
        return element

    def _properties(self, element: Element, source: Any, scope: Scope) -> None:
        for prop, value in source.properties():
            # DaCe does not save what has no effect, such as a block size on a sequential map.
            if prop.attr_name not in _SKIPPED and prop.serialize_if(source):
                self._set(element, prop.attr_name, value, scope)

    def _set(self, element: Element, label: str, value: Any, scope: Scope) -> None:
        value = _exact(value)
        text = value.as_string if isinstance(value, CodeBlock) else value
        if text is None or (isinstance(text, str) and not text):
            return
        if isinstance(value, dace.subsets.Range):
            self._range(element, label, value, scope)
        elif isinstance(value, set | frozenset):
            self._set(element, label, sorted(value), scope)
        elif isinstance(value, list | tuple | dict):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._set(element, f"{label}[{key}]", item, scope)
        elif isinstance(value, sympy.Basic) or label.partition("[")[0] in _EXPRESSIONS:
            self._expression(element, label, self._text(text), scope)
        elif isinstance(value, CodeBlock) or label == "wcr":
            python = label == "wcr" or value.language == dace.Language.Python
            term = (python_term if python else cpp_term)(text, scope)
            element.properties[label] = Property(term, text)
        else:
            text = _spelling(value)
            element.properties[label] = Property(Term(text), text)

    def _range(self, element: Element, label: str, subset: Any, scope: Scope) -> None:
        for axis, (bounds, tile) in enumerate(zip(subset.ranges, subset.tile_sizes, strict=True)):
            first, last, *steps = texts = [self._text(_exact(x)) for x in (*bounds, tile)]
            term = Term(":", tuple(self._expressions.term(text, scope) for text in texts))
            shown = first if first == last else f"{first} to {last}"
            shown += "".join(f" by {step}" for step in steps if step != "1")
            element.properties[f"{label}[{axis}]"] = Property(term, shown)

    def _expression(self, element: Element, label: str, text: str, scope: Scope) -> None:
        element.properties[label] = Property(self._expressions.term(text, scope), text)


def _spelling(value: Any) -> str:
    if isinstance(value, dace.typeclass):
        return value.ctype
    # A storage type prints without its options, such as `force`.
    saved = dace.serialize.to_json(value) if isinstance(value, dace.StorageType) else None
    options = saved.items() if isinstance(saved, dict) else ()
    return str(value) + "".join(f" {k}={v}" for k, v in options if k != "type" and v)


def _exact(value: Any) -> Any:
    return value.expr if isinstance(value, dace.symbolic.SymExpr) else value


def _within(outer: Scope, inner: Scope) -> Scope:
    return ChainMap(inner, outer)  # type: ignore[arg-type]  # Nothing writes to it.


def _kind(part: object) -> str:
    return type(part).__name__


def _end(node: nodes.Node, connector: str | None) -> str:
    return f"{node.label}.{connector}" if connector else node.label
