"""Make an SDFG compute its own derived symbols, so that DaCe alone can compile and run it."""

from __future__ import annotations

from typing import Any

import dace

from sdfg_backend.ir.nodes import Call
from sdfg_backend.lowering.code import Tasklet
from sdfg_backend.lowering.fieldview.scalars import scalar_code
from sdfg_backend.lowering.graph import IDENTIFIER
from sdfg_backend.lowering.loops import MapNest
from sdfg_backend.lowering.program_visitor import Lowered
from sdfg_backend.lowering.symbols import dace_type
from sdfg_backend.lowering.values import Element


def reach_symbol(call: Call) -> str:
    """The symbol for a range of a table's entries. Its name is the same under every schedule."""
    return f"{call.name}_{call.rank % 2**48:012x}"


def define_symbols(lowered: Lowered) -> None:
    """Add a first state that does so. Only the tables' ranges are left to the caller."""
    sdfg, declarations = lowered.sdfg, lowered.declarations
    used = {name: expr for name, expr in lowered.definitions.items() if name in sdfg.symbols}

    def reach(call: Call, ctx: Any, builder: Any) -> Any:
        declarations.symbols[reach_symbol(call)] = dace_type(call.type)
        return builder.make(reach_symbol(call), call.type)

    lines, results = scalar_code(lowered.program, list(used.values()), reach)
    lines += [f"out{n} = {text};" for n, text in enumerate(results)]
    code = "\n".join(lines)
    mentioned = set(IDENTIFIER.findall(code))
    if used:
        outputs = {f"out{n}": Element(f"{name}_value") for n, name in enumerate(used)}
        for name in used:
            scalar = dace.data.Scalar(sdfg.symbols[name], transient=True)
            sdfg.arrays[f"{name}_value"] = declarations.arrays[f"{name}_value"] = scalar
        for name in sorted(mentioned & declarations.symbols.keys()):
            sdfg.symbols[name] = declarations.symbols[name]
        first = sdfg.start_block
        state = sdfg.add_state("bounds", is_start_block=True)
        MapNest(state, [], declarations).add_tasklets([Tasklet(code, {}, outputs, frozenset())])
        # DaCe allocates a temporary in a state before its first use that has all of its sizes.
        ready = sdfg.add_state("ready")
        sdfg.add_edge(
            state, ready, dace.InterstateEdge(assignments={n: f"{n}_value" for n in used})
        )
        sdfg.add_edge(ready, first, dace.InterstateEdge())
