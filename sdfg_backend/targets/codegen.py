"""DaCe's code generation, with what it lacks added through its hooks."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import dace
from dace.codegen import codegen
from dace.codegen.dispatcher import DefinedType
from dace.codegen.target import TargetCodeGenerator
from dace.codegen.targets.cpu import CPUCodeGen

# The label of a map whose iterations are independent and should fill vector lanes.
VECTOR_LABEL = "vector_lanes"
# Keys of a transient's `location`: its slot in the caller's scratch, once or for each thread.
SHARED_SLOT, THREAD_SLOT = "scratch", "thread_scratch"

_SETTINGS = {
    ("store_history",): False,
    ("progress",): False,
    ("compiler", "unique_functions"): "none",
    ("compiler", "lineinfo"): "none",
    ("compiler", "cpu", "explicit_copy"): False,
    ("compiler", "cuda", "backend"): "cuda",
    ("compiler", "cuda", "max_concurrent_streams"): -1,  # the default stream, never waited for
    ("optimizer", "detect_control_flow"): False,
}
_one_at_a_time = threading.RLock()


@contextmanager
def settings() -> Iterator[None]:
    """DaCe with its defaults and our choices, whatever the user's configuration says."""
    # `temporary_config` would bring the environment back in, and goes through a YAML file.
    data = dace.Config._data
    with _one_at_a_time:
        users, data._config = data._config, {}
        try:
            data._add_defaults(data._config, data._config_metadata["required"])
            for key, value in _SETTINGS.items():
                dace.Config.set(*key, value=value)
            yield
        finally:
            data._config = users


class CpuCode(CPUCodeGen):
    """For an SDFG without our marks, this generates what its parent class does."""

    def __init__(self, frame: Any, sdfg: dace.SDFG) -> None:
        super().__init__(frame, sdfg)
        if any(_slot(descriptor) for _, _, descriptor in sdfg.arrays_recursive()):
            frame.statestruct += ["char *const *scratch;", "int64_t thread_bytes;"]

    def generate_scope_preamble(
        self, sdfg: Any, scope: Any, state_id: int, functions: Any, outer: Any, inner: Any
    ) -> None:
        entry = scope.source_nodes()[0]
        if self.calling_codegen is self and entry.label.startswith(VECTOR_LABEL):
            outer.write(f"#pragma omp simd // {entry.label}")

    def allocate_array(self, *args: Any, **kwargs: Any) -> None:
        if not place_in_scratch(self._dispatcher, *args):
            super().allocate_array(*args, **kwargs)

    def deallocate_array(self, *args: Any) -> None:
        if not _slot(args[5]):
            super().deallocate_array(*args)


TargetCodeGenerator.register(CpuCode, name="cpu")


def _slot(descriptor: Any) -> str | None:
    return descriptor.location.get(SHARED_SLOT) or descriptor.location.get(THREAD_SLOT)


def place_in_scratch(dispatcher: Any, *allocation: Any) -> bool:
    """Given the arguments of `allocate_array`, point a transient at its slot if it has one."""
    node, descriptor, _, declarations = allocation[4:8]
    if not (slot := _slot(descriptor)):
        return False
    address = f"__state->scratch[{slot}]"
    if THREAD_SLOT in descriptor.location:
        address += " + omp_get_thread_num() * __state->thread_bytes"
    pointer = dace.pointer(descriptor.dtype).ctype
    declarations.write(f"{pointer} {node.data} = ({pointer})({address});")
    dispatcher.defined_vars.add(node.data, DefinedType.Pointer, pointer)
    return True


class Generated(NamedTuple):
    files: dict[str, str]  # by name; the first one has the SDFG's function
    arguments: list[str]  # of that function, after its state


def generate(sdfg: dace.SDFG) -> Generated:
    objects = codegen.generate_code(sdfg, validate=False)
    files = {f"{o.name}.{o.language}": o.clean_code for o in objects if o.linkable}
    # Asking the SDFG for its arguments would analyse it all again.
    header = next(o.code for o in objects if o.title == "CallHeader")
    parameters = header.rpartition("(")[2].partition(")")[0].split(",")[1:]
    return Generated(files, [parameter.split()[-1].lstrip("*") for parameter in parameters])
