"""Which consecutive loops can run tile by tile, handing their temporaries on within the tile."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from sdfg_backend.lowering.loops import Loop
from sdfg_backend.lowering.values import Element

# How far a loop must reach before and beyond a tile, along each tiled counter.
Halo = Mapping[str, tuple[int, int]]
_MAX_LOOPS = 64


@dataclass(frozen=True)
class Group:
    loops: Sequence[Loop]
    tiled: tuple[str, ...]
    halos: Sequence[Halo]  # of each loop
    local: Mapping[str, Halo]  # the arrays that live in a tile, and how far they reach beyond it

    def reach(self) -> Iterable[tuple[Element, Halo | None]]:
        """Each read, with the part of the array that it covers, or None if that can be any."""
        for loop, halo in zip(self.loops, self.halos, strict=True):
            for element in loop.reads():
                yield element, _reach(element, halo)

    def hazards(self, arguments: Collection[str]) -> set[tuple[str, str]]:
        """Inputs read beyond the tile, with the outputs that another thread may be writing."""
        outputs = {e.array for loop in self.loops for e in loop.writes() if e.array in arguments}
        beyond = {
            e.array for e, halo in self.reach() if e.array in arguments and not _is_zero(halo)
        }
        return {(source, target) for source in beyond for target in outputs}


def _is_zero(halo: Halo | None) -> bool:
    return halo is not None and all(sides == (0, 0) for sides in halo.values())


def _reach(element: Element, halo: Halo) -> Halo | None:
    offsets = {s.counter: s.offset for s in element.subscripts if s}
    if not halo.keys() <= offsets.keys():
        return None
    return {c: (before + offsets[c], beyond + offsets[c]) for c, (before, beyond) in halo.items()}


def _hull(halos: Iterable[Halo], tiled: Sequence[str]) -> Halo:
    halos = list(halos)
    return {
        c: (min((h[c][0] for h in halos), default=0), max((h[c][1] for h in halos), default=0))
        for c in tiled
    }


class Grouper:
    """`temporaries` may be moved into tiles. `loops` are all those of the SDFG."""

    def __init__(self, loops: Iterable[Loop], temporaries: Collection[str], max_halo: int) -> None:
        self._max_halo = max_halo
        self._users: dict[str, set[int]] = defaultdict(set)
        read: set[str] = set()
        for loop in loops:
            read.update(element.array for element in loop.reads())
            for element in (*loop.reads(), *loop.writes()):
                self._users[element.array].add(id(loop))
        self._temporaries = read.intersection(temporaries)

    def group(self, loops: Sequence[Loop], tiled: tuple[str, ...]) -> Group | None:
        """These loops as one group, if tiles along `tiled` can then run independently."""
        if any(
            not set(tiled) <= loop.ranges.keys() or (loop.sweep and loop.sweep.counter in tiled)
            for loop in loops
        ):
            return None
        members = set(map(id, loops))
        written = {e.array for loop in loops for e in loop.writes() if e.subscripts}
        local = {a for a in written & self._temporaries if self._users[a] <= members}
        needs: dict[str, list[Halo]] = defaultdict(list)
        covered: dict[str, list[Halo]] = defaultdict(list)
        halos: list[Halo] = []
        for loop in reversed(loops):
            results = {e.array for e in loop.writes() if e.subscripts}
            wanted = [halo for array in results & local for halo in needs[array]]
            halo = _hull(wanted + [_hull([], tiled)] * bool(results - local), tiled)
            # Tiles that overlap would each write the same part of an array that they share.
            if results - local and not _is_zero(halo):
                return None
            if any(beyond - before > self._max_halo for before, beyond in halo.values()):
                return None
            for element in loop.reads():
                if element.array in written:
                    reach = _reach(element, halo)
                    if reach is None or not (element.array in local or _is_zero(reach)):
                        return None
                    needs[element.array].append(reach)
            for array in results & local:
                covered[array].append(halo)
            halos.append(halo)
        extents = {array: _hull(covered[array] + needs[array], tiled) for array in sorted(local)}
        return Group(loops, tiled, halos[::-1], extents) if written - local else None

    def split(self, loops: Sequence[Loop], horizontal: Collection[str]) -> list[Group]:
        """Cut a run of loops into the longest groups, from its end, tiled horizontally."""

        def along(loop: Loop) -> tuple[str, ...]:
            return tuple(counter for counter in loop.ranges if counter in horizontal)

        groups: list[Group] = []
        stop = len(loops)
        while stop:
            tiled = along(loops[stop - 1])
            best = Group(loops[stop - 1 : stop], tiled, [_hull([], tiled)], {})
            for start in reversed(range(max(0, stop - _MAX_LOOPS), stop - 1)):
                if not tiled or set(along(loops[start])) != set(tiled):
                    break
                best = self.group(loops[start:stop], tiled) or best
            groups.append(best)
            stop -= len(best.loops)
        return groups[::-1]

    def joined(self, groups: Iterable[Group]) -> list[Group]:
        """Join the groups of consecutive statements that use the same data, where tiles allow."""

        def arrays(group: Group) -> set[str]:
            elements = (e for loop in group.loops for e in (*loop.reads(), *loop.writes()))
            return {e.array for e in elements if len(e.subscripts) >= len(group.tiled)}

        result: list[Group] = []
        for group in groups:
            last, both = result[-1] if result else None, None
            if last and group.tiled and last.tiled == group.tiled and arrays(last) & arrays(group):
                loops = [*last.loops, *group.loops]
                if last.loops[-1].switch != group.loops[0].switch and len(loops) <= _MAX_LOOPS:
                    both = self.group(loops, group.tiled)
            result[len(result) - bool(both) :] = [both or group]
        return result
