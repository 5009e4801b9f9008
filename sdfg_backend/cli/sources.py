"""Finds the program that a command names: a JSON file, or `module:name`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

from sdfg_backend.cli.failures import Failure, summary
from sdfg_backend.ir.json_format import load
from sdfg_backend.ir.program import Program

_PYTHON_NAME = re.compile(r"[\w.]+:[\w.]+")


def read_program(source: str, offset_provider: str | None, static: Sequence[str]) -> Program:
    if os.path.exists(source) or not _PYTHON_NAME.fullmatch(source):
        if source.partition(":")[0].endswith(".py"):
            raise Failure(f"{source}: name a program in Python as package.module:program")
        if offset_provider or static:
            raise Failure(f"{source}: --offset-provider and --static need a module:program")
        return load(source)
    values = _static_values(static)
    found = _imported(source)
    tables = _imported(offset_provider) if offset_provider else {}
    if not isinstance(tables, Mapping):
        raise Failure(f"{offset_provider} must be a dictionary, not {type(tables).__name__}")
    if not hasattr(found, "with_backend"):
        raise Failure(f"{source} must be a GT4Py program, not {type(found).__name__}")
    from sdfg_backend.frontend import export

    return export(found, dict(tables), values)


def _imported(name: str) -> Any:
    import pkgutil

    if not _PYTHON_NAME.fullmatch(name):
        raise Failure(f"{name}: expected module:name")
    # `python -m` looks in the working directory, and the console script should do the same.
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        with redirect_stdout(sys.stderr):
            return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        hint = " (a module is named without .py)" if ".py:" in name else ""
        raise Failure(f"cannot import {name}: {summary(error)}{hint}") from None


def _static_values(settings: Sequence[str]) -> dict[str, Any]:
    import ast

    values: dict[str, Any] = {}
    for setting in settings:
        name, _, text = setting.partition("=")
        if name in values:
            raise Failure(f"--static gives '{name}' twice")
        try:
            values[name] = ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
        except (ValueError, SyntaxError, TypeError):
            example = "such as n=80, dt=0.5 or flag=true"
            raise Failure(f"--static {setting}: expected a name and a value, {example}") from None
    return values
