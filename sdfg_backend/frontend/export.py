"""A GT4Py program as one of ours, without compiling it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from gt4py.next.ffront import decorator

from sdfg_backend.frontend import convert
from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.nodes import Expr, Literal, Ref
from sdfg_backend.ir.program import Program, SetAt, suggestion
from sdfg_backend.ir.types import ScalarType
from sdfg_backend.ir.walk import substitute
from sdfg_backend.passes.annotate import infer_domains
from sdfg_backend.passes.normalize import normalize
from sdfg_backend.runtime.arguments import ArgumentError, as_scalar


def _constant(name: str, value: Any, program: Program) -> Expr:
    types = {param.name: param.type for param in program.params}
    if name not in types:
        raise LoweringError(f"{program.name} has no parameter '{name}'{suggestion(name, types)}")
    type = types[name]
    if isinstance(type, ScalarType):
        with suppress(ArgumentError):
            return Literal(as_scalar(value, type), type)
    raise LoweringError(f"'{name}' is a {type}, so it cannot have the static value {value!r}")


def export(
    program: Any,
    offset_provider: Mapping[str, Any] | None = None,
    static: Mapping[str, Any] | None = None,
) -> Program:
    """The GTIR of a `@program`. Each `static` parameter becomes a constant, and is not passed."""
    if not isinstance(program, decorator.Program):
        raise LoweringError(f"expected a GT4Py program, got {program.__class__.__name__}")
    source = program.gtir
    result = convert.convert(source, [param.type for param in source.params], offset_provider or {})
    constants = {
        Ref(name): _constant(name, value, result) for name, value in (static or {}).items()
    }
    # A GT4Py program's statements are assignments that bind no names, so no parameter is hidden.
    body = tuple(
        dataclasses.replace(
            stmt,
            expr=substitute(stmt.expr, constants.get),
            domain=substitute(stmt.domain, constants.get),
        )
        for stmt in result.body
        if isinstance(stmt, SetAt)
    )
    params = tuple(param for param in result.params if Ref(param.name) not in constants)
    result = dataclasses.replace(result, params=params, body=body)
    infer_domains(normalize(result))  # names a missing table now, not when the file is used
    return result
