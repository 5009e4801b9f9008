"""A source program as flat lists, which can be hashed and pickled however deep the program is."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from sdfg_backend.ir.nodes import Call, Expr, Literal, Ref
from sdfg_backend.ir.program import IfStmt, Program, SetAt, Stmt, expressions, statements
from sdfg_backend.ir.walk import postorder


class FlatProgram:
    """`structure` holds all that decides the generated code, and `locations` the rest.

    `frame` is the program without its expressions and statements.
    """

    def __init__(self, program: Program) -> None:
        body, roots = list(statements(program.body)), expressions(program)
        number = {node: n for n, node in enumerate(postorder(roots))}
        nodes = [self._entry(node, [number[child] for child in node.children]) for node in number]
        shapes = [(len(s.then), len(s.otherwise)) if isinstance(s, IfStmt) else None for s in body]
        self.frame = replace(
            program,
            body=(),
            functions=dict.fromkeys(program.functions),  # type: ignore[arg-type]
            temporaries=tuple(replace(t, domain=None) for t in program.temporaries),  # type: ignore[arg-type]
        )
        self.structure = (self.frame, nodes, [number[root] for root in roots], shapes)
        self.locations = [getattr(item, "location", None) for item in (*number, *body)]

    @staticmethod
    def _entry(node: Expr, children: list[int]) -> Any:
        if isinstance(node, Call):
            return children
        fields = [getattr(node, slot) for slot in node.__slots__]
        typed = [node.type] if isinstance(node, Literal | Ref) else []
        return type(node), fields + typed, children

    def program(self) -> Program:
        frame, entries, root_numbers, shapes = self.structure
        nodes: list[Expr] = []
        for entry, location in zip(entries, self.locations, strict=False):
            if isinstance(entry, list):
                nodes.append(Call(nodes[entry[0]], [nodes[n] for n in entry[1:]], None, location))
            else:
                nodes.append(entry[0](*entry[1], *(nodes[n] for n in entry[2])))
        roots = [nodes[n] for n in root_numbers]
        temporaries = [replace(temp, domain=roots.pop()) for temp in reversed(frame.temporaries)]
        functions = [(name, roots.pop()) for name in reversed(list(frame.functions))]
        body: list[Stmt] = []
        for shape, location in zip(reversed(shapes), reversed(self.locations), strict=False):
            if shape is None:
                target, domain, expr = roots.pop(), roots.pop(), roots.pop()
                body.append(SetAt(expr, domain, target, location))
            else:
                then, otherwise = (tuple(body.pop() for _ in range(count)) for count in shape)
                body.append(IfStmt(roots.pop(), then, otherwise, location))
        return replace(
            frame,
            body=tuple(reversed(body)),
            functions=dict(reversed(functions)),
            temporaries=tuple(reversed(temporaries)),
        )
