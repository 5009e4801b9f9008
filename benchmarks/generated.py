"""Programs too long to write out: chains of operators, and sums of many arguments."""

import importlib
import linecache
from typing import Any


def _define(name: str, operators: str, parameters: list[str]) -> Any:
    """A program that applies the operator `_<name>` to fields called `parameters`."""
    fields = ", ".join(f"{parameter}: Box" for parameter in parameters)
    source = (
        f"{operators}\n@gtx.program\n"
        f"def {name}({fields}, out: Box, ni: int32, nj: int32, nk: int32):\n"
        f"    _{name}({', '.join(parameters)}, out=out,"
        " domain={X: (0, ni), Y: (0, nj), K: (0, nk)})\n"
    )
    # GT4Py reads a function's text through `inspect`, which looks in this cache.
    file = f"/generated/{name}.py"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace = dict(vars(importlib.import_module("benchmarks.programs")))
    exec(compile(source, file, "exec"), namespace)
    return namespace[name]


def _operator(name: str, parameters: list[str], *lines: str) -> str:
    fields = ", ".join(f"{parameter}: Box" for parameter in parameters)
    body = "".join(f"    {line}\n" for line in lines)
    return f"@gtx.field_operator\ndef _{name}({fields}) -> Box:\n{body}"


def chain(length: int) -> Any:
    """Distinct operators that each feed the next; every fifth reads a neighbour, along I or J."""
    name, parameters = f"chain_{length}", ["f", "g"]
    others = ["g"] * 4 + ["f(X + 1)"] + ["g"] * 4 + ["f(Y - 1)"]
    steps = "".join(
        _operator(f"step{n}", parameters, f"return 0.5 * f + {0.5 - n * 1e-5} * {others[n % 10]}")
        for n in range(length)
    )
    # GT4Py's front end overflows its stack on a thousand statements in one operator.
    starts = range(0, length, 100)
    for start in starts:
        calls = [f"f = _step{n}(f, g)" for n in range(length)[start : start + 100]]
        steps += _operator(f"stage{start}", parameters, *calls, "return f")
    calls = [f"f = _stage{start}(f, g)" for start in starts]
    return _define(name, steps + _operator(name, parameters, *calls, "return f"), parameters)


def addition(arguments: int) -> Any:
    """A sum of fields. Of its `arguments`, one is the output and three are bounds."""
    name, parameters = f"arguments_{arguments}", [f"f{n}" for n in range(arguments - 4)]
    return _define(
        name, _operator(name, parameters, "return " + " + ".join(parameters)), parameters
    )
