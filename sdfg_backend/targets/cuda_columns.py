"""The loops of a kernel as a few walks along the column, each of which is one loop over levels.

A loop that needs a later level of another's result runs some levels behind it. A temporary that
only one walk uses is then just a window of its latest levels, which fits in registers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sdfg_backend.lowering.code import Tasklet
from sdfg_backend.lowering.graph import IDENTIFIER
from sdfg_backend.lowering.loops import Loop
from sdfg_backend.lowering.values import Element, Subscript
from sdfg_backend.targets.groups import Group, Halo

_MAX_WINDOW = 8


@dataclass
class Walk:
    """Loops that advance together along `counter`. Without a counter, it is one loop by itself."""

    counter: str | None
    loops: list[Loop] = field(default_factory=list)
    halos: list[Halo] = field(default_factory=list)
    step: int = 0  # 1 or -1, once a scan has settled it

    @property
    def is_forward(self) -> bool:
        return self.step >= 0


def offset(element: Element, counter: str | None) -> int | None:
    return next(
        (s.offset for s in element.subscripts if s and counter and s.counter == counter), None
    )


def _conflicts(
    first: Loop, second: Loop, shares: Container[tuple[str, str]]
) -> Iterator[tuple[Element, Element]]:
    """The accesses whose order must be kept wherever they meet."""
    reads, writes = {*first.reads()}, {*first.writes()}
    for later in {*second.writes()}:
        alike = (e for e in reads if (e.array, later.array) in shares)
        yield from ((e, later) for e in (*alike, *(e for e in reads if e.array == later.array)))
    for later in {*second.reads(), *second.writes()}:
        yield from ((e, later) for e in writes if e.array == later.array)


def walks(group: Group, single: Container[str], shares: Container[tuple[str, str]]) -> list[Walk]:
    """A thread has one value of each counter in `single`. `shares` may be one buffer."""
    result: list[Walk] = []
    arrays = [{e.array for e in (*loop.reads(), *loop.writes())} for loop in group.loops]
    for n, (loop, halo) in enumerate(zip(group.loops, group.halos, strict=True)):
        inner = [counter for counter in loop.ranges if counter not in single]
        counter = inner[0] if len(inner) == 1 else None
        step = 0 if not loop.sweep else 1 if loop.sweep.forward else -1
        # A tile's few levels stay in cache, and separate loops need fewer registers.
        handed_on = set().union(*arrays[:n]) & set().union(*arrays[n:]) & group.local.keys()
        merge = handed_on or counter not in group.tiled
        walk = result[-1] if merge and result and counter else None
        if not (walk and walk.counter == counter and walk.step * step >= 0) or any(
            offset(element, counter) is None
            for earlier in walk.loops
            for pair in _conflicts(earlier, loop, shares)
            for element in pair
        ):
            result.append(walk := Walk(counter))
        walk.loops.append(loop)
        walk.halos.append(halo)
        walk.step = walk.step or step
    for walk in result:
        _stagger(walk, shares)
    return result


def _stagger(walk: Walk, shares: Container[tuple[str, str]]) -> None:
    counter, sign = walk.counter, 1 if walk.is_forward else -1
    for n, loop in enumerate(walk.loops):
        lags = (
            sign * (offset(later, counter) - offset(element, counter))  # type: ignore[operator]
            for earlier in walk.loops[:n]
            for element, later in _conflicts(earlier, loop, shares)
        )
        if counter and (shift := sign * max([0, *lags])):
            walk.loops[n] = _shifted(loop, counter, shift)
            if sides := walk.halos[n].get(counter):
                walk.halos[n] = {**walk.halos[n], counter: (sides[0] + shift, sides[1] + shift)}


def _mapped(loop: Loop, change: Callable[[Element], Element]) -> Loop:
    def changed(tasklet: Tasklet) -> Tasklet:
        inputs, outputs = ({c: change(e) for c, e in ports.items()} for ports in tasklet[1:3])
        return tasklet._replace(inputs=inputs, outputs=outputs)

    return loop._replace(tasklets=list(map(changed, loop.tasklets)))


def _shifted(loop: Loop, counter: str, shift: int) -> Loop:
    """The same work, with `shift` added to the counter's values."""

    def moved(s: Subscript | None) -> Subscript | None:
        return Subscript(counter, s.offset - shift) if s and s.counter == counter else s

    def level(name: Sequence[str]) -> str:
        return f"({counter} - ({shift}))" if name[0] == counter else name[0]

    loop = _mapped(loop, lambda e: Element(e.array, tuple(map(moved, e.subscripts))))
    start, stop = loop.ranges[counter]
    return loop._replace(
        ranges={**loop.ranges, counter: (start + shift, stop + shift)},
        tasklets=[t._replace(code=IDENTIFIER.sub(level, t.code)) for t in loop.tasklets],  # type: ignore[arg-type]
    )


def into_registers(
    walks: Sequence[Walk], local: Collection[str], single: Container[str]
) -> tuple[Mapping[str, str], list[list[list[Element]]]]:
    """Replace the `local` arrays that can be. Gives each new scalar's array, and the windows.

    Each walk has a list of windows, and each window has its scalars from the newest level back.
    """
    users: dict[str, set[int]] = defaultdict(set)
    elements: dict[str, set[Element]] = defaultdict(set)
    for n, walk in enumerate(walks):
        for element in (e for loop in walk.loops for e in (*loop.reads(), *loop.writes())):
            users[element.array].add(n)
            elements[element.array].add(element)
    registers: dict[Element, Element] = {}
    windows: list[list[list[Element]]] = [[] for _ in walks]
    owners: dict[str, str] = {}
    for array in local:
        user = min(users[array])
        counter = walks[user].counter if len(users[array]) == 1 else None
        subscripts = {s for element in elements[array] for s in element.subscripts}
        if any(
            not s or (s.counter not in (None, counter) and s.counter not in single)
            for s in subscripts
        ):
            continue
        sign = 1 if walks[user].is_forward else -1
        ages = {e: -sign * (offset(e, counter) or 0) for e in elements[array]}
        newest = min(ages.values())
        if (length := max(ages.values()) - newest + 1) > _MAX_WINDOW:
            continue
        names = {
            e: "_".join([array, *(f"slot{s.offset}" for s in e.subscripts if s and not s.counter)])
            for e in ages
        }
        for name in sorted(set(names.values())):
            window = [Element(f"{name}_age{age}") for age in range(length)]
            owners.update({scalar.array: array for scalar in window})
            windows[user] += [window] * (length > 1)
        registers.update({e: Element(f"{names[e]}_age{ages[e] - newest}") for e in ages})
    for walk in walks:
        walk.loops = [_mapped(loop, lambda e: registers.get(e, e)) for loop in walk.loops]
    return owners, windows


def clearing(windows: Sequence[Sequence[Element]]) -> Tasklet:
    outputs = {f"out{n}": e for n, e in enumerate(e for window in windows for e in window)}
    return Tasklet("\n".join(f"{name} = 0;" for name in outputs), {}, outputs, frozenset())


def ageing(windows: Sequence[Sequence[Element]]) -> Tasklet:
    """What moves each window on by a level."""
    inputs = {f"in{n}": e for n, e in enumerate(e for window in windows for e in window[:-1])}
    outputs = {f"out{n}": e for n, e in enumerate(e for window in windows for e in window[1:])}
    code = "\n".join(f"{new} = {old};" for new, old in zip(outputs, inputs, strict=True))
    return Tasklet(code, inputs, outputs, frozenset())
