"""Ways through expressions that need no Python recursion, however long the program."""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from operator import attrgetter
from typing import Any, TypeVar

from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.nodes import Expr

N = TypeVar("N", bound=Hashable)
T = TypeVar("T")
Task = Generator[Any, Any, T]

MAX_DEPTH = 200_000


def postorder(
    roots: Iterable[N], children: Callable[[Any], Iterable[N]] = attrgetter("children")
) -> Iterator[N]:
    """Each distinct node once, after its children."""
    seen: set[N] = set()
    stack: list[tuple[Any, Iterator[N]]] = [(None, iter(roots))]
    while stack:
        node, pending = stack[-1]
        for child in pending:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(children(child))))
                break
        else:
            stack.pop()
            if stack:
                yield node


def substitute(root: Expr, replacement: Callable[[Any], Expr | None]) -> Expr:
    """Replace the outermost nodes for which `replacement` gives another."""
    new: dict[Expr, Expr] = {}

    def children(node: Expr) -> tuple[Expr, ...]:
        if (other := replacement(node)) is None:
            return node.children
        new[node] = other
        return ()

    for node in postorder([root], children):
        if node not in new:
            parts = tuple(new[child] for child in node.children)
            new[node] = node if parts == node.children else node.with_children(parts)
    return new[root]


def run(task: Task[T]) -> T:
    """Run a generator that recurses by `result = yield other_generator`, on the heap."""
    stack = [task]
    result: Any = None
    error: LoweringError | None = None
    while stack:
        try:
            inner = stack[-1].throw(error.with_traceback(None)) if error else stack[-1].send(result)
        except StopIteration as done:
            stack.pop()
            result, error = done.value, None
        except LoweringError as raised:
            stack.pop()
            error = raised
        else:
            result, error = None, None
            if len(stack) < MAX_DEPTH:
                stack.append(inner)
            else:
                error = LoweringError("the program nests too deeply, or a function calls itself")
    if error:
        raise error
    return result
