"""JSON text for people: what fits on a line stays on one, and calls break as they do in Lisp."""

from __future__ import annotations

import json
from typing import Any

_WIDTH = 100
_flat = json.JSONEncoder(ensure_ascii=False).encode


def _is_simple(value: Any) -> bool:
    return not isinstance(value, list) or not any(isinstance(v, list) for v in value)


def _text(value: Any, indent: int, column: int) -> str:
    """`value`, starting at `column` of a line that is indented by `indent`."""
    flat = _flat(value)
    if column + len(flat) < _WIDTH or not value or not isinstance(value, list | dict):
        return flat
    inner = indent + 2
    newline, last_line = "\n" + " " * inner, "\n" + " " * indent
    if isinstance(value, dict):
        labels = [f"{_flat(key)}: " for key in value]
        lines = [
            label + _text(member, inner, inner + len(label))
            for label, member in zip(labels, value.values(), strict=True)
        ]
        return "{" + newline + f",{newline}".join(lines) + last_line + "}"
    if not isinstance(value[0], str):
        lines = [_text(item, inner, inner) for item in value]
        return "[" + newline + f",{newline}".join(lines) + last_line + "]"
    if value[0] == "let" and len(value) == 3:
        bindings = _text(value[1], indent, column + len('["let", '))
        end = len(bindings.rpartition("\n")[2]) if "\n" in bindings else _WIDTH
        if end < _WIDTH:
            return f'["let", {bindings}, {_text(value[2], indent, end + 2)}]'
    start = _flat(value[:-1])[:-1] + ", "
    fits = len(value) > 1 and column + len(start) < _WIDTH - 30
    if fits and isinstance(value[-1], list) and all(map(_is_simple, value[:-1])):
        return start + _text(value[-1], indent, column + len(start)) + "]"
    lines = [_flat(value[0]), *(_text(item, inner, inner) for item in value[1:])]
    return "[" + f",{newline}".join(lines) + "]"


def lay_out(document: dict[str, Any]) -> str:
    return _text(document, 0, _WIDTH) + "\n"
