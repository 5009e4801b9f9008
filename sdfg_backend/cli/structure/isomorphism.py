"""Decides exactly whether two sets of elements are the same but for names and order."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable

import networkx as nx

from sdfg_backend.cli.structure.model import Element, Term, Value

Colours = dict[int, int]


def isomorphic(first: list[Element], second: list[Element]) -> bool:
    graph = nx.DiGraph()
    left, right = _insert(graph, first), _insert(graph, second)
    return _match(graph, _refine(graph), left, right)


def _insert(graph: nx.DiGraph, elements: list[Element]) -> range:
    """Add a vertex for each element and each distinct term with arguments, and return them."""
    start = len(graph)
    vertices: dict[Value, int] = {element: start + n for n, element in enumerate(elements)}
    graph.add_nodes_from(vertices.values())

    def describe(vertex: int, head: str, parts: list[tuple[str, Value]]) -> None:
        constants, roles = [], defaultdict(list)
        for role, part in parts:
            if isinstance(part, Term) and not part.args:
                constants.append((role, part.head))
                continue
            if isinstance(part, Term) and part not in vertices:
                vertices[part] = len(graph)
                graph.add_node(vertices[part])
                describe(vertices[part], f"term {part.head}", list(part.positions()))
            roles[vertices[part]].append(role)
        graph.nodes[vertex]["label"] = (head, *sorted(constants))
        for target, labels in roles.items():
            graph.add_edge(vertex, target, label=" ".join(sorted(labels)))

    for element in elements:
        parts = [(label, held.value) for label, held in element.properties.items()]
        describe(vertices[element], element.kind, parts)
    return range(start, len(graph))


def _refine(graph: nx.DiGraph) -> Colours:
    """Colour the vertices so that those of one colour have equally coloured surroundings.

    Recolouring everything in rounds takes as many rounds as a chain is long. Here each class
    splits only its neighbours, and the largest part of a split need not be visited again.
    """
    palette: dict[Hashable, int] = {}
    colours = {v: palette.setdefault(label, len(palette)) for v, label in graph.nodes("label")}
    classes: list[set[int]] = [set() for _ in palette]
    for vertex, colour in colours.items():
        classes[colour].add(vertex)
    neighbours = defaultdict(list)
    for source, target, label in graph.edges.data("label"):
        neighbours[source].append((target, f">{label}"))
        neighbours[target].append((source, f"<{label}"))

    pending = set(range(len(classes)))
    while pending:
        touched = defaultdict(list)
        for vertex in classes[pending.pop()]:
            for neighbour, label in neighbours[vertex]:
                touched[neighbour].append(label)
        splits: dict[int, dict[Hashable, set[int]]] = defaultdict(lambda: defaultdict(set))
        for vertex, labels in touched.items():
            splits[colours[vertex]][tuple(sorted(labels))].add(vertex)
        for colour, parts in splits.items():
            family = [colour]
            for part in parts.values():
                if len(part) < len(classes[colour]):
                    classes[colour] -= part
                    colours.update(dict.fromkeys(part, len(classes)))
                    family.append(len(classes))
                    classes.append(part)
            if colour not in pending:
                family.remove(max(family, key=lambda member: len(classes[member])))
            pending.update(family)
    return colours


def _match(
    graph: nx.DiGraph, colours: Colours, left: Collection[int], right: Collection[int]
) -> bool:
    """Whether `left` maps onto `right`, given that all their other neighbours already do."""
    counts = Counter(colours[vertex] for vertex in left)
    if counts != Counter(colours[vertex] for vertex in right):
        return False
    if 1 not in counts.values():
        return nx.is_isomorphic(
            _coloured(graph, colours, left),
            _coloured(graph, colours, right),
            node_match=dict.__eq__,
            edge_match=dict.__eq__,
        )

    # A colour that occurs once fixes its vertex, and refinement has checked that vertex's edges.
    # What is left are symmetric pieces, which are small and independent of each other.
    def pieces(vertices: Collection[int]) -> list[set[int]]:
        undecided = graph.subgraph(v for v in vertices if counts[colours[v]] > 1)
        return list(nx.weakly_connected_components(undecided))

    candidates = defaultdict(list)
    for piece in pieces(right):
        candidates[min(map(colours.__getitem__, piece))].append(piece)
    for piece in pieces(left):
        others = candidates[min(map(colours.__getitem__, piece))]
        partner = next((other for other in others if _match(graph, colours, piece, other)), None)
        if partner is None:
            return False
        others.remove(partner)
    return True


def _coloured(graph: nx.DiGraph, colours: Colours, vertices: Collection[int]) -> nx.DiGraph:
    part = graph.subgraph(vertices).copy()
    nx.set_node_attributes(part, {vertex: colours[vertex] for vertex in vertices}, "label")
    return part
