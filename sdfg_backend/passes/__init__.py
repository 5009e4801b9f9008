"""The passes from source GTIR to what the lowering takes. This is all of them, in order."""

from __future__ import annotations

from sdfg_backend.ir.program import Program
from sdfg_backend.passes.annotate import infer_domains
from sdfg_backend.passes.cost import CostModel
from sdfg_backend.passes.fuse import fuse
from sdfg_backend.passes.normalize import normalize

PASS_NAMES = ("source", "normalize", "infer_domains", "fuse")


def apply(
    program: Program, optimize: bool = True, until: str = "fuse", model: CostModel | None = None
) -> Program:
    """The program after the pass named `until`. Without `optimize`, nothing is fused."""
    if until == "source":
        return program
    program = normalize(program)
    if until == "normalize":
        return program
    if until == "infer_domains" or not optimize:
        return infer_domains(program)
    return fuse(program, model or CostModel())
