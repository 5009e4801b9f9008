"""GTIR as text, for people to read. A shared or deeply nested expression gets a line and a name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from sdfg_backend.ir.builtins import FAR, OPERATIONS
from sdfg_backend.ir.nodes import Axis, Call, CartesianOffset, Expr, Lambda, Literal
from sdfg_backend.ir.program import IfStmt, Program, SetAt, Stmt
from sdfg_backend.ir.types import FLOAT32
from sdfg_backend.ir.walk import Task, postorder, run

_WIDTH = 72


def _text(node: Expr, parts: list[str]) -> str:
    match node:
        case Literal():
            if node.type.is_integer and abs(node.value) == FAR:
                return "∞" if node.value > 0 else "-∞"
            return f"{node.value!r}{'f' if node.type == FLOAT32 else ''}"
        case Axis():
            return node.dim.name
        case CartesianOffset():
            return "→".join(dict.fromkeys((node.source.name, node.target.name)))
        case Lambda():
            return f"(λ({', '.join(node.params)}) → {parts[0]})"
        case Call(name="named_range") if len(parts) == 4:
            return f"{parts[1]}: [{parts[2]}, {parts[3]})"
        case Call(name="cartesian_domain" | "unstructured_domain"):
            return f"⟨{', '.join(parts[1:])}⟩"
        case Call(name=str(name)) if name in OPERATIONS and len(parts) == 3:
            if sign := OPERATIONS[name].infix:
                return f"({parts[1]} {sign} {parts[2]})"
    return f"{parts[0]}({', '.join(parts[1:])})" if parts else node.name  # type: ignore[attr-defined]


def _expressions(roots: Sequence[Expr]) -> tuple[list[str], list[str]]:
    """The lines that define names, and the text of each root."""
    nodes = list(postorder(roots))
    uses = Counter(child for node in nodes for child in node.children)
    lines: list[str] = []
    text: dict[Expr, str] = {}
    for node in nodes:
        text[node] = _text(node, [text[child] for child in node.children])
        if uses[node] and len(text[node]) > (_WIDTH if uses[node] == 1 else _WIDTH // 3):
            lines.append(f"%{len(lines)} = {text[node]}")
            text[node] = f"%{len(lines) - 1}"
    return lines, [text[root] for root in roots]


def format_expr(expr: Expr) -> str:
    lines, texts = _expressions([expr])
    return "\n".join(lines + texts)


def _statement(template: str, roots: Sequence[Expr], indent: str, *names: object) -> Iterator[str]:
    lines, texts = _expressions(roots)
    return (indent + line for line in (*lines, template.format(*names, *texts)))


def _block(body: Sequence[Stmt], indent: str, lines: list[str]) -> Task[None]:
    for stmt in body:
        if stmt.location:
            lines.append(f"{indent}# {stmt.location}")
        if isinstance(stmt, SetAt):
            lines += _statement("{} @ {} ← {}", (stmt.target, stmt.domain, stmt.expr), indent)
        elif isinstance(stmt, IfStmt):
            lines += _statement("if {}:", (stmt.condition,), indent)
            yield _block(stmt.then, indent + "  ", lines)
            if stmt.otherwise:
                lines.append(f"{indent}else:")
                yield _block(stmt.otherwise, indent + "  ", lines)
        else:
            lines.append(f"{indent}step:")
            yield _block(stmt.body, indent + "  ", lines)


def format_program(program: Program) -> str:
    lines = [f"program {program.name}"]
    lines += [f"  param {param.name}: {param.type}" for param in program.params]
    lines += [f"  {name}: {table}" for name, table in program.tables.items()]
    for name, function in program.functions.items():
        lines += _statement("function {} = {}", (function,), "  ", name)
    for temp in program.temporaries:
        lines += _statement("temporary {}: {} @ {}", (temp.domain,), "  ", temp.name, temp.dtype)
    run(_block(program.body, "  ", lines))
    return "\n".join(lines) + "\n"
