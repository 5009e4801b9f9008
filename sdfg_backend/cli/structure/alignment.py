"""Pairs the elements of two SDFGs that are known to differ, so that the difference can be named.

This is a heuristic. A poor pairing makes the report longer, but never changes the verdict.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator

from sdfg_backend.cli.structure.model import OWNER, Element, mentions

# The neighbours of one kind that an element has in one role, each with its way through the term.
Group = dict[Element, str]
Clue = Callable[[Element, str], Hashable]

# The wiring of the graph says more about what corresponds than the use of a name, so it leads.
_WIRING = {OWNER, "source", "destination", "entry", "input", "start"}
_HEAD_START = 3


def alignments(first: list[Element], second: list[Element]) -> list[dict[Element, Element]]:
    """Two ways to give the elements of `first` a counterpart: trusting names, and doubting them."""
    alignment = _Alignment(first + second)
    return [alignment.grow(first[0], second[0], trust_names) for trust_names in (True, False)]


class _Alignment:
    """Grows outwards from a pair, always by the most reliable clue that decides something."""

    def __init__(self, elements: list[Element]) -> None:
        self._groups: dict[Element, dict[tuple[str, str], Group]] = {
            element: defaultdict(dict) for element in elements
        }
        for element in elements:
            for label, held in element.properties.items():
                for path, other in mentions(held.value):
                    self._groups[element][f">{label}", other.kind][other] = path
                    self._groups[other][f"<{label}", element.kind][element] = path
        self._outline = {element: hash(element.outline()) for element in elements}
        # Looking only at what an element refers to keeps one change from marking a whole state.
        outward = {e: self._digest(e, self._outline, ">") for e in elements}
        self._context = {e: hash((outward[e], self._digest(e, outward, "<"))) for e in elements}
        self._pair_of: dict[Element, int] = {}

    def grow(self, first: Element, second: Element, trust_names: bool) -> dict[Element, Element]:
        self._pair_of.clear()
        unique_clues: list[Clue] = [
            lambda element, path: self._context[element],
            lambda element, path: self._outline[element],
            lambda element, path: None,
            lambda element, path: (self._outline[element], path),
            lambda element, path: self._paired_neighbours(element),
            lambda element, path: element.name,
        ]
        # Among look-alikes, one pair is picked and followed up before the next.
        guesses = unique_clues[:3]
        if trust_names:
            unique_clues.insert(0, lambda element, path: element.name)
        clues = unique_clues + guesses
        partners: dict[Element, Element] = {}
        queue: list[tuple[tuple[int, int], int, int, Group, Group, int]] = []
        ticket = itertools.count()

        def postpone(left: Group, right: Group, level: int, delay: int) -> None:
            turn = (0, level + delay)
            if len(unique_clues) <= level < len(clues):
                # The fewer look-alikes there are, the likelier it is that any two will do.
                sizes = (len(ours) for ours, _ in _alike(left, right, clues[level]))
                turn = (level + delay, min(sizes, default=0))
            heapq.heappush(queue, (turn, next(ticket), level, left, right, delay))

        def pair(a: Element, b: Element) -> None:
            self._pair_of[a] = self._pair_of[b] = len(partners)
            partners[a] = b
            for role, group in self._groups[a].items():
                if role in self._groups[b]:
                    delay = 0 if role[0][1:] in _WIRING else _HEAD_START
                    postpone(group, self._groups[b][role], 0, delay)

        pair(first, second)
        while queue:
            _, _, level, left, right, delay = heapq.heappop(queue)
            left, right = self._unpaired(left), self._unpaired(right)
            if not left or not right or level == len(clues):
                continue
            alike = list(_alike(left, right, clues[level]))
            if level < len(unique_clues):
                chosen = [(ours, theirs) for ours, theirs in alike if len(ours) == len(theirs) == 1]
                level += 1
            else:
                chosen = sorted(alike, key=lambda sides: len(sides[0]))[:1]
                level += not chosen
            for ours, theirs in chosen:
                pair(ours[0], theirs[0])
            postpone(left, right, level, delay)
        return partners

    def _digest(self, element: Element, known: dict[Element, int], direction: str) -> int:
        around = [
            (role, known[other])
            for (role, _), group in self._groups[element].items()
            if role.startswith(direction)
            for other in group
        ]
        return hash((known[element], *sorted(around)))

    def _paired_neighbours(self, element: Element) -> Hashable:
        return frozenset(
            (role, self._pair_of.get(other))
            for role, group in self._groups[element].items()
            for other in group
        )

    def _unpaired(self, group: Group) -> Group:
        return {element: path for element, path in group.items() if element not in self._pair_of}


def _alike(left: Group, right: Group, clue: Clue) -> Iterator[tuple[list[Element], list[Element]]]:
    found: dict[Hashable, tuple[list[Element], list[Element]]] = defaultdict(lambda: ([], []))
    for side, group in enumerate((left, right)):
        for element, path in group.items():
            found[clue(element, path)][side].append(element)
    return (sides for sides in found.values() if all(sides))
